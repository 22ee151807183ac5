"""Simulated scans: from a picture to the k-space that a scanner might have recorded."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import correlate1d, gaussian_filter

from freqcore import InputError
from hifi.physics.fourier import fft2c

Image = NDArray[np.float32]


def to_kspace(image: ArrayLike) -> NDArray[np.complex64]:
    """The full, centred, orthonormal k-space of a real or complex (H, W) image."""
    return fft2c(torch.from_numpy(np.array(image, np.complex64, order="C"))).numpy()


def unit_range(image: NDArray[Any]) -> Image:
    """Rescale a slice to [0, 1] by its own minimum and maximum."""
    low, high = float(image.min()), float(image.max())
    if low == high:
        raise InputError(f"The slice is blank: every pixel is {low:g}.")
    return ((image.astype(np.float64) - low) / (high - low)).astype(np.float32)


def complex_noise(shape: tuple[int, ...], rng: np.random.Generator) -> NDArray[np.complex64]:
    """White noise with a standard deviation of 1."""
    return (rng.standard_normal((*shape, 2), np.float32) * 0.5**0.5).view(np.complex64)[..., 0]


def smooth_field(shape: tuple[int, ...], cycles: float, rng: np.random.Generator) -> Image:
    """A random field with a variance of about 1, and about `cycles` waves across the image."""
    waves = 12
    frequencies = rng.normal(0, cycles, (2, waves, 1))
    rows, columns = (
        np.exp(2j * np.pi * (f * np.linspace(0, 1, side) + rng.random((waves, 1))))
        for f, side in zip(frequencies, shape, strict=True)
    )
    # Not NumPy's product: its BLAS threads would go on spinning, and halve the network's speed.
    field = (torch.from_numpy(rows).T @ torch.from_numpy(columns)).real
    return (field * (2 / waves) ** 0.5).float().numpy()


def with_random_phase(image: Image, rng: np.random.Generator) -> NDArray[np.complex64]:
    """Give a magnitude image the slow phase of coils and field, and at times a scanner's flaws."""
    phase = rng.uniform(0, 2 * np.pi) + rng.uniform(0, 2.5) * smooth_field(
        image.shape, rng.uniform(0.1, 0.8), rng
    )
    if rng.random() < 0.55:
        return (image * np.exp(1j * phase)).astype(np.complex64)
    if rng.random() < 0.3:  # Anatomy past the field of view folds in, with a jump in phase.
        image = np.roll(image, int(rng.normal(0, 0.15) * image.shape[1]), axis=1)
    # An echo off the centre of k-space tilts the phase.
    for axis, position in enumerate(np.ogrid[: image.shape[0], : image.shape[1]]):
        phase += rng.normal(0, 1) * 2 * np.pi * position / image.shape[axis]
    # Susceptibility bends it locally, and fat and water differ, so it also follows the tissue.
    phase += rng.uniform(0, 0.3) * smooth_field(image.shape, rng.uniform(2, 6), rng)
    tissue = gaussian_filter(image, rng.uniform(0.5, 2))
    phase += rng.normal(0, 0.3) * np.sin(rng.uniform(2, 8) * tissue + rng.uniform(0, 2 * np.pi))
    # The signal decays while it is read. That makes k-space lopsided, and edges imaginary.
    slope = rng.normal(0, 0.25) * correlate1d(image, [-0.5, 0, 0.5], int(rng.integers(2)))
    lopsided = image + 1j * slope
    noise_floor = rng.uniform(0, 0.04) * complex_noise(image.shape, rng)
    return (lopsided * np.exp(1j * phase) + noise_floor).astype(np.complex64)
