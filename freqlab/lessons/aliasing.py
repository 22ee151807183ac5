"""Skipping lines of k-space lays copies of the image over one another."""

import numpy as np
import torch

import hifi
from freqlab.lessons import Array


def skip_columns(image: Array, keep_every: int) -> tuple[Array, Array]:
    """The k-space that is kept, and the magnitude of its inverse transform; all are (H, W)."""
    width = image.shape[1]
    kspace = hifi.to_kspace(image) * ((np.arange(width) - width // 2) % keep_every == 0)
    return kspace, hifi.ifft2c(torch.from_numpy(kspace)).abs().numpy()
