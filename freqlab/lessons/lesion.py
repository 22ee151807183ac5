"""What a clean picture can hide: a planted spot, and how much of it a method keeps."""

import numpy as np
from scipy.ndimage import minimum_filter
from skimage.feature import peak_local_max

from freqlab.lessons import Array


def spot(shape: tuple[int, ...], row: int, column: int, radius: float, contrast: float) -> Array:
    y, x = np.ogrid[: shape[0], : shape[1]]
    return (contrast * np.exp(-((y - row) ** 2 + (x - column) ** 2) / radius**2)).astype(np.float32)


def contrast_kept(change: Array, spot: Array) -> float:
    """The share of the spot that is in `change`, the result with it less the result without."""
    return float((change * spot).sum() / (spot**2).sum())


def spots_in_tissue(image: Array, area: tuple[slice, slice], count: int = 12) -> Array:
    """Small dark spots, (count, H, W), well apart in the brightest tissue of `area`.

    Not on a grid, whose own frequencies a mask would keep or skip all together.
    """
    brightness = np.zeros_like(image)
    brightness[area] = minimum_filter(image, 5)[area]
    places = peak_local_max(brightness, min_distance=7, num_peaks=count)
    return np.stack([spot(image.shape, y, x, radius=1.8, contrast=-0.3) for y, x in places])
