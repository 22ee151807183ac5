"""The speed layer must not change any result."""

import pytest
import torch
from torch.testing import assert_close

import hifi
import hifi.network
import m3sr.network
from freqcore import threads
from freqcore.speed import faster, layers, strips
from hifi.physics.measurement import measure
from m3sr.network import fast


def assert_same(family, config, x, silence=()):
    plain = family.build(config).eval().requires_grad_(False)
    for parameter in plain.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    kinds, quick = [*map(type, plain.modules())], faster(plain, family.swaps)
    assert [*map(type, quick.modules())] != kinds == [*map(type, plain.modules())]
    expected, found = {}, {}
    with torch.inference_mode():
        expected["result"], found["result"] = plain(x, expected, silence), quick(x, found, silence)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert_close(found[name], value, atol=5e-4 * value.abs().max(), rtol=0, msg=name)


@pytest.fixture(params=["whole", "in strips", "without oneDNN"])
def path(request, monkeypatch):
    if request.param == "in strips":
        monkeypatch.setattr(strips, "STRIP_ELEMENTS", 1)
        monkeypatch.setattr(fast, "_CPU_BLOCK_PIXELS", 100)
    monkeypatch.setattr(layers, "_HAS_ONEDNN", layers._HAS_ONEDNN and "DNN" not in request.param)


@pytest.mark.parametrize(
    ("preset", "batch", "coils", "silence", "changes"),
    [
        ("shipped", 1, 1, (), {}),
        ("shipped", 1, 3, (), {"groups": 3}),
        ("shipped", 2, 1, ("guidance", "high"), {}),
        ("shipped", 1, 1, (), {"width": 24, "inner": 20, "state": 3, "refine_kernel": 4}),
        ("shipped", 1, 1, (), {"split": False, "guidance": False, "dsfa": False, "crm": False}),
        ("p2", 1, 1, (), {"groups": 1}),
        ("p2", 2, 2, ("low",), {"groups": 1}),
    ],
)
def test_hifi_mamba_is_the_same_when_faster(preset, batch, coils, silence, changes, head, path):
    images = torch.tensor(head[80:141, 90:125]) * hifi.simulated_maps(coils, (61, 35))
    kspace = torch.stack([hifi.fft2c(images.roll(i, -1)) for i in range(batch)])
    mask = torch.tensor(hifi.make_mask("random", (61, 35), 2)).expand(batch, 1, 35)
    config = hifi.network.PRESETS[preset].changed(**{"groups": 2} | changes)
    assert_same(hifi.network.FAMILY, config, measure(kspace, mask), silence)


@pytest.mark.parametrize("preset", m3sr.network.PRESETS)
@pytest.mark.parametrize("exposure", [1, 0.3])
def test_m3sr_is_the_same_when_faster(preset, exposure, path):
    photos = exposure * torch.rand(2, 61, 35, 3)
    assert_same(m3sr.network.FAMILY, m3sr.network.PRESETS[preset], photos)


@pytest.mark.parametrize("has_openmp", [True, False])
def test_jobs_run_once_each_and_their_errors_come_back(has_openmp, monkeypatch):
    if not has_openmp:
        monkeypatch.setattr(threads, "_openmp_parallel", None)
    done = []
    threads.run_together([lambda number=number: done.append(number) for number in range(5)])
    assert sorted(done) == [0, 1, 2, 3, 4]
    with pytest.raises(ZeroDivisionError):
        threads.run_together([lambda: None, lambda: 1 / 0])
