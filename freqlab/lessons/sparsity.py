"""A few wavelet coefficients hold most of an image."""

import numpy as np

from freqcore.subbands import Subbands
from freqlab.lessons import Array


def keep_largest(bands: Subbands, percent: float) -> Subbands:
    least = np.percentile(mosaic(bands), 100 - percent)
    details = [tuple(x * (np.abs(x) >= least) for x in level) for level in bands.details]
    return Subbands(bands.approximation * (np.abs(bands.approximation) >= least), details)


def mosaic(bands: Subbands) -> Array:
    """Every coefficient's size, (H, W), with the approximation at the top left."""
    whole = bands.approximation
    for horizontal, vertical, diagonal in bands.details:
        whole = np.block([[whole, vertical], [horizontal, diagonal]])
    return np.abs(whole)
