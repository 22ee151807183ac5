"""What to do with a cube, (H, W, 31), once you have it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freqcore import InputError
from m3sr.metrics import Cube, angle_map
from m3sr.physics.colorimetry import BANDS, WAVELENGTHS

_TOO_DARK = 1e-3  # A reflectance below which a ratio is noise.


def band(cube: Cube, nm: float) -> Cube:
    if nm not in WAVELENGTHS:
        raise InputError(f"The bands are 400 to 700 nm in steps of 10, and {nm:g} is not one.")
    return cube[..., WAVELENGTHS.tolist().index(nm)]


def angle_to(cube: Cube, reference: ArrayLike) -> NDArray[np.float64]:
    """Degrees from each pixel's spectrum to a reference, (31,). NaN where the pixel is black."""
    reference = np.asarray(reference, np.float32)
    if reference.shape != (BANDS,) or not np.abs(reference).max() > 0:
        raise InputError(f"A reference spectrum needs {BANDS} values, and not all of them zero.")
    return angle_map(np.broadcast_to(reference, cube.shape), cube)


def false_colour(cube: Cube, nms: Sequence[float]) -> Cube:
    """Three bands as red, green and blue, each stretched from its 2nd to its 98th percentile."""
    if len(nms) != 3:
        raise InputError(f"False colour takes three bands, not {len(nms)}.")
    picture = np.stack([band(cube, nm) for nm in nms], axis=-1)
    low, high = np.nanpercentile(picture.reshape(-1, 3), (2, 98), axis=0)
    return np.nan_to_num((picture - low) / (high - low).clip(1e-6)).clip(0, 1)


def band_ratio(cube: Cube, above: float, below: float) -> Cube:
    """One band over another, by their wavelengths. NaN where the lower is all but black."""
    lower = band(cube, below)
    return band(cube, above) / np.where(lower > _TOO_DARK, lower, np.nan)


def radiance(cube: Cube, light: ArrayLike) -> Cube:
    """What the surfaces send back of a light, (31,), whose strongest band is taken as 1."""
    power = np.asarray(light, np.float32)
    return cube * (power / power.max())
