"""The ways in: `reconstruct` for arrays, and `load` for a training loop."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqcore.device import explaining_out_of_memory, pick_device
from freqcore.network import Trainable
from hifi.classical.compressed_sensing import compressed_sensing
from hifi.classical.linear import calibrated, cg_sense, grappa, zero_filled
from hifi.inputs import Complex, checked, prepare
from hifi.methods import METHODS
from hifi.network import FAMILY
from hifi.physics.coils import mixed, normalised
from hifi.physics.measurement import Measurement, measure

Device = str | torch.device | None


def reconstruct(
    kspace: ArrayLike,
    mask: ArrayLike,
    *,
    method: str | Callable[..., Any] | None = None,
    checkpoint: str | Path | None = None,
    noise: float = 0.0,
    maps: ArrayLike | None = None,
    calibration: ArrayLike | None = None,
    noise_scan: ArrayLike | None = None,
    device: Device = None,
) -> Complex:
    """Rebuild an MR image from part of its k-space.

    Args:
        kspace: Complex (H, W) or (coils, H, W), centred and orthonormal, at any scale. Values
            outside the mask are ignored.
        mask: Boolean (W,) or (H, W), true where a sample was acquired.
        method: A name in `METHODS`, by default the first; or a `Method`, a module from `load`, or
            a function of k-space and mask.
        checkpoint: Weights to use in place of the method's own.
        noise: The standard deviation of the complex noise in one sample, on the scale of
            `kspace`. At 0 the acquired samples are kept exactly; above it they are denoised too.
        maps: The coils' sensitivities, shaped like `kspace`. By default they are estimated.
        calibration: Separately acquired reference lines, shaped like `kspace` and zero elsewhere.
        noise_scan: (coils, samples) of noise alone, with which the coils are whitened.
        device: Where to run. The default is a GPU if there is one.

    Returns:
        The complex64 image, (H, W), on the input's scale. Of several coils, its magnitude stands
        for their root sum of squares.
    """
    device = pick_device(device, method)
    if isinstance(method, nn.Module):
        method = partial(_by, method.network if isinstance(method, Trainable) else method)
    chosen, (samples, sampled) = METHODS.choose(method, checkpoint), checked(kspace, mask)
    known = {"maps": maps, "calibration": calibration, "noise_scan": noise_scan}
    with explaining_out_of_memory():
        image = chosen(samples, sampled, noise=noise, device=device, **known)
    return np.asarray(chosen.expect(image, sampled.shape), np.complex64)


def estimate_maps(kspace: ArrayLike, mask: ArrayLike, **known: Any) -> Complex:
    """The (coils, H, W) maps of the classical methods. They carry the image's smooth phase."""
    measurement, turned = prepare(*checked(kspace, mask), **known)
    maps, unmix = calibrated(measurement)[0].encoding.maps[:, 0], measurement.unmix
    maps = maps if unmix is None else normalised(mixed(unmix, maps))
    return (maps.mT if turned else maps)[0].contiguous().cpu().numpy()


class Reconstructor(Trainable):
    def forward(self, kspace: Tensor, mask: ArrayLike | Tensor, **known: Any) -> Tensor:
        """Complex (batch, coils, H, W) to complex (batch, H, W).

        The mask is (W,), (H, W), or one for each: (batch, H or 1, W), or (batch, 1, H or 1, W).
        `known` may hold `noise`, `maps`, `calibration` and `noise_scan`, as tensors.
        """
        if kspace.ndim != 4 or not kspace.is_complex():
            raise InputError("k-space must be complex, and (batch, coils, H, W).")
        (batch, _, height, width), lines = kspace.shape, torch.as_tensor(mask).to(kspace.device)
        lines = lines.squeeze(1) if lines.ndim == 4 else lines[(None,) * (3 - lines.ndim)]
        fits = zip(lines.shape, (batch, height, width), strict=False)
        if lines.ndim != 3 or any(side not in (1, whole) for side, whole in fits):
            raise InputError(f"The mask, {tuple(np.shape(mask))}, does not fit the k-space.")
        lines = lines[:, :1] if (lines == lines[:, :1]).all() else lines
        lines = lines.bool().expand(batch, -1, width)
        return self.network(measure(kspace.to(torch.complex64), lines, **known))


def load(weights: str | Path | None = None, device: Device = "cpu") -> Reconstructor:
    """A trainable network of the caller's own, from a method's name or a checkpoint."""
    return Reconstructor(FAMILY, METHODS.weights_of(weights), pick_device(device))


def _by(
    solver: Callable[[Measurement], Tensor], kspace: Complex, mask: ArrayLike, *, noise: float,
    device: torch.device, maps: Any, calibration: Any, noise_scan: Any,
) -> Complex:  # fmt: skip
    with torch.inference_mode():
        measurement, turned = prepare(
            kspace, mask, noise, device, maps=maps, calibration=calibration, noise_scan=noise_scan
        )
        if not kspace.any():  # A network's biases would draw something from nothing.
            return np.zeros(kspace.shape[-2:], np.complex64)
        image = solver(measurement)[0]
        return (image.T if turned else image).contiguous().cpu().numpy()


def by_network(
    kspace: Complex, mask: ArrayLike, *, weights: Checkpoint, noise: float, device: torch.device,
    maps: Any, calibration: Any, noise_scan: Any,
) -> Complex:  # fmt: skip
    known = {"maps": maps, "calibration": calibration, "noise_scan": noise_scan}
    return _by(FAMILY.shared(weights, device), kspace, mask, noise=noise, device=device, **known)


by_compressed_sensing = partial(_by, compressed_sensing)
by_cg_sense = partial(_by, cg_sense)
by_grappa = partial(_by, grappa)
by_zero_filling = partial(_by, zero_filled)
