"""What leaving a part out of training does. `python -m studies ablations` makes the runs."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import stdtrit

from freqcore.bundled import bundled
from freqlab.lessons import Array

# In cycles per pixel. The last band takes in the corners of the spectrum.
BANDS = tuple(pairwise((0, 1 / 16, 1 / 8, 1 / 4, 1 / 2)))


@dataclass(frozen=True)
class Effect:
    """One variant against the full network, in dB."""

    name: str
    label: str
    parameters: int
    psnr: float
    runs: list[float]  # Each seed's PSNR.
    change: float  # Of the PSNR. Its 95% interval runs from `low` to `high`.
    low: float
    high: float
    band_change: list[float]  # Of the error in each of `BANDS`. Above 0 is worse.
    band_margin: list[float]  # Half the width of each one's 95% interval.

    @property
    def verdict(self) -> Literal["worse", "better", "unclear"]:
        return "worse" if self.high < 0 else "better" if self.low > 0 else "unclear"


def error_by_band(error: Array) -> Array:
    """The RMS of (..., H, W) in each of `BANDS`. Their squares sum to the mean square."""
    height, width = error.shape[-2:]
    radius = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))
    power = (np.abs(np.fft.fft2(error, norm="forward")) ** 2).reshape(-1, radius.size).mean(0)
    band = np.digitize(radius.ravel(), [low for low, _ in BANDS[1:]])
    return np.sqrt(np.bincount(band, power, len(BANDS)))


def effects(problem: str, results: Path | None = None) -> list[Effect]:
    """Of "mri" or "spectral", the full network first. `results` defaults to the shipped ones."""
    text = (results or bundled("assets") / "ablations.json").read_text(encoding="utf-8")
    variants = json.loads(text)[problem]["variants"]
    runs = [variant["runs"] for variant in variants.values()]
    psnr = np.array([[run["psnr"] for run in each] for each in runs])
    errors = 20 * np.log10([[run["band_error"] for run in each] for each in runs])
    (changes, margin), (band_changes, band_margin) = map(_against_the_first, (psnr, errors))
    return [
        Effect(
            name, variant["label"], variant["parameters"], float(own.mean()), own.tolist(),
            float(change), float(change - margin), float(change + margin),
            by_band.tolist(), band_margin.tolist(),
        )
        for (name, variant), own, change, by_band in zip(
            variants.items(), psnr, changes, band_changes, strict=True
        )
    ]  # fmt: skip


def _against_the_first(scores: Array) -> tuple[Array, Array]:
    """Of (variants, seeds, ...): each variant's mean change, and the margin of its 95% interval.

    A seed fixes the batches, so it is a block in a two-way analysis of variance.
    """
    (variants, seeds), means = scores.shape[:2], scores.mean(1)
    if not (freedom := (variants - 1) * (seeds - 1)):
        return means - means[0], np.full(scores.shape[2:], np.nan)
    residual = scores - means[:, None] - scores.mean(0) + scores.mean((0, 1))
    variance = np.square(residual).sum((0, 1)) / freedom
    return means - means[0], stdtrit(freedom, 0.975) * np.sqrt(2 * variance / seeds)
