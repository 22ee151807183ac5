"""Reconstruction methods. Each maps a `Measurement` to complex images, (batch, H, W)."""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from freqcore import InputError
from freqcore.checkpoint import shipped
from freqcore.device import explaining_out_of_memory, pick_device
from hifi.compressed_sensing import compressed_sensing
from hifi.network.compact import HiFiMamba
from hifi.physics.measurement import Measurement, measure

Method = Callable[[Measurement], Tensor]


def zero_filled(scan: Measurement) -> Tensor:
    return scan.zero_filled * scan.scale


_CLASSICAL: dict[str, Method] = {
    "compressed-sensing": compressed_sensing,
    "zero-filled": zero_filled,
}
METHODS = ("hifi-mamba", *_CLASSICAL)


def reconstruct(
    kspace: ArrayLike,
    mask: ArrayLike,
    *,
    method: str | Method = "hifi-mamba",
    checkpoint: str | Path | None = None,
    noise: float = 0.0,
    device: str | torch.device | None = None,
) -> NDArray[np.complex64]:
    """Rebuild an MR image from part of its k-space.

    Args:
        kspace: Complex (H, W), centred and orthonormal, at any scale. Values outside the mask
            are ignored.
        mask: Boolean (W,) or (H, W), true where a sample was acquired.
        method: One of `METHODS`, or a network or function of your own.
        checkpoint: HiFi-Mamba weights to use in place of the shipped ones.
        noise: The standard deviation of the complex noise in one sample, on the scale of
            `kspace`. At 0 the acquired samples are kept exactly; above it they are denoised too.
        device: Where to run. The default is a GPU if there is one.

    Returns:
        The complex64 image, (H, W), on the input's scale.
    """
    device = pick_device(device, method)
    run = _choose(method, checkpoint, device)
    with torch.inference_mode(), explaining_out_of_memory():
        scan, turned = prepare(kspace, mask, noise)
        # A network's biases would draw something from nothing.
        image = (
            (run(scan.to(device)) if scan.zero_filled.any() else scan.zero_filled)[0].cpu().numpy()
        )
    return np.ascontiguousarray(image.T if turned else image)


def prepare(kspace: ArrayLike, mask: ArrayLike, noise: float = 0.0) -> tuple[Measurement, bool]:
    """Check `reconstruct`'s arguments and make a method's input; also say if it is transposed."""
    samples, sampled = _checked(kspace, mask)
    if not 0 <= noise < math.inf:
        raise InputError(f"Noise is a standard deviation, so it cannot be {noise}.")
    # The network knows whole columns best, so a mask of whole rows is turned on its side.
    if turned := bool((sampled == sampled[:, :1]).all() and not sampled.all()):
        samples, sampled = samples.T, sampled.T
    if (sampled == sampled[:1]).all():
        sampled = sampled[:1]
    return measure(torch.tensor(samples), torch.tensor(sampled), noise), turned


def _choose(method: str | Method, checkpoint: str | Path | None, device: torch.device) -> Method:
    if method == "hifi-mamba":
        return HiFiMamba.shared(checkpoint or shipped("hifi-mamba"), device)
    if checkpoint is not None:
        raise InputError("A checkpoint goes only with the hifi-mamba method.")
    if callable(method):
        return method
    if method in _CLASSICAL:
        return _CLASSICAL[method]
    raise InputError(f"Unknown method {method!r}. Choose from {', '.join(METHODS)}.")


def _checked(kspace: ArrayLike, mask: ArrayLike) -> tuple[NDArray[np.complex64], NDArray[np.bool_]]:
    """The acquired k-space and its mask, both (H, W)."""
    kspace, mask = np.asarray(kspace), np.asarray(mask)
    if kspace.ndim != 2 or kspace.size == 0:
        raise InputError(f"k-space must be one slice, (H, W), but its shape is {kspace.shape}.")
    if not np.iscomplexobj(kspace):
        raise InputError(
            f"k-space must be complex, not {kspace.dtype}. For an image, use to_kspace."
        )
    height, width = kspace.shape
    if mask.shape not in ((width,), (1, width), (height, 1), (height, width)):
        raise InputError(
            f"The mask's shape must be ({width},) or {kspace.shape}, not {mask.shape}."
        )
    if not np.isin(mask, (0, 1)).all():
        raise InputError("The mask must hold only true and false, or 1 and 0.")
    if not mask.any():
        raise InputError("The mask is empty: no sample was acquired.")
    sampled = np.ascontiguousarray(np.broadcast_to(mask.astype(bool), kspace.shape))
    samples = np.ascontiguousarray(np.where(sampled, kspace, 0), np.complex64)
    if not np.isfinite(samples).all():
        raise InputError("The acquired k-space holds NaN or infinite values.")
    return samples, sampled
