"""The bands, the standard observer, and sRGB's encoding."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

_TABLE = np.loadtxt(Path(__file__).with_name("cie.csv"), delimiter=",")

WAVELENGTHS = _TABLE[:, 0].astype(int)  # 400 to 700 nm.
BANDS = len(WAVELENGTHS)
D65, OBSERVER = _TABLE[:, 1], _TABLE[:, 2:]  # The CIE 1964 10° observer's XYZ, (31, 3).

XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
XYZ_TO_CONES = np.array(  # CAT16
    [
        [0.401288, 0.650173, -0.051461],
        [-0.250268, 1.204414, 0.045854],
        [-0.002079, 0.048952, 0.953127],
    ]
)


def decode_srgb(encoded: Tensor) -> Tensor:
    """sRGB in [0, 1] to linear light."""
    return torch.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode_srgb(linear: Tensor) -> Tensor:
    """Linear light, clipped to [0, 1], to sRGB."""
    linear = linear.clamp(0, 1)
    curve = 1.055 * linear.clamp(min=0.003) ** (1 / 2.4) - 0.055  # Its slope at 0 is infinite.
    return torch.where(linear <= 0.0031308, 12.92 * linear, curve)
