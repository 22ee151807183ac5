"""Spectra from any camera, by a method that knows only sRGB under daylight."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from freqcore.pacing import paced
from m3sr.inputs import Pixels, as_floats
from m3sr.physics.camera import SRGB, Camera
from m3sr.physics.colorimetry import BANDS, encode_srgb
from m3sr.wiener import wiener_matrix

Floats = NDArray[np.float32]

_BLOCK_PIXELS = 2**14
_WIENER_SHARE = 0.1  # Chosen on the validation scenes.


def row_blocks(photo: Pixels) -> Iterator[tuple[slice, Floats]]:
    """A few rows at a time, as floats, so that no temporary is the size of a cube."""
    count = max(1, _BLOCK_PIXELS // photo.shape[1])
    for top in paced(range(0, len(photo), count), "Strip"):
        yield (rows := slice(top, top + count)), as_floats(photo[rows])


def to_srgb_matrix(camera: Camera) -> Tensor:
    """(3, 3), from the camera's RGB to the linear sRGB that the surface likely has in daylight."""
    return wiener_matrix(camera, levelled=True) @ SRGB.response


def as_srgb(linear: Pixels, camera: Camera) -> Floats:
    """A camera's picture, (H, W, 3), in sRGB as it would look in daylight."""
    matrix, photo = to_srgb_matrix(camera), np.empty(linear.shape, np.float32)
    for rows, block in row_blocks(linear):
        photo[rows] = _encoded(_unclipped(block, camera) @ matrix)
    return photo


def overexposure(linear: Floats, camera: Camera) -> Tensor:
    """(..., 1), at least 1: by how much `as_srgb` dims a pixel that is brighter than white."""
    return _excess(_unclipped(linear, camera) @ to_srgb_matrix(camera))


def through(camera: Camera, estimate: Callable[[Floats], Floats], linear: Pixels) -> Floats:
    """Spectra, (H, W, 31), that `camera` sees as `linear`. `estimate` takes sRGB to spectra.

    A camera's metamers are not the eye's, so no matrix gives the true sRGB. The first estimate,
    once corrected, gives a better sRGB picture, from which the second is made.
    """
    photo, wiener = as_srgb(linear, camera), wiener_matrix(camera, levelled=True)
    sees_as_the_eye = torch.allclose(
        camera.response @ to_srgb_matrix(camera), SRGB.response, atol=1e-4
    )

    def corrected(spectra: Floats, block: Floats, share: float = 0) -> Tensor:
        guess = torch.from_numpy(spectra) * overexposure(block, camera)
        guess = guess.lerp(_unclipped(block, camera) @ wiener, share)
        return guess + camera.error(guess, torch.from_numpy(block)) @ wiener

    if not sees_as_the_eye:
        cube = estimate(photo)
        for rows, block in row_blocks(linear):
            photo[rows] = _encoded(SRGB.forward(corrected(cube[rows], block)))
        del cube  # Before the next is made.
    cube = estimate(photo)
    for rows, block in row_blocks(linear):
        spectra = corrected(cube[rows], block, 0 if sees_as_the_eye else _WIENER_SHARE)
        cube[rows] = _positive(spectra, torch.from_numpy(block), camera)
    return cube


def _unclipped(linear: Floats, camera: Camera) -> Tensor:
    """Raise a saturated channel to what grey would give, or highlights would turn magenta."""
    pixels, white = torch.from_numpy(linear), torch.from_numpy(camera.white)
    if linear.max() < 1:
        return pixels
    return torch.where(pixels == 1, (pixels / white).amax(-1, keepdim=True) * white, pixels)


def _excess(linear_srgb: Tensor) -> Tensor:
    return linear_srgb.amax(-1, keepdim=True).clamp(min=1)


def _encoded(linear_srgb: Tensor) -> Floats:
    return encode_srgb(linear_srgb / _excess(linear_srgb)).numpy()


def _positive(spectra: Tensor, linear: Tensor, camera: Camera) -> Floats:
    """Where the linear correction went below zero, cut it off and tint what is left."""
    dips = spectra.amin(-1) < 0
    rest = spectra[dips].view(-1, BANDS).clamp(min=0)
    spectra[dips] = camera.consistent(
        rest + 0.01 * rest.mean(-1, keepdim=True) + 1e-6, linear[dips]
    )
    return spectra.numpy()
