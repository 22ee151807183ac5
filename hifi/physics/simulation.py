"""Simulated acquisitions: from a picture to the k-space that a scanner might have recorded."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from freqcore import InputError
from hifi.physics.fourier import fft2c

Image = NDArray[np.float32]


def to_kspace(image: ArrayLike) -> NDArray[np.complex64]:
    """The full, centred, orthonormal k-space of a real or complex image, (..., H, W)."""
    return fft2c(torch.from_numpy(np.asarray(image).astype(np.complex64, order="C"))).numpy()


def unit_range(image: NDArray[Any]) -> Image:
    """Rescale a slice to [0, 1] by its own minimum and maximum."""
    low, high = float(image.min()), float(image.max())
    if low == high:
        raise InputError(f"The slice is blank: every pixel is {low:g}.")
    return ((image.astype(np.float64) - low) / (high - low)).astype(np.float32)


def complex_noise(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.complex64]:
    """White noise with a standard deviation of 1."""
    return (rng.standard_normal((*shape, 2), np.float32) * 0.5**0.5).view(np.complex64)[..., 0]


def smooth_field(
    shape: tuple[int, ...], cycles: float, rng: np.random.Generator, height: int | None = None
) -> Image:
    """A random field with a variance of about 1, and about `cycles` waves across the image, or
    across the image of this `height` that it is a strip of."""
    waves, spans = 12, (shape[0] / (height or shape[0]), 1)
    frequencies = rng.normal(0, cycles, (2, waves, 1))
    rows, columns = (
        np.exp(2j * np.pi * (f * np.linspace(0, span, side) + rng.random((waves, 1))))
        for f, side, span in zip(frequencies, shape, spans, strict=True)
    )
    # Not NumPy's product: its BLAS threads would go on spinning, and halve the network's speed.
    field = (torch.from_numpy(rows).T @ torch.from_numpy(columns)).real
    return (field * (2 / waves) ** 0.5).float().numpy()
