"""Scores of an estimated cube against the true one, both (H, W, bands) with white at 1.

Pixels where the truth is NaN hold no data, and count in no score.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import minimum_filter
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import structural_similarity

Cube = NDArray[np.floating]


class Scores(NamedTuple):
    rmse: float
    psnr: float
    angle: float  # Degrees.
    ssim: float


def rmse(estimate: Cube, truth: Cube) -> float:
    return math.sqrt(np.mean(np.square(estimate - truth), dtype=np.float64, where=~np.isnan(truth)))


def psnr(estimate: Cube, truth: Cube) -> float:
    error = rmse(estimate, truth)
    return -20 * math.log10(error) if error else math.inf


def angle_map(estimate: Cube, truth: Cube) -> NDArray[np.float64]:
    """Degrees between spectra, (H, W): NaN for a zero or NaN truth, else 90 for a zero estimate."""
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
    """Averaged over bands, and over the 7×7 windows that are full of data. NaN if none is."""
    whole = minimum_filter(~np.isnan(truth).any(-1), 7, mode="constant")  # (H, W)
    if not whole.any():
        return math.nan
    bands = zip(np.moveaxis(estimate, -1, 0), np.moveaxis(truth, -1, 0), strict=True)
    maps = (
        structural_similarity(x.copy(), np.nan_to_num(y), data_range=1, full=True)[1]
        for x, y in bands
    )
    return float(np.mean([each.mean(dtype=np.float64, where=whole) for each in maps]))


def colour_difference(first: NDArray[np.floating], second: NDArray[np.floating]) -> Cube:
    """ΔE2000 between sRGB images (..., 3) in [0, 1]. About 1 is just visible."""
    return deltaE_ciede2000(rgb2lab(first), rgb2lab(second))


def score(estimate: Cube, truth: Cube) -> Scores:
    """All four, with the estimate clipped to [0, 1]."""
    pair = (estimate.clip(0, 1), truth)
    return Scores(rmse(*pair), psnr(*pair), spectral_angle(*pair), ssim(*pair))
