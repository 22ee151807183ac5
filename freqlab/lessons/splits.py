"""Three ways to take the low frequencies of an image, (H, W), and the false stripes each makes."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.ndimage import convolve1d

from freqcore.wavelets import haar_ll
from freqlab.lessons import Array
from hifi.network import blocks

WIDTH = 256


def plain_ll(image: Array) -> Array:
    mean = haar_ll(torch.tensor(image)[None, :, :, None])[0, :, :, 0] / 2
    return mean.numpy().repeat(2, 0).repeat(2, 1)


def w_laplacian(image: Array) -> Array:
    return blocks.w_laplacian(torch.tensor(image)[None, :, :, None])[0][0, :, :, 0].numpy()


def pyramid(image: Array) -> Array:
    """Burt and Adelson's reduce, then expand."""

    def blur(x: Array) -> Array:
        taps = np.array([1, 4, 6, 4, 1]) / 16
        return convolve1d(convolve1d(x, taps, 0, mode="mirror"), taps, 1, mode="mirror")

    spread = np.zeros_like(image)
    spread[::2, ::2] = 4 * blur(image)[::2, ::2]
    return blur(spread)


SPLITS = {"Plain LL": plain_ll, "W-Laplacian": w_laplacian, "Laplacian pyramid": pyramid}


def stripes(cycles: int) -> Array:
    return np.cos(2 * np.pi * cycles * np.arange(WIDTH, dtype=np.float32) / WIDTH)


def response(split: Callable[[Array], Array], cycles: int) -> Array:
    """The shares of the stripes' amplitude that are kept, and that become false stripes."""
    amplitudes = np.abs(np.fft.rfft(split(np.tile(stripes(cycles), (8, 1)))[4])) * 2 / WIDTH
    # Halving the size and enlarging again mirrors a frequency f to 1/2 - f.
    return amplitudes[[cycles, WIDTH // 2 - cycles]]
