"""Checking what a caller gives to `reconstruct`, and making a `Measurement` of it."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from freqcore import InputError
from hifi.physics.measurement import Measurement, measure

Complex = NDArray[np.complex64]


def checked(kspace: ArrayLike, mask: ArrayLike) -> tuple[Complex, NDArray[np.bool_]]:
    """The acquired k-space, zero elsewhere and shaped as it came, and its mask, (H, W)."""
    kspace, mask = np.asarray(kspace), np.asarray(mask)
    if kspace.ndim not in (2, 3) or kspace.size == 0:
        raise InputError(
            f"k-space must be one slice, (H, W) or (coils, H, W), but its shape is {kspace.shape}."
        )
    if not np.iscomplexobj(kspace):
        raise InputError(
            f"k-space must be complex, not {kspace.dtype}. For an image, use to_kspace."
        )
    height, width = size = kspace.shape[-2:]
    if kspace.ndim == 3 and len(kspace) > max(128, 2 * width):
        raise InputError(f"Coils come first, as (coils, H, W), but the shape is {kspace.shape}.")
    if mask.shape not in ((width,), (1, width), (height, 1), size):
        raise InputError(f"The mask's shape must be ({width},) or {size}, not {mask.shape}.")
    if not np.isin(mask, (0, 1)).all():
        raise InputError("The mask must hold only true and false, or 1 and 0.")
    if not mask.any():
        raise InputError("The mask is empty: no sample was acquired.")
    sampled = np.ascontiguousarray(np.broadcast_to(mask.astype(bool), size))
    return _finite(np.where(sampled, kspace, 0), "The acquired k-space"), sampled


def prepare(
    kspace: Complex, mask: ArrayLike, noise: float = 0.0, device: torch.device | str = "cpu",
    **extras: ArrayLike | None,
) -> tuple[Measurement, bool]:  # fmt: skip
    """A batch of one from `checked` k-space and its mask; also say if it is transposed.

    `extras` are `reconstruct`'s maps, calibration and noise_scan.
    """
    if not 0 <= noise < math.inf:
        raise InputError(f"Noise is a standard deviation, so it cannot be {noise}.")
    sampled = np.broadcast_to(mask, kspace.shape[-2:])
    # The network knows whole columns best, so a mask of whole rows is turned on its side.
    turned = bool((sampled == sampled[:, :1]).all() and not sampled.all())
    sampled = sampled.T if turned else sampled
    sampled = sampled[:1] if (sampled == sampled[:1]).all() else sampled
    coils = len(kspace) if kspace.ndim == 3 else 1

    def tensor(name: str, given: ArrayLike) -> torch.Tensor:
        array = _finite(np.asarray(given), name)
        if name != "kspace" and not array.any():
            raise InputError(f"{name} holds only zeros.")
        if name == "noise_scan":
            if array.ndim != 2 or not coils == len(array) < array.shape[1]:
                raise InputError(f"noise_scan must be ({coils} coils, samples), not {array.shape}.")
            return torch.tensor(array)
        if array.shape != kspace.shape:
            raise InputError(f"{name} must be {kspace.shape} like the k-space, not {array.shape}.")
        planes = torch.tensor(array, device=device).view(1, coils, *array.shape[-2:])
        return planes.mT.contiguous() if turned else planes

    known = {name: tensor(name, x) for name, x in extras.items() if x is not None}
    lines = torch.tensor(sampled[None].copy(), device=device)
    return measure(tensor("kspace", kspace), lines, noise, **known), turned


def _finite(array: NDArray[Any], name: str) -> Complex:
    array = np.ascontiguousarray(array, np.complex64)
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinite values.")
    return array
