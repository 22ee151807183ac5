"""Reconstruction methods. Each maps sRGB (batch, H, W, 3) to reflectance (batch, H, W, 31)."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from freqcore import InputError
from freqcore.checkpoint import shipped
from freqcore.device import explaining_out_of_memory, pick_device
from m3sr.network.compact import M3SR

Method = Callable[[Tensor], Tensor]

METHODS = ("m3sr", "per-pixel")


def reconstruct(
    rgb: ArrayLike,
    *,
    method: str | Method = "m3sr",
    checkpoint: str | Path | None = None,
    device: str | torch.device | None = None,
) -> NDArray[np.float32]:
    """Estimate the reflectance spectrum of every pixel of a photo.

    Args:
        rgb: sRGB (H, W, 3): uint8, uint16, or float in [0, 1].
        method: One of `METHODS`, or a network or function of your own.
        checkpoint: M3SR weights to use in place of the shipped ones.
        device: Where to run. The default is a GPU if there is one.

    Returns:
        float32 (H, W, 31), never negative, from 400 to 700 nm in steps of 10.
    """
    photo = torch.from_numpy(unit_rgb(rgb))
    device = pick_device(device, method)
    run = _choose(method, checkpoint, device)
    with torch.inference_mode(), explaining_out_of_memory():
        return run(photo[None].to(device))[0].clamp_(min=0).contiguous().cpu().numpy()


def unit_rgb(rgb: ArrayLike) -> NDArray[np.float32]:
    """A checked float copy of an sRGB image, in [0, 1]."""
    rgb = np.asarray(rgb)
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.size == 0:
        raise InputError(f"A photo must be (H, W, 3), but its shape is {rgb.shape}.")
    if rgb.dtype.kind == "u" and rgb.itemsize <= 2:
        return np.divide(rgb, np.iinfo(rgb.dtype).max, dtype=np.float32, order="C")
    if rgb.dtype.kind != "f":
        raise InputError(
            f"A photo must be uint8, uint16 or float; the range of {rgb.dtype} is unclear."
        )
    low, high = rgb.min(), rgb.max()
    if not np.isfinite([low, high]).all():
        raise InputError("The photo holds NaN or infinite values.")
    if low < -1e-3 or high > 1 + 1e-3:
        raise InputError(
            f"A float photo must lie in [0, 1], but this runs from {low:g} to {high:g}."
        )
    return np.ascontiguousarray(rgb.clip(0, 1), np.float32)


def _choose(method: str | Method, checkpoint: str | Path | None, device: torch.device) -> Method:
    if method in METHODS:
        return M3SR.shared(checkpoint or shipped(method), device)
    if callable(method):
        if checkpoint is not None:
            raise InputError("Give a function or a checkpoint, not both.")
        return method
    raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")
