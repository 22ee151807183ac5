"""Photos, as upright sRGB."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.limits import reading
from freqcore.files.pictures import Picture, read_picture
from m3sr.files.colour_spaces import in_srgb
from m3sr.inputs import unit_rgb

MIN_SIDE = 2


def read_photo(path: str | Path) -> NDArray[np.float32]:
    """Read a picture as sRGB (H, W, 3) in [0, 1]. What is transparent is laid on white."""
    path = Path(path)
    with reading(path):
        return as_srgb(read_picture(path))


def as_srgb(picture: Picture) -> NDArray[np.float32]:
    """The first page, converted from the colours that it declares, which are sRGB by default."""
    check_side(picture.pages[0].shape)
    pixels = in_srgb(picture.pages[0], picture.labels)
    if pixels.shape[2] == 4:
        rgb = (1 - unit_rgb(pixels[..., :3])) * (1 - _as_three(pixels[..., 3:]))
    else:
        rgb = _as_three(pixels)
    if picture.alpha is None:
        return rgb
    alpha = _as_three(picture.alpha[0])
    return rgb * alpha + (1 - alpha)


def check_side(shape: tuple[int, ...]) -> None:
    if min(shape[:2]) < MIN_SIDE:
        raise InputError(
            f"it is only {shape[0]}×{shape[1]} pixels; each side must be {MIN_SIDE} or more."
        )


def _as_three(pixels: NDArray[Any]) -> NDArray[np.float32]:
    return unit_rgb(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
