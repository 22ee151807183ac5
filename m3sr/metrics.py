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

from freqcore import InputError

Cube = NDArray[np.floating]

_MRAE_FLOOR = 0.01
_NTIRE_BORDER = 128
_LEEWAY = 0.002  # Of an interval: about what 8 bits round away.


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


def mrae(estimate: Cube, truth: Cube, floor: float = _MRAE_FLOOR) -> float:
    """The mean of |estimate − truth| / truth, where a truth below `floor` divides as `floor`."""
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = np.abs(estimate - truth) / np.maximum(truth, floor)
    return float(np.mean(relative, dtype=np.float64, where=~np.isnan(truth)))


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


def all_scores(estimate: Cube, truth: Cube, ntire: bool = False) -> dict[str, float]:
    """`score` and MRAE, by name.

    By NTIRE's convention, as MST++ applies it, a border of 128 pixels is left out, MRAE has no
    floor, and only PSNR clips.
    """
    if not ntire:
        return score(estimate, truth)._asdict() | {"mrae": mrae(estimate.clip(0, 1), truth)}
    if min(truth.shape[:2]) <= 2 * _NTIRE_BORDER:
        raise InputError("NTIRE's convention needs scenes of more than 256 pixels a side.")
    inner = 2 * (slice(_NTIRE_BORDER, -_NTIRE_BORDER),)
    pair = (estimate[inner], truth[inner])
    scores = score(pair[0], pair[1].clip(0, 1))._asdict()
    return scores | {"rmse": rmse(*pair), "mrae": mrae(*pair, floor=0)}


def interval_scores(low: Cube, high: Cube, truth: Cube, level: float = 0.9) -> tuple[float, float]:
    """The share of true values inside, and Winkler's score: the width plus a fine for misses."""
    known, outside = ~np.isnan(truth), np.maximum(low - truth, truth - high).clip(0)
    winkler = high - low + 2 / (1 - level) * outside
    return float(np.mean(outside <= _LEEWAY, where=known)), float(winkler.mean(where=known))
