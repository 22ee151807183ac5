"""What a clean picture can hide: a planted spot, and how much of it a method keeps."""

import numpy as np

from freqlab.lessons import Array


def spot(shape: tuple[int, ...], row: int, column: int, radius: float, contrast: float) -> Array:
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (contrast * np.exp(-((y - row) ** 2 + (x - column) ** 2) / radius**2)).astype(np.float32)


def contrast_kept(change: Array, spot: Array) -> float:
    """The share of the spot that is in `change`, the result with it less the result without."""
    return float((change * spot).sum() / (spot**2).sum())
