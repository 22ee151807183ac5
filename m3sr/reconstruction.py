"""The ways in: `reconstruct` for arrays, and `load` for a training loop."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor, nn

from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqcore.device import explaining_out_of_memory, pick_device
from freqcore.layers import channels_first, channels_last
from freqcore.network import Trainable
from m3sr.adaptation import through
from m3sr.inputs import as_floats, checked_photo
from m3sr.methods import METHODS
from m3sr.network import FAMILY
from m3sr.physics.camera import Camera
from m3sr.physics.colorimetry import BANDS
from m3sr.tiles import in_tiles

Floats = NDArray[np.float32]


def reconstruct(
    rgb: ArrayLike,
    *,
    camera: Camera | None = None,
    method: str | Callable[..., Any] | None = None,
    checkpoint: str | Path | None = None,
    device: str | torch.device | None = None,
) -> Floats:
    """Estimate the reflectance spectrum of every pixel of a photo.

    Args:
        rgb: sRGB (H, W, 3): uint8, uint16, or float in [0, 1].
        camera: What took the photo, and in which light. `rgb` is then its linear response, with
            no white balance, and the spectra render back to it through this camera.
        method: A name in `METHODS`, by default the first; or a `Method`, a module from `load`, or
            a function of the photo as floats. One that takes no `camera` is always given sRGB.
        checkpoint: Weights to use in place of the method's own.
        device: Where to run. The default is a GPU if there is one.

    Returns:
        float32 (H, W, 31), from 400 to 700 nm in steps of 10. A network's is never negative.
    """
    photo, device = checked_photo(rgb, camera), pick_device(device, method)
    if isinstance(method, nn.Module):
        method = partial(_by, method.network if isinstance(method, Trainable) else method)
    chosen = METHODS.choose(method, checkpoint)

    def estimate(photo: Floats) -> Floats:
        with explaining_out_of_memory():
            cube = chosen(photo, camera=camera, device=device)
        # The result is worked on in place, and someone else's function may still be using it.
        copy = None if str(chosen.function).startswith("m3sr.") else True
        return np.array(chosen.expect(cube, (*photo.shape[:2], BANDS)), np.float32, copy=copy)

    if camera is None or chosen.takes("camera"):
        return estimate(as_floats(photo))
    return through(camera, estimate, photo)


class Reconstructor(Trainable):
    def forward(self, rgb: Tensor) -> Tensor:
        """sRGB (batch, 3, H, W) in [0, 1] to reflectance (batch, 31, H, W)."""
        if rgb.ndim != 4 or rgb.shape[1] != 3 or not rgb.is_floating_point():
            raise InputError(f"Photos must be floats, (batch, 3, H, W), not {tuple(rgb.shape)}.")
        return channels_first(self.network(channels_last(rgb)))


def load(weights: str | Path | None = None, device: str | torch.device = "cpu") -> Reconstructor:
    """A trainable network of the caller's own, from a method's name or a checkpoint."""
    return Reconstructor(FAMILY, METHODS.weights_of(weights), pick_device(device))


def by_network(rgb: Floats, *, weights: Checkpoint, device: torch.device) -> Floats:
    return _by(FAMILY.shared(weights, device), rgb, device=device)


def by_tiles(rgb: Floats, *, weights: Checkpoint, device: torch.device) -> Floats:
    return in_tiles(partial(by_network, weights=weights, device=device), rgb)


@torch.inference_mode()
def _by(network: nn.Module, rgb: Floats, *, device: torch.device) -> Floats:
    cube = network(torch.from_numpy(rgb)[None].to(device))[0]
    return cube.clamp_(min=0).contiguous().cpu().numpy()
