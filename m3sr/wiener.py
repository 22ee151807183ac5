"""Wiener estimation: the best linear guess at a spectrum, given how spectra vary together."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from freqcore.bundled import shipped
from freqcore.checkpoint import current
from m3sr.physics.camera import SRGB, Camera
from m3sr.physics.colorimetry import decode_srgb

STATISTICS = "wiener"  # The checkpoint's name, and its file's.


def second_moments(levelled: bool = False) -> Tensor:
    """K = E[r rᵀ] over training pixels, (31, 31). If `levelled`, dark ones count for more."""
    tensors = current(shipped(STATISTICS), STATISTICS).tensors
    return tensors["levelled" if levelled else "plain"]


def wiener_matrix(camera: Camera, levelled: bool = False) -> Tensor:
    """(Rᵀ K R)⁻¹ Rᵀ K, (3, 31), for the response R. It takes linear RGB to spectra."""
    response = camera.response.double()
    seen = response.T @ second_moments(levelled)
    return (torch.linalg.pinv(seen @ response, rtol=1e-10, hermitian=True) @ seen).float()


def by_wiener(rgb: NDArray[np.float32], camera: Camera | None = None) -> NDArray[np.float32]:
    """Being linear, it can dip below zero for vivid colours."""
    linear = rgb if camera else decode_srgb(torch.from_numpy(rgb)).numpy()
    return linear @ wiener_matrix(camera or SRGB).numpy()
