"""Scales and panels that several tabs use."""

import math

import numpy as np
import torch
from matplotlib import colormaps

from freqcore.subbands import analyse
from freqlab.lessons import Array
from freqlab.server.sheet import Panel, Scale
from m3sr.physics.colorimetry import encode_srgb

_DIRECTIONS = ("Horizontal", "Vertical", "Diagonal")


def colour_maps() -> dict[str, list[int]]:
    """256 RGBA entries each. "light" is a grey that emits light in proportion to the value."""
    even = torch.linspace(0, 1, 256)
    maps = {name: (name, even) for name in ("gray", "inferno", "viridis", "PuOr_r", "twilight")}
    maps["light"] = ("gray", encode_srgb(even))
    return {k: colormaps[m](x.numpy(), bytes=True).ravel().tolist() for k, (m, x) in maps.items()}


def typical_peak(*arrays: Array) -> float:
    """A top for a scale that a few stray values do not dictate."""
    sizes = np.abs(np.concatenate([array.ravel() for array in arrays]))
    return float(np.nanpercentile(sizes, 99.5)) or float(np.nanmax(sizes)) or 1.0


def signed_scale(label: str, *arrays: Array) -> Scale:
    peak = typical_peak(*arrays)
    return Scale(label, -peak, peak, "PuOr_r")


def heat_scale(label: str, *arrays: Array) -> Scale:
    return Scale(label, 0, typical_peak(*arrays), "inferno")


def log_scale(label: str, peak: float, decades: float) -> Scale:
    top = math.ceil(10 * math.log10(peak or 1)) / 10
    return Scale(f"log₁₀ {label}", top - decades, top, "viridis")


def log_panel(title: str, magnitude: Array, scale: Scale, caption: str) -> Panel:
    """On a `log_scale`. Zeros land a decade below its bottom."""
    values = np.log10(np.maximum(magnitude, 10 ** (scale.low - 1), dtype=float))
    return Panel(title, values, scale, caption)


def subband_panels(image: Array, name: str, family: str, levels: int) -> dict[str, Panel]:
    """A row for each level, finest first: the approximation and three details, with energies."""
    deepest = analyse(image, family, levels)
    low_share, *shares = deepest.energy_shares()
    details = signed_scale("coefficient", *(band for level in deepest.details for band in level))
    scale = Scale("local mean", min(0, float(image.min())), float(image.max()) or 1)
    if image.min() < -0.2 * image.max():
        scale = signed_scale("local mean", image)
    panels = {}
    for level in range(1, len(deepest.details) + 1):
        coarser = len(shares) - 3 * level
        low = analyse(image, family, level).approximation / 2**level
        energy = _energy(low_share + sum(shares[:coarser])) + (", split below" if coarser else "")
        panels[f"low{level}"] = Panel(f"{name}: approximation {level}", low, scale, energy)
        for i, (way, band) in enumerate(zip(_DIRECTIONS, deepest.details[-level], strict=True)):
            energy = _energy(shares[coarser + i])
            panels[f"{way}{level}"] = Panel(f"{way} detail {level}", band, details, energy)
    return panels


def _energy(share: float) -> str:
    return f"{100 * share:.3g}% of the energy" if share >= 1e-5 else "under 0.001% of the energy"
