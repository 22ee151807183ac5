"""Scores of a magnitude image against its reference."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.metrics import structural_similarity

from hifi.physics.fourier import crop_centre

Image = NDArray[np.floating]


class Scores(NamedTuple):
    psnr: float
    ssim: float
    nmse: float


def psnr(estimate: Image, reference: Image, data_range: float = 1.0) -> float:
    error = float(np.mean(np.square((estimate - reference) / data_range, dtype=np.float64)))
    return -10 * math.log10(error) if error else math.inf


def ssim(estimate: Image, reference: Image, data_range: float = 1.0) -> float:
    return float(structural_similarity(estimate / data_range, reference / data_range, data_range=1))


def nmse(estimate: Image, reference: Image) -> float:
    """‖error‖² / ‖reference‖²."""
    error, signal = (
        np.square(x, dtype=np.float64).sum() for x in (estimate - reference, reference)
    )
    return float(error / signal)


def score(estimate: Image, reference: Image, data_range: float = 1.0) -> Scores:
    """All three, for one slice. `data_range` is the peak that PSNR and SSIM measure against."""
    pair = (estimate, reference)
    return Scores(psnr(*pair, data_range), ssim(*pair, data_range), nmse(*pair))


def volume_score(estimate: Image, reference: Image) -> Scores:
    """fastMRI's convention, for (slices, H, W): the middle square of each slice, with the volume's
    maximum as the peak. PSNR and NMSE span the volume, and SSIM is averaged over slices."""
    side = min(reference.shape[1:])
    estimate, reference = (crop_centre(x, (side, side)) for x in (estimate, reference))
    peak = float(reference.max())
    similarity = np.mean([ssim(*pair, peak) for pair in zip(estimate, reference, strict=True)])
    return Scores(psnr(estimate, reference, peak), float(similarity), nmse(estimate, reference))
