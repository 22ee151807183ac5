from itertools import product

import numpy as np
import pytest
import torch

import hifi
from freqcore import InputError
from hifi.evaluation import evaluate
from hifi.inputs import checked, prepare
from hifi.network import PRESETS, build
from hifi.network.blocks import HiFiMambaBlock, w_laplacian
from hifi.physics.calibration import smooth_phase
from hifi.physics.simulation import complex_noise
from hifi.training import samples
from hifi.training.flaws import with_phase

METHODS = [name for name, method in hifi.METHODS.items() if not method.needs_coils]
THREE = ("hifi-mamba", "compressed-sensing", "zero-filled")


def test_the_paper_preset_has_the_published_size():
    assert sum(p.numel() for p in build(PRESETS["p2"]).parameters()) == pytest.approx(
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
    network = build(PRESETS[preset].changed(groups=2, **changes))
    kspace, mask = hifi.to_kspace(head[100:121, 90:125]), hifi.make_mask("random", (21, 35), 2)
    found = hifi.to_kspace(hifi.reconstruct(kspace, mask, method=network, device="cpu"))
    np.testing.assert_allclose(found[:, mask], kspace[:, mask], atol=1e-4)
    network(prepare(*checked(kspace, mask), noise=0.01)[0]).abs().sum().backward()
    assert [
        name for name, p in network.named_parameters() if p.grad is None or not p.grad.any()
    ] == []


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(64, 64), (61, 87), (130, 17), (3, 5), (1, 9)])
def test_acquired_kspace_is_kept_at_any_size(method, size, head, rng):
    kspace = hifi.to_kspace(with_phase(head[90 : 90 + size[0], 70 : 70 + size[1]], 0.5, rng))
    for shape in (size[1:], size, (size[0], 1)):
        mask = rng.random(shape) < 0.4
        mask.flat[0] = True
        image = hifi.reconstruct(kspace, mask, method=method)
        assert (image.shape, image.dtype) == (size, np.complex64)
        assert np.abs((hifi.to_kspace(image) - kspace) * mask).max() < 1e-5 * np.abs(kspace).max()


@pytest.mark.parametrize(
    ("method", "factor"),
    # The published network leaves the phase in the image, so turning it changes the result.
    [
        *product(METHODS, [1e-6, 1e6, 1e-20, 1e20]),
        *((x, np.exp(2j)) for x in METHODS if "p2" not in x),
    ],
)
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
    assert torch.equal(smooth_phase(image * flat), flat)
    tilt = flat * torch.exp(1j * torch.linspace(-1.5, 1.5, 256))  # It jumps where it wraps round.
    assert (smooth_phase(image * tilt) / tilt).angle().abs().max() < 0.2


def test_nothing_comes_from_nothing():
    assert not hifi.reconstruct(np.zeros((20, 20), complex), np.arange(20) % 2 == 0).any()


@pytest.mark.parametrize("mask", hifi.MASKS)
@pytest.mark.parametrize("phase", [False, True])
def test_the_network_beats_both_baselines_on_every_mask(mask, phase, head):
    network, *baselines = (
        evaluate([head], 4, mask=mask, phase=phase, method=method).psnr for method in THREE
    )
    assert network > max(baselines)


def test_both_methods_gain_on_zero_filling(head):
    network, classical, plain = (evaluate([head], 4, method=method).psnr for method in THREE)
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


@pytest.mark.parametrize("draw", [samples.picture_batch, samples.scanner_batch])
def test_training_samples_are_true_acquisitions_of_their_targets(draw, head):
    for seed in range(25):
        measurement, truth = draw([head, head[:50, :70]], np.random.default_rng(seed))
        acquired = measurement.encoding.acquired(truth[:, None] / measurement.scale)
        mismatch = (acquired - measurement.as_given).abs().amax((1, 2, 3), keepdim=True)
        assert (mismatch <= 5 * measurement.noise + 1e-4).all()


def test_a_fully_sampled_training_target_is_what_the_coils_add_up_to(head, monkeypatch):
    monkeypatch.setattr(samples, "_mask", lambda width, *_: np.ones((1, width), bool))
    monkeypatch.setattr(samples, "_NOISE_SHARE", 0)
    for seed in range(6):
        measurement, truth = samples.scanner_batch([head], np.random.default_rng(seed), True)
        found = measurement.image(measurement.first_estimate())
        torch.testing.assert_close(found.abs(), truth.abs(), atol=1e-4, rtol=0)
        assert (found - truth).norm() < 0.25 * truth.norm()


@pytest.mark.parametrize("coils", [1, 4])
@pytest.mark.parametrize("length", [1, 2])
def test_a_spike_is_kept_and_spoils_nothing_else(coils, length, head):
    clean = hifi.to_kspace(head[::2, ::2] * hifi.simulated_maps(coils, (128, 128)).numpy())
    mask, spiked = hifi.make_mask("equispaced", (128, 128), 4), clean.copy()
    spiked[:, 40 : 40 + length, np.flatnonzero(mask)[5]] += 2 * np.abs(clean).max()
    truths = [hifi.ifft2c(torch.tensor(k)).norm(dim=0).numpy() for k in (clean, spiked)]
    errors = [
        np.linalg.norm(abs(hifi.reconstruct(k, mask)) - truth)
        for k, truth in zip((clean, spiked), truths, strict=True)
    ]
    assert errors[1] < 1.3 * errors[0]


def test_a_method_of_your_own_joins_the_table(head, monkeypatch):
    def halved(kspace, mask, noise):
        return hifi.reconstruct(kspace, mask, method="zero-filled") / 2 + noise

    monkeypatch.setattr(hifi.METHODS, "_methods", dict(hifi.METHODS))
    hifi.METHODS.add(hifi.Method("halved", "Halved", halved))
    found = hifi.reconstruct(hifi.to_kspace(head), np.ones(256), method="halved", noise=1)
    np.testing.assert_allclose(found, head / 2 + 1, atol=1e-5)
    with pytest.raises(InputError, match="already"):
        hifi.METHODS.add(hifi.Method("halved", "Again", halved))
    with pytest.raises(InputError, match=r"must return an array of shape \(256, 256\)"):
        hifi.reconstruct(hifi.to_kspace(head), np.ones(256), method=lambda kspace, mask: kspace[0])


@pytest.mark.parametrize(
    ("kspace", "mask", "cause"),
    [
        (np.ones((2, 2, 8, 8), complex), np.ones(8), "one slice"),
        (np.ones((256, 256, 8), complex), np.ones(8), "Coils come first"),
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


def test_the_published_network_is_trained_and_says_how_little(head):
    published, plain = (
        evaluate([head[::2, ::2]], 4, method=x) for x in ("hifi-mamba-p2", "compressed-sensing")
    )
    assert published.psnr > plain.psnr + 1
    method = hifi.METHODS.choose("hifi-mamba-p2")
    assert hifi.load(method.name).network.config == PRESETS["p2"]
    assert "no verdict" in method.caveat
    assert not method.pinned(hifi.METHODS.default.weights).caveat
