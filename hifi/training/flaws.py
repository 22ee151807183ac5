"""From a magnitude picture to the complex coil images that a real scanner might have made of it.

Pictures here are strips of a field of view that is about as tall as it is wide.
"""

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import correlate1d, gaussian_filter
from torch import Tensor

from hifi.physics.coils import mixed
from hifi.physics.fourier import fft2c, ifft2c
from hifi.physics.simulation import Image, complex_noise, smooth_field


def log_uniform(low: float, high: float, rng: Generator) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def with_phase(image: Image, roughness: float, rng: Generator) -> Tensor:
    """Complex (H, W). At a roughness of 0 the phase is the slow one of coils and field. At 1 it is
    a late gradient echo's, which wraps many times and jumps between fat and water."""

    def field(low: float, high: float) -> Image:
        return smooth_field(image.shape, rng.uniform(low, high), rng, height=image.shape[1])

    phase = rng.uniform(0, 2 * np.pi) + rng.uniform(0, 2.5) * field(0.1, 0.8)
    if not roughness:
        return torch.polar(torch.from_numpy(image).float(), torch.from_numpy(phase).float())
    # An echo off the centre of k-space tilts the phase.
    for position in np.ogrid[: image.shape[0], : image.shape[1]]:
        phase += rng.normal(0, 0.7 + roughness) * 2 * np.pi * position / image.shape[1]
    # The field is uneven, the more so far from the middle, and beside air.
    tissue = gaussian_filter(image, rng.uniform(0.4, 1.5)) / (np.percentile(image, 98) + 1e-3)
    body = np.minimum(5 * tissue, 1)
    edge = gaussian_filter(body, rng.uniform(1, 3)) - gaussian_filter(body, rng.uniform(4, 9))
    rough = rng.uniform(0, 3) * field(0.3, 1) ** rng.choice([1, 2])
    rough += rng.uniform(0, 0.9) * field(1.5, 5) + rng.uniform(0, 3) * edge * field(0.5, 3)
    rough += rng.normal(0, 0.4) * np.sin(rng.uniform(2, 8) * tissue + rng.uniform(0, 2 * np.pi))
    phase += roughness * rough
    if rng.random() < 0.7:  # Fat, here whatever is bright, is out of step with water.
        fat = np.tanh((tissue + 0.15 * field(1, 5) - rng.uniform(0.3, 0.9)) / 0.04) / 2
        phase += rng.uniform(-np.pi, np.pi) * min(1, 1.5 * roughness) * fat
    # The signal decays while it is read. That makes k-space lopsided, and edges imaginary.
    slope = rng.normal(0, 0.25) * correlate1d(image, [-0.5, 0, 0.5], int(rng.integers(2)))
    return torch.from_numpy(((image + 1j * slope) * np.exp(1j * phase)).astype(np.complex64))


def folded(coil_images: Tensor, width: int, rng: Generator) -> Tensor:
    """Narrow the field of view, so that what lies outside it wraps round."""
    extra = coil_images.shape[-1] - width
    wrapped = coil_images[..., :width].clone()
    wrapped[..., :extra] += coil_images[..., width:]
    return wrapped.roll(-int(rng.integers(extra + 1)), -1)


def recorded(coil_images: Tensor, shape: tuple[int, int], noise: float, rng: Generator) -> Tensor:
    """Keep the middle of k-space, which rings and mixes tissues, and add the receivers' noise."""
    coils, *fine = coil_images.shape
    middle = (slice(a // 2 - b // 2, a // 2 - b // 2 + b) for a, b in zip(fine, shape, strict=True))
    kspace = fft2c(coil_images)[:, *middle] * (np.prod(shape) / np.prod(fine)) ** 0.5
    coupling = np.eye(coils) + rng.uniform(0, 0.8) * complex_noise((coils, coils), rng) / coils**0.5
    colour = torch.tensor(coupling / np.linalg.norm(coupling) * noise, dtype=torch.complex64)
    kspace += mixed(colour[None], torch.from_numpy(complex_noise((1, *kspace.shape), rng)))[0]
    if rng.random() < 0.2:  # Scanners filter k-space, and pad it with zeros.
        y, x = (torch.linspace(-1, 1, side).abs() for side in shape)
        radius = torch.maximum(y[:, None] / rng.uniform(0.6, 1.3), x / rng.uniform(0.7, 1.3))
        kspace *= torch.sigmoid((1 - radius) / log_uniform(0.01, 0.2, rng))
    return ifft2c(kspace)
