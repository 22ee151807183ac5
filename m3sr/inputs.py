"""Checking what a caller gives to `reconstruct`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freqcore import InputError
from m3sr.physics.camera import Camera

Pixels = NDArray[Any]  # (H, W, 3): float32 or, to save a large photo's memory, uint16.

# Noise takes linear values below black, and gloss above white; counts would go far beyond.
LINEAR_RANGE = (-0.1, 16.0)


def checked_photo(rgb: ArrayLike, camera: Camera | None) -> Pixels:
    """sRGB in [0, 1] or, with a camera, its linear values, which are copied only if need be."""
    if camera is None:
        return unit_rgb(rgb)
    if not isinstance(camera, Camera):
        raise InputError("The camera must be an m3sr.Camera(sensitivity, light).")
    if camera.white.min() <= 0 or np.linalg.matrix_rank(camera.response.numpy()) < 3:
        raise InputError("Under this light, the camera does not have three distinct channels.")
    if (counts := np.asarray(rgb)).dtype == np.uint16:
        return _shaped(counts)
    return linear_rgb(rgb)


def as_floats(photo: Pixels) -> NDArray[np.float32]:
    if photo.dtype.kind == "f":
        return photo
    return np.divide(photo, np.iinfo(photo.dtype).max, dtype=np.float32, order="C")


def linear_rgb(rgb: ArrayLike) -> NDArray[np.float32]:
    photo = _floats(rgb, *LINEAR_RANGE, "Linear values must have white at about 1")
    return np.require(photo if photo.min() >= 0 else photo.clip(0), np.float32, ("C", "W"))


def unit_rgb(rgb: ArrayLike) -> NDArray[np.float32]:
    """A checked float copy of an sRGB image, in [0, 1]."""
    photo = _floats(rgb, -1e-3, 1 + 1e-3, "A float photo must lie in [0, 1]")
    is_copy = np.asarray(rgb).dtype.kind == "u"
    return photo if is_copy else np.ascontiguousarray(photo.clip(0, 1), np.float32)


def _shaped(rgb: NDArray[Any]) -> NDArray[Any]:
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.size == 0:
        raise InputError(f"A photo must be (H, W, 3), but its shape is {rgb.shape}.")
    return rgb


def _floats(rgb: ArrayLike, least: float, most: float, rule: str) -> NDArray[np.float32]:
    rgb = _shaped(np.asarray(rgb))
    if rgb.dtype.kind == "u" and rgb.itemsize <= 2:
        return as_floats(rgb)
    if rgb.dtype.kind != "f":
        raise InputError(
            f"A photo must be uint8, uint16 or float; the range of {rgb.dtype} is unclear."
        )
    low, high = rgb.min(), rgb.max()
    if not np.isfinite([low, high]).all():
        raise InputError("The photo holds NaN or infinite values.")
    if low < least or high > most:
        raise InputError(f"{rule}, but this runs from {low:g} to {high:g}.")
    return rgb
