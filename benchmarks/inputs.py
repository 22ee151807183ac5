"""Real pictures at whatever size a benchmark needs."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from skimage import data
from skimage.transform import resize

import hifi
from freqcore.bundled import bundled
from hifi.files import read_volume
from hifi.physics.simulation import complex_noise, unit_range

Array = NDArray[Any]


def head(height: int, width: int) -> Array:
    return resize(
        unit_range(read_volume(bundled("assets") / "mri/head.png").data[0, 0]), (height, width)
    )


def acquisition(height: int, width: int, coils: int = 1) -> tuple[Array, Array]:
    """k-space and a 4× mask. Several coils have noise, without which they compress too well."""
    mask, image = hifi.make_mask("equispaced", (height, width), 4), head(height, width)
    if coils > 1:
        image = image * hifi.simulated_maps(coils, image.shape).numpy()
        image += 0.005 * complex_noise(image.shape, np.random.default_rng(0))
    return hifi.to_kspace(image) * mask, mask


def photo(height: int, width: int) -> Array:
    return np.tile(data.astronaut(), (-(-height // 512), -(-width // 512), 1))[:height, :width]


def scan_arguments(length: int, device: str = "cpu") -> list[torch.Tensor]:
    """Batch 1, 128 channels, state 16, as HiFi-Mamba's P2 scans."""
    torch.manual_seed(0)
    u, delta = torch.randn(1, length, 128), torch.empty(1, length, 128).uniform_(0.001, 0.1)
    A, (B, C) = -torch.arange(1.0, 17).repeat(128, 1), torch.randn(2, 1, length, 16)
    return [x.to(device, copy=True).requires_grad_() for x in (u, delta, A, B, C, torch.ones(128))]
