"""A scan with fixed weights is a low-pass filter, and guidance brings the edges back."""

import numpy as np
import torch

from freqcore import selective_scan
from freqlab.lessons import Array
from hifi.network.blocks import w_laplacian


def scan_low_stream(image: Array, step_size: float, *, guided: bool) -> Array:
    """One state, in row order, over (H, W). Guidance lets the high stream change C."""
    low, high = (x.reshape(1, -1, 1) for x in w_laplacian(torch.tensor(image)[None, :, :, None]))
    one = torch.ones_like(low)
    B = one * -np.expm1(-step_size) / step_size  # So that a flat area keeps its level.
    C = 1 + high / (low + 0.05) if guided else one
    return selective_scan(low, step_size * one, -torch.ones(1, 1), B, C).view(image.shape).numpy()


def fine_detail(output: Array, image: Array) -> float:
    """The share of the image's detail above 1/4 cycle per pixel, along rows, that is kept."""
    kept, true = (np.fft.rfft(x)[:, image.shape[1] // 4 :] for x in (output, image))
    return float(np.vdot(true, kept).real / np.vdot(true, true).real)
