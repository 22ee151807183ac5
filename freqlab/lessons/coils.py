"""What each coil sees."""

import numpy as np
import torch

import hifi
from freqlab.lessons import Array
from hifi.acquisition import Acquisition

_TOO_DARK = 0.03  # Of the brightest pixel.


def coil_images(acquired: Acquisition) -> Array:
    """Complex (coils, H, W), with zeros for whatever k-space was not sampled."""
    return hifi.ifft2c(torch.from_numpy(acquired.kspace)).numpy()


def phase_where_visible(values: Array, image: Array) -> Array:
    """Radians, and NaN where `image`, of the same shape, is so dark that phase is only noise."""
    return np.where(np.abs(image) >= _TOO_DARK * np.abs(image).max(), np.angle(values), np.nan)
