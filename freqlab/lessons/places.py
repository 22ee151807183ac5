"""A Fourier coefficient has a frequency and no place. A wavelet coefficient has both."""

import numpy as np

from freqcore.subbands import analyse
from freqlab.lessons import Array


def mosaic(image: Array, levels: int) -> Array:
    """Every Haar coefficient of (H, W), laid out as (H, W), with LL at the top left."""
    whole, details = analyse(image, "haar", levels)
    for horizontal, vertical, diagonal in details:
        whole = np.block([[whole, vertical], [horizontal, diagonal]])
    return whole


def holding(coefficients: Array, share: float = 0.99) -> int:
    """The fewest of them that hold this share of their energy."""
    energies = np.sort(np.abs(coefficients).ravel().astype(float) ** 2)[::-1].cumsum()
    return int(np.searchsorted(energies, share * energies[-1])) + 1
