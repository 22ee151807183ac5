"""An image is its low frequencies plus its high ones."""

import numpy as np
from skimage.transform import resize

from freqlab.lessons import Array
from freqlab.lessons.frequencies import radius


def squared(image: Array, side: int = 256, aspect: float = 1) -> Array:
    """(H, W), whose pixels are `aspect` times as wide as tall, in the middle of a black square,
    with its brightest pixel at 1."""
    extent = np.array([len(image), image.shape[1] * aspect])
    shape = tuple(np.rint(extent * side / extent.max()).astype(int).clip(1))
    if shape != image.shape:
        image = resize(image.astype(np.float32), shape)
    margins = [((side - each) // 2, (side - each + 1) // 2) for each in shape]
    return np.pad(image / (image.max() or 1), margins).astype(np.float32)


def low_pass(shape: tuple[int, ...], cut: float) -> Array:
    """The share of each frequency that counts as low, laid out as `np.fft.fft2` does.

    It is a half at `cut` cycles per pixel, and falls smoothly, since a sharp edge would ring.
    """
    return 1 / (1 + (radius(shape) / cut) ** 6)


def split(image: Array, cut: float) -> tuple[Array, Array]:
    """The low and high frequencies of (H, W), which sum to it."""
    low = np.fft.ifft2(np.fft.fft2(image) * low_pass(image.shape, cut)).real.astype(np.float32)
    return low, image - low


def shares_below(image: Array, cut: float) -> tuple[float, float]:
    """The shares of the frequencies, and of the image's energy, that lie below `cut`."""
    below, power = radius(image.shape) < cut, np.abs(np.fft.fft2(image)) ** 2
    return float(below.mean()), float(power[below].sum() / (power.sum() or 1))


def hybrid(low_of: Array, high_of: Array, cut: float) -> Array:
    return split(low_of, cut)[0] + split(high_of, cut)[1]


def likeness(first: Array, second: Array) -> float:
    """Their correlation: 1 for the same picture, and 0 for unrelated ones."""
    a, b = (x - x.mean() for x in (first, second))
    return float((a * b).sum() / (np.sqrt((a**2).sum() * (b**2).sum()) or 1))
