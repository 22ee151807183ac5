"""Checking what a caller gives to `reconstruct`."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freqcore import InputError


def unit_rgb(rgb: ArrayLike) -> NDArray[np.float32]:
    """A checked float copy of an sRGB image, in [0, 1]."""
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.size == 0:
        raise InputError(f"A photo must be (H, W, 3), but its shape is {rgb.shape}.")
    if rgb.dtype.kind == "u" and rgb.itemsize <= 2:
        return np.divide(rgb, np.iinfo(rgb.dtype).max, dtype=np.float32, order="C")
    if rgb.dtype.kind != "f":
        raise InputError(
            f"A photo must be uint8, uint16 or float; the range of {rgb.dtype} is unclear."
        )
    low, high = rgb.min(), rgb.max()
    if not np.isfinite([low, high]).all():
        raise InputError("The photo holds NaN or infinite values.")
    if low < -1e-3 or high > 1 + 1e-3:
        raise InputError(
            f"A float photo must lie in [0, 1], but this runs from {low:g} to {high:g}."
        )
    return np.ascontiguousarray(rgb.clip(0, 1), np.float32)
