"""Several coils, through `reconstruct`."""

import numpy as np
import pytest
import torch

import hifi
from freqcore import InputError, NotApplicable
from hifi.inputs import checked, prepare
from hifi.physics.simulation import complex_noise

SIZE = (128, 128)
CLINICAL = hifi.make_mask("clinical", SIZE, 4)
SOLVERS = [name for name in hifi.METHODS if name != "zero-filled"]


@pytest.fixture(scope="module")
def image(head):
    return head[::2, ::2] * np.exp(1j * np.linspace(-1, 1.5, 128))


def maps_of(coils, size=SIZE):
    return hifi.simulated_maps(coils, size).numpy()


def rss(kspace):
    return hifi.ifft2c(torch.tensor(kspace)).norm(dim=0).numpy()


def psnr(kspace, mask=CLINICAL, **options):
    truth = rss(kspace)
    return hifi.psnr(abs(hifi.reconstruct(kspace, mask, **options)), truth, truth.max())


@pytest.mark.parametrize("method", SOLVERS)
def test_coils_together_beat_zero_filling(method, image):
    kspace = hifi.to_kspace(image * maps_of(8))
    assert psnr(kspace, method=method) > psnr(kspace, method="zero-filled") + 3


def test_the_network_runs_once_and_beats_itself_coil_by_coil(image):
    kspace, network, calls = hifi.to_kspace(image * maps_of(8)), hifi.load(), []
    network.network.groups[0].register_forward_hook(lambda *_: calls.append(1))
    apart = np.linalg.norm([hifi.reconstruct(k, CLINICAL) for k in kspace], axis=0)
    assert psnr(kspace, method=network) > hifi.psnr(apart, abs(image)) + 1
    assert calls == [1]


@pytest.mark.parametrize("method", hifi.METHODS)
def test_full_sampling_gives_the_root_sum_of_squares(method, rng):
    kspace = complex_noise((5, 21, 30), rng)
    found = hifi.reconstruct(kspace, np.ones(30), method=method)
    assert (found.shape, found.dtype) == ((21, 30), np.complex64)
    np.testing.assert_allclose(abs(found), rss(kspace), atol=1e-4)


@pytest.mark.parametrize("coils", [2, 3, 17, 64])
@pytest.mark.parametrize(("kind", "rate"), [("equispaced", 8), ("poisson", 4)])
def test_any_number_of_coils_and_a_narrow_centre(coils, kind, rate, image):
    kspace, mask = hifi.to_kspace(image * maps_of(coils)), hifi.make_mask(kind, SIZE, rate)
    assert psnr(kspace, mask) > psnr(kspace, mask, method="zero-filled") + 1


@pytest.mark.parametrize("size", [(1, 9), (3, 5), (61, 17)])
def test_any_size_stays_finite(size, rng):
    kspace, mask = complex_noise((3, *size), rng), np.arange(size[1]) % 2 == 1
    assert np.isfinite(hifi.reconstruct(kspace, mask)).all()


def test_the_coils_order_scale_and_dead_channels_do_not_matter(image):
    kspace = hifi.to_kspace(image * maps_of(4))
    expected = abs(hifi.reconstruct(kspace, CLINICAL))
    for same, gain in (
        (kspace[::-1], 1),
        (1e9j * kspace, 1e9),
        (np.vstack([kspace, 0 * kspace]), 1),
    ):
        assert hifi.psnr(abs(hifi.reconstruct(same, CLINICAL)) / gain, expected) > 50
    assert hifi.psnr(abs(hifi.reconstruct(kspace.mT, CLINICAL[:, None])).T, expected) > 80


def test_compression_keeps_only_what_adds_something(image, rng):
    kspace = np.tensordot(complex_noise((12, 4), rng), hifi.to_kspace(image * maps_of(4)), 1)
    measurement, _ = prepare(*checked(kspace, CLINICAL))
    assert measurement.coils == 4


@pytest.mark.parametrize("method", ["hifi-mamba", "cg-sense"])
def test_given_maps_are_used_and_define_the_phase(method, image):
    maps, mask = maps_of(8), np.arange(128) % 3 == 1  # There is no centre to estimate them from.
    found = hifi.reconstruct(hifi.to_kspace(image * maps), mask, maps=7 * maps, method=method)
    assert np.linalg.norm(found - image) < 0.2 * np.linalg.norm(image)


@pytest.mark.parametrize("method", SOLVERS)
@pytest.mark.parametrize("first_row", [0, 16], ids=["whole echo", "asymmetric echo"])
def test_separate_reference_lines_stand_in_for_a_centre(method, first_row, image):
    kspace = hifi.to_kspace(image * maps_of(8))
    mask = np.outer(np.arange(128) >= first_row, np.arange(128) % 2 == 0)
    calibration = 3 * kspace * (abs(np.arange(128) - 64) <= 12)
    assert psnr(kspace, mask, method=method, calibration=calibration) > 30


def test_estimated_maps_are_the_true_ones_up_to_phase(image):
    maps = maps_of(6)
    found = hifi.estimate_maps(hifi.to_kspace(image * maps), CLINICAL)
    assert np.median(abs((found.conj() * maps).sum(0))[abs(image) > 0.1]) > 0.995


def test_a_noise_scan_undoes_correlated_noise(image, rng):
    colour = (
        0.002 * np.eye(8) + 0.04 * complex_noise((8, 1), rng) @ complex_noise((1, 8), rng) / 8**0.5
    )
    noise = np.tensordot(colour, complex_noise((8, *SIZE), rng), 1)
    kspace = hifi.to_kspace(image * maps_of(8)) + noise
    scores = [
        hifi.psnr(abs(hifi.reconstruct(kspace, CLINICAL, method="cg-sense", **known)), abs(image))
        for known in ({}, {"noise_scan": colour @ complex_noise((8, 2000), rng)})
    ]
    assert scores[1] > scores[0] + 0.3


def test_anatomy_that_folds_over_is_still_rebuilt(image):
    wide = image * maps_of(8)
    wide[..., :24] += wide[..., 104:]
    kspace, mask = hifi.to_kspace(wide[..., :104]), hifi.make_mask("clinical", (128, 104), 4)
    assert psnr(kspace, mask) > psnr(kspace, mask, method="zero-filled") + 5


@pytest.mark.parametrize(
    ("coils", "mask", "cause"),
    [
        (1, CLINICAL, "several coils"),
        (4, hifi.make_mask("radial", SIZE, 4), "whole columns"),
        (4, hifi.make_mask("equispaced", SIZE, 8), "wider than the mask's gaps"),
    ],
)
def test_grappa_says_what_it_lacks(coils, mask, cause, image):
    with pytest.raises(NotApplicable, match=cause):
        hifi.reconstruct(hifi.to_kspace(image * maps_of(coils)), mask, method="grappa")


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({"maps": np.ones((3, 8, 8))}, "like the k-space"),
        ({"maps": np.zeros((2, 8, 8))}, "only zeros"),
        ({"calibration": np.full((2, 8, 8), np.nan)}, "NaN"),
        ({"noise_scan": np.ones((100, 2))}, "2 coils, samples"),
    ],
)
def test_bad_extras_are_explained(known, cause):
    with pytest.raises(InputError, match=cause):
        hifi.reconstruct(np.ones((2, 8, 8), complex), np.ones(8), **known)
