"""Where the energy of an image, an error or a network's features lies."""

import numpy as np
import torch

from freqlab.lessons import Array
from hifi.physics.coils import power

_RINGS = 32


def amplitude_by_frequency(image: Array) -> tuple[Array, Array]:
    """Rings of spatial frequency, in cycles per pixel, and the RMS amplitude of (H, W) in each."""
    rings = (radius(image.shape) * 2 * _RINGS).astype(int).ravel()
    counts = np.bincount(rings)[:_RINGS]
    energy = np.bincount(rings, np.abs(np.fft.fft2(image, norm="ortho")).ravel().astype(float) ** 2)
    used = np.flatnonzero(counts)
    return (used + 0.5) / (2 * _RINGS), np.sqrt(energy[used] / counts[used])


def rms(values: Array, axis: int | tuple[int, ...] | None = -1) -> Array:
    return np.sqrt(np.square(values).mean(axis))


def spectrum(features: Array) -> Array:
    """The centred amplitude of (H, W, channels), as the RMS over channels."""
    spectra = torch.fft.fft2(torch.from_numpy(features), dim=(0, 1), norm="ortho")
    return np.fft.fftshift(power(spectra).mean(-1).sqrt().numpy())


def low_share(spectrum: Array) -> float:
    """The share of a `spectrum`'s energy under a quarter of a cycle per sample."""
    energy = np.fft.ifftshift(spectrum) ** 2
    return float(energy[radius(energy.shape) < 0.25].sum() / (energy.sum() or 1))


def radius(shape: tuple[int, ...]) -> Array:
    """Each frequency of (H, W) in cycles per pixel, laid out as `np.fft.fft2` does."""
    return np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.fftfreq(shape[1]))
