"""Scales and panels that several tabs use."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.subbands import analyse
from freqlab.page.sheet import Panel, Scale

Array = NDArray[Any]

_DIRECTIONS = ("Horizontal", "Vertical", "Diagonal")


def typical_peak(*arrays: Array) -> float:
    """A top for a scale that a few stray values do not dictate."""
    sizes = np.abs(np.concatenate([array.ravel() for array in arrays]))
    return float(np.percentile(sizes, 99.5)) or float(sizes.max()) or 1.0


def signed_scale(label: str, *arrays: Array) -> Scale:
    peak = typical_peak(*arrays)
    return Scale(label, -peak, peak, "PuOr_r")


def heat_scale(label: str, *arrays: Array) -> Scale:
    return Scale(label, 0, typical_peak(*arrays), "inferno")


def log_scale(label: str, peak: float, decades: float) -> Scale:
    top = math.ceil(10 * math.log10(peak or 1)) / 10
    return Scale(f"log₁₀ {label}", top - decades, top, "viridis")


def logarithm(magnitude: Array, scale: Scale) -> Array:
    """For a `log_scale`. Zeros land a decade below its bottom."""
    return np.log10(np.maximum(magnitude, 10 ** (scale.low - 1), dtype=float))


def subband_panels(image: Array, name: str, family: str, levels: int) -> dict[str, Panel | None]:
    """A row for each level, finest first: the approximation and three details, with energies."""
    deepest = analyse(image, family, levels)
    low_share, *shares = deepest.energy_shares()
    details = signed_scale("coefficient", *(band for level in deepest.details for band in level))
    scale = (
        signed_scale("local mean", image)
        if image.min() < -0.2 * image.max()
        else Scale("local mean", min(0, float(image.min())), float(image.max()) or 1)
    )
    panels: dict[str, Panel | None] = {}
    for level in range(1, len(deepest.details) + 1):
        coarser = len(shares) - 3 * level
        low = analyse(image, family, level).approximation / 2**level
        split = ", split below" if coarser else ""
        panels[f"low{level}"] = Panel(
            f"{name}: approximation {level}",
            low,
            scale,
            _energy(low_share + sum(shares[:coarser])) + split,
        )
        for direction, band, share in zip(
            _DIRECTIONS, deepest.details[-level], shares[coarser:], strict=False
        ):
            panels[f"{direction}{level}"] = Panel(
                f"{direction} detail {level}", band, details, _energy(share)
            )
    return panels


def _energy(share: float) -> str:
    return f"{100 * share:.3g}% of the energy" if share >= 1e-5 else "under 0.001% of the energy"
