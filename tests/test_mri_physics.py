import numpy as np
import pytest
import torch
from torch.testing import assert_close

import hifi
from freqcore import InputError
from hifi.metrics import volume_score
from hifi.physics.fourier import acquired_part

SIZES = [(8, 8), (7, 9)]


@pytest.mark.parametrize("size", SIZES)
def test_fft_matches_numpy_and_its_inverse_is_its_adjoint(size):
    x, y = torch.randn(2, *size, dtype=torch.complex128)
    expected = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(x.numpy()), norm="ortho"))
    assert_close(hifi.fft2c(x), torch.from_numpy(expected))
    assert_close(hifi.ifft2c(hifi.fft2c(x)), x)
    assert_close((hifi.fft2c(x).conj() * y).sum(), (x.conj() * hifi.ifft2c(y)).sum())


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("columns", [True, False])
def test_the_acquired_part_is_the_masked_kspace(size, columns):
    x, mask = (
        torch.randn(size, dtype=torch.complex128),
        torch.rand(1 if columns else size[0], size[1]) < 0.5,
    )
    assert_close(hifi.fft2c(acquired_part(x, mask)), hifi.fft2c(x) * mask)


def test_equispaced_follows_fastmri():
    assert [hifi.make_mask("equispaced", (1, 256), r).sum() for r in (4, 8)] == [64, 32]
    # 3 centre columns from (32 - 3 + 1) // 2, and steps of 4 × 29 / 20 = 5.8 from 0.
    assert np.flatnonzero(hifi.make_mask("equispaced", (1, 32), 4)).tolist() == [
        0,
        6,
        12,
        15,
        16,
        17,
        23,
        29,
    ]


@pytest.mark.parametrize("width", [96, 131])
def test_the_clinical_mask_is_every_fourth_line_and_24_more(width):
    offsets = np.arange(width) - width // 2
    expected = (offsets % 4 == 0) | ((offsets >= -12) & (offsets < 12))
    assert np.array_equal(hifi.make_mask("clinical", (50, width), 4), expected)


def encodings(size):
    maps = torch.randn(3, *size, dtype=torch.complex128)
    for mask in (torch.rand(size[1]) < 0.6, torch.rand(size) < 0.6):
        yield from (hifi.Encoding(mask), hifi.Encoding(mask, maps))


@pytest.mark.parametrize("size", SIZES)
def test_an_encodings_adjoint_is_its_adjoint(size):
    for encoding in encodings(size):
        x = torch.randn(2, *size, dtype=torch.complex128)
        y = torch.randn_like(encoding.forward(x))
        assert_close((encoding.forward(x).conj() * y).sum(), (x.conj() * encoding.adjoint(y)).sum())
        assert_close(encoding.normal(x), encoding.adjoint(encoding.forward(x)))


@pytest.mark.parametrize("size", SIZES)
def test_data_consistency_is_the_nearest_image_that_fits(size):
    for encoding in encodings(size):
        truth, guess = torch.randn(2, *size, dtype=torch.complex128)
        matrix = (
            encoding.forward(torch.eye(truth.numel()).view(-1, *size) + 0j * truth).flatten(1).T
        )
        nearest = guess.flatten() + matrix.pinverse(1e-9) @ matrix @ (truth - guess).flatten()
        found = encoding.consistent(guess, encoding.forward(truth), steps=150)
        assert_close(found.flatten(), nearest, atol=1e-4, rtol=0)


def test_the_encoding_matches_sigpys():
    from sigpy.mri.linop import Sense

    *_, encoding = encodings((7, 10))
    x = torch.randn(7, 10, dtype=torch.complex128)
    expected = Sense(encoding.maps.numpy(), weights=encoding.mask.double().numpy()) * x.numpy()
    np.testing.assert_allclose(encoding.forward(x), expected, atol=1e-5)


def test_fastmris_convention_takes_the_middle_square_and_the_volumes_peak(head, rng):
    from skimage import metrics

    reference = np.stack([head, head.T / 3])[:, :, 28:228]
    estimate = reference + rng.normal(0, 0.02, reference.shape).astype(np.float32)
    ours = volume_score(estimate, reference)
    truth, found = reference[:, 28:228], estimate[:, 28:228]
    expected = (
        metrics.peak_signal_noise_ratio(truth, found, data_range=truth.max()),
        np.mean(
            [
                metrics.structural_similarity(*pair, data_range=truth.max())
                for pair in zip(truth, found, strict=True)
            ]
        ),
        np.linalg.norm(truth - found) ** 2 / np.linalg.norm(truth) ** 2,
    )
    assert ours == pytest.approx(expected, rel=1e-4)


def test_random_masks_keep_the_centre_and_the_rate_on_average():
    masks = np.stack([hifi.make_mask("random", (1, 256), 4, seed=seed) for seed in range(300)])
    assert np.flatnonzero(masks.all(0)).tolist() == list(range(118, 138))
    assert masks.mean() == pytest.approx(0.25, abs=0.005)


@pytest.mark.parametrize(
    "kind", [kind for kind in hifi.MASKS if kind not in ("random", "clinical")]
)
@pytest.mark.parametrize("shape", [(256, 256), (512, 80), (65, 451)])
def test_masks_reach_the_acceleration_asked_for(kind, shape):
    for acceleration in (1, 1.5, 4, 16):
        mask = hifi.make_mask(kind, shape, acceleration, seed=3)
        assert abs(mask.sum() - mask.size / acceleration) <= (2 if kind == "equispaced" else 0.5)
        assert np.broadcast_to(mask, shape)[shape[0] // 2, shape[1] // 2]
        assert np.array_equal(mask, hifi.make_mask(kind, shape, acceleration, seed=3))


def test_poisson_disc_samples_keep_apart_at_the_edge():
    edge = hifi.make_mask("poisson", (128, 128), 12)[:20]
    assert edge.sum() > 30
    assert not (edge[1:] & edge[:-1]).any()
    assert not (edge[:, 1:] & edge[:, :-1]).any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"centre_fraction": 0.37}, "allows only"),
        ({"acceleration": 0.5}, "from 1"),
        ({"acceleration": np.nan}, "from 1"),
        ({"kind": "zigzag"}, "Unknown mask"),
    ],
)
def test_impossible_masks_are_explained(options, cause):
    with pytest.raises(InputError, match=cause):
        hifi.make_mask(**{"kind": "equispaced", "shape": (640, 451), "acceleration": 4} | options)


def test_phase_is_found_where_there_is_signal(head):
    mask = torch.from_numpy(hifi.make_mask("equispaced", head.shape, 4)).expand(head.shape)
    ramp = np.exp(1j * np.linspace(-2, 2, 256))
    for phase, tolerance in ((np.ones(256), 1e-3), (ramp, 0.25)):
        found = hifi.estimate_maps(hifi.to_kspace(head * phase), mask)[0]
        assert np.abs(np.angle(found / phase))[head > 0.2].max() < tolerance


def test_scores_match_scikit_image(head, rng):
    from skimage import metrics

    reference, estimate = 900 * head, 900 * head + rng.normal(0, 9, head.shape)
    expected = (
        metrics.peak_signal_noise_ratio(reference, estimate, data_range=900),
        metrics.structural_similarity(reference, estimate, data_range=900),
        metrics.normalized_root_mse(reference, estimate) ** 2,
    )
    assert hifi.score(estimate, reference, 900) == pytest.approx(expected, rel=1e-3)
