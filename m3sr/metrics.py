"""Scores of an estimated cube against the true one, both (H, W, bands) with white at 1."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity

Cube = NDArray[np.floating]


class Scores(NamedTuple):
    rmse: float
    psnr: float
    angle: float  # Degrees.
    ssim: float


def rmse(estimate: Cube, truth: Cube) -> float:
    return math.sqrt(np.mean(np.square(estimate - truth), dtype=np.float64))


def psnr(estimate: Cube, truth: Cube) -> float:
    error = rmse(estimate, truth)
    return -20 * math.log10(error) if error else math.inf


def angle_map(estimate: Cube, truth: Cube) -> NDArray[np.float64]:
    """Degrees between spectra, (H, W): NaN for a zero truth, else 90 for a zero estimate."""
    dot, estimate_power, truth_power = (
        np.einsum("...b,...b->...", a, b, dtype=np.float64)
        for a, b in ((estimate, truth), (estimate, estimate), (truth, truth))
    )
    cosine = dot / np.sqrt(estimate_power * truth_power).clip(1e-300)
    return np.where(truth_power > 0, np.degrees(np.arccos(cosine.clip(-1, 1))), np.nan)


def spectral_angle(estimate: Cube, truth: Cube) -> float:
    """The mean angle over pixels whose truth is not zero."""
    return float(np.nanmean(angle_map(estimate, truth)))


def ssim(estimate: Cube, truth: Cube) -> float:
    """Averaged over bands. NaN for an image smaller than its 7×7 window."""
    if min(truth.shape[:2]) < 7:
        return math.nan
    first, second = (np.ascontiguousarray(np.moveaxis(x, -1, 0)) for x in (estimate, truth))
    return float(structural_similarity(first, second, data_range=1, channel_axis=0))


def colour_difference(first: NDArray[np.floating], second: NDArray[np.floating]) -> Cube:
    """ΔE2000 between sRGB images (..., 3) in [0, 1]. About 1 is just visible."""
    return deltaE_ciede2000(rgb2lab(first), rgb2lab(second))


def score(estimate: Cube, truth: Cube) -> Scores:
    """All four, with the estimate clipped to [0, 1]."""
    pair = (estimate.clip(0, 1), truth)
    return Scores(rmse(*pair), psnr(*pair), spectral_angle(*pair), ssim(*pair))
