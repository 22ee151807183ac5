from dataclasses import replace

import numpy as np
import pytest
import torch

import hifi
from freqcore import InputError
from hifi.evaluation import evaluate
from hifi.methods import prepare
from hifi.network.blocks import HiFiMambaBlock, w_laplacian
from hifi.network.compact import HiFiMamba
from hifi.network.config import PRESETS
from hifi.physics.measurement import refined_phase
from hifi.physics.simulation import complex_noise, with_random_phase
from hifi.training.samples import varied_batch


def test_the_paper_preset_has_the_published_size():
    assert sum(p.numel() for p in HiFiMamba(PRESETS["p2"]).parameters()) == pytest.approx(
        2.85e6, rel=0.01
    )


@pytest.mark.parametrize("size", [(8, 8), (7, 9)])
def test_w_laplacian_loses_nothing_and_leaves_a_constant_in_the_low_stream(size):
    x = torch.randn(1, *size, 2)
    torch.testing.assert_close(sum(w_laplacian(x)), x)
    assert w_laplacian(torch.full_like(x, 3.0))[1].abs().max() < 1e-6


def test_the_scan_runs_in_one_direction_and_is_guided():
    block = HiFiMambaBlock(PRESETS["p2"])
    low, guide = (x.requires_grad_() for x in torch.randn(2, 1, 16, 16, 64))
    for gradient in torch.autograd.grad(block(low, guide)[0][0, 8, 8].sum(), (low, guide)):
        assert gradient[0, :6].abs().sum() > 0
        assert gradient[0, 10:].abs().sum() == 0


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    "changes", [{}, {"split": False, "guidance": False, "dsfa": False, "crm": False}]
)
def test_every_preset_keeps_the_acquired_kspace_and_trains_every_weight(preset, changes, head):
    network = HiFiMamba(replace(PRESETS[preset], groups=2, **changes))
    kspace, mask = hifi.to_kspace(head[100:121, 90:125]), hifi.make_mask("random", (21, 35), 2)
    found = hifi.to_kspace(hifi.reconstruct(kspace, mask, method=network, device="cpu"))
    np.testing.assert_allclose(found[:, mask], kspace[:, mask], atol=1e-4)
    network(prepare(kspace, mask, noise=0.01)[0]).abs().sum().backward()
    assert [
        name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()
    ] == []


@pytest.mark.parametrize("method", hifi.METHODS)
@pytest.mark.parametrize("size", [(64, 64), (61, 87), (130, 17), (3, 5), (1, 9)])
def test_acquired_kspace_is_kept_at_any_size(method, size, head, rng):
    kspace = hifi.to_kspace(with_random_phase(head[90 : 90 + size[0], 70 : 70 + size[1]], rng))
    for shape in (size[1:], size, (size[0], 1)):
        mask = rng.random(shape) < 0.4
        mask.flat[0] = True
        image = hifi.reconstruct(kspace, mask, method=method)
        assert (image.shape, image.dtype) == (size, np.complex64)
        assert np.abs((hifi.to_kspace(image) - kspace) * mask).max() < 1e-5 * np.abs(kspace).max()


@pytest.mark.parametrize("method", hifi.METHODS)
@pytest.mark.parametrize("factor", [1e-6, 1e6, 1e-20, 1e20, np.exp(2j)])
def test_scaling_the_input_scales_the_output(method, factor, head):
    kspace, mask = hifi.to_kspace(head[::2, ::2]), hifi.make_mask("equispaced", (128, 128), 4)
    scaled = hifi.reconstruct(kspace * factor, mask, method=method) / factor
    np.testing.assert_allclose(scaled, hifi.reconstruct(kspace, mask, method=method), atol=1e-4)


def test_what_lies_outside_the_mask_is_never_seen(head):
    kspace, mask = hifi.to_kspace(head[::4, ::4]), hifi.make_mask("radial", (64, 64), 4)
    assert np.array_equal(
        hifi.reconstruct(np.where(mask, kspace, np.nan), mask), hifi.reconstruct(kspace, mask)
    )


def test_refining_finds_a_phase_up_to_the_edges_and_invents_none(head):
    image, flat = torch.tensor(head[None] + 0.3), torch.ones(1, 256, 256, dtype=torch.complex64)
    assert torch.equal(refined_phase(image * flat, flat), flat)
    tilt = flat * torch.exp(1j * torch.linspace(-1.5, 1.5, 256))  # It jumps where it wraps round.
    assert (refined_phase(image * tilt, flat) / tilt).angle().abs().max() < 0.2


def test_nothing_comes_from_nothing():
    assert not hifi.reconstruct(np.zeros((20, 20), complex), np.arange(20) % 2 == 0).any()


@pytest.mark.parametrize("mask", hifi.MASKS)
@pytest.mark.parametrize("phase", [False, True])
def test_the_network_beats_both_baselines_on_every_mask(mask, phase, head):
    network, *baselines = (
        evaluate([head], 4, mask=mask, phase=phase, method=method).psnr for method in hifi.METHODS
    )
    assert network > max(baselines)


def test_both_methods_gain_on_zero_filling(head):
    network, classical, plain = (evaluate([head], 4, method=method).psnr for method in hifi.METHODS)
    assert network > plain + 8
    assert classical > plain + 3


@pytest.mark.parametrize("method", ["hifi-mamba", "compressed-sensing"])
def test_stating_the_noise_removes_some_of_it(method, head, rng):
    kspace, mask = (
        hifi.to_kspace(head) + 0.05 * complex_noise(head.shape, rng),
        hifi.make_mask("equispaced", head.shape, 2),
    )
    kept, removed = (
        hifi.psnr(abs(hifi.reconstruct(kspace, mask, method=method, noise=n)), head)
        for n in (0, 0.05)
    )
    assert removed > kept + 1


def test_training_samples_are_true_scans_of_their_targets(head):
    for seed in range(25):
        scan, truth = varied_batch([head, head[:50, :70]], np.random.default_rng(seed))
        mismatch = (scan.disagreement(truth / scan.scale)).abs().amax((1, 2), keepdim=True)
        assert (mismatch <= 5 * scan.noise + 1e-4).all()


@pytest.mark.parametrize(
    ("kspace", "mask", "cause"),
    [
        (np.ones((2, 8, 8), complex), np.ones(8), "one slice"),
        (np.ones((8, 8)), np.ones(8), "must be complex"),
        (np.ones((8, 9), complex), np.ones(8), "mask's shape"),
        (np.ones((8, 8), complex), np.zeros(8), "empty"),
        (np.ones((8, 8), complex), np.full(8, 0.5), "true and false"),
        (np.full((8, 8), np.nan, complex), np.ones(8), "NaN"),
    ],
)
def test_bad_input_is_explained(kspace, mask, cause):
    with pytest.raises(InputError, match=cause):
        hifi.reconstruct(kspace, mask)
