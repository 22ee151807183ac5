"""The CPU's shortcuts must not change any result."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import hifi
from freqcore import strips
from freqcore.layers import GroupNorm, linear
from freqcore.scan import threads
from hifi.methods import prepare
from hifi.network.blocks import CRM
from hifi.network.compact import HiFiMamba
from hifi.network.config import PRESETS as MRI_PRESETS
from m3sr.network.blocks import SpectralBranch
from m3sr.network.compact import M3SR
from m3sr.network.config import PRESETS as SPECTRAL_PRESETS


def randomised(module):
    for parameter in module.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return module


@pytest.mark.parametrize("preset", ["mri shipped", "mri p2", "spectral shipped", "spectral paper"])
def test_strips_give_what_training_computes(preset, head, monkeypatch):
    problem, name = preset.split()
    if problem == "mri":
        network = HiFiMamba(replace(MRI_PRESETS[name], groups=1))
        x = prepare(hifi.to_kspace(head[80:141, 90:125]), hifi.make_mask("random", (61, 35), 2))[0]
    else:
        network, x = M3SR(SPECTRAL_PRESETS[name]), torch.rand(2, 61, 35, 3)
    whole = randomised(network)(x)
    monkeypatch.setattr(strips, "STRIP_ELEMENTS", 1)
    with torch.no_grad():
        assert (network(x) - whole).abs().max() < 1e-4 * whole.abs().max()


def test_the_crm_is_the_papers_chain_of_layers():
    def norm(x, layer):
        return F.group_norm(x.permute(0, 3, 1, 2), 1, layer.weight, layer.bias).permute(0, 2, 3, 1)

    crm, x = randomised(CRM(8, 48)), torch.randn(2, 9, 7, 8) + 1
    wide = F.gelu(norm(F.linear(x, crm.widen.weight), crm.wide_norm))
    local = F.gelu(norm(crm.local(wide), crm.local_norm))
    assert_close(crm(x), x + F.gelu(F.linear(local, crm.narrow.weight)))


def test_the_spectral_branch_is_the_papers_chain_of_layers():
    branch, x = randomised(SpectralBranch(6, SPECTRAL_PRESETS["paper"])), torch.randn(2, 5, 3, 6)
    wide = branch.widen(x)
    scanned = branch.mamba(*branch.mamba.enter(wide.reshape(-1, 4, 6))).view(wide.shape)
    normed = branch.norm(scanned.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    assert_close(branch(x)[0], branch.narrow(wide + F.silu(normed)), atol=1e-4, rtol=0)


def test_group_norm_and_linear_match_pytorch():
    norm, x = randomised(GroupNorm(4, 12)), torch.randn(2, 5, 7, 12) + torch.arange(12)
    expected = norm(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    assert_close(norm.between(torch.clone, torch.sub, x), expected - x, atol=1e-4, rtol=0)
    weight, bias = torch.randn(3, 12), torch.randn(3)
    assert_close(linear(x, weight, bias), F.linear(x, weight, bias))


@pytest.mark.parametrize("has_openmp", [True, False])
def test_jobs_run_once_each_and_their_errors_come_back(has_openmp, monkeypatch):
    if not has_openmp:
        monkeypatch.setattr(threads, "_openmp_parallel", None)
    done = []
    threads.run_together([lambda number=number: done.append(number) for number in range(5)])
    assert sorted(done) == [0, 1, 2, 3, 4]
    with pytest.raises(ZeroDivisionError):
        threads.run_together([lambda: None, lambda: 1 / 0])
