"""Photos, as upright sRGB."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.limits import reading
from freqcore.files.pictures import Picture, read_picture
from freqcore.pacing import paced
from m3sr.files.colour_spaces import in_srgb
from m3sr.files.raw import RAW_SUFFIXES
from m3sr.inputs import linear_rgb, unit_rgb

MIN_SIDE = 2

_BLOCK_PIXELS = 2**20  # Converted at a time, so that no temporary is the size of the photo.


def read_photo(path: str | Path) -> NDArray[np.float32]:
    """Read a picture as sRGB (H, W, 3) in [0, 1]. What is transparent is laid on white."""
    path = Path(path)
    with reading(path):
        if path.suffix.lower() in RAW_SUFFIXES:
            raise InputError("it is a RAW file. `read_scene` gives its values and its camera.")
        return as_srgb(read_picture(path))


def as_srgb(picture: Picture) -> NDArray[np.float32]:
    """The first page, converted from the colours that it declares, which are sRGB by default."""
    check_side(picture.pages[0].shape)
    page = picture.pages[0]
    photo, count = np.empty((*page.shape[:2], 3), np.float32), -(-_BLOCK_PIXELS // page.shape[1])
    for top in paced(range(0, len(page), count), "Strip"):
        pixels = in_srgb(page[rows := slice(top, top + count)], picture.labels)
        if pixels.shape[2] == 4:
            rgb = (1 - unit_rgb(pixels[..., :3])) * (1 - _as_three(pixels[..., 3:]))
        else:
            rgb = _as_three(pixels)
        if picture.alpha is not None:
            alpha = _as_three(picture.alpha[0, rows])
            rgb = rgb * alpha + (1 - alpha)
        photo[rows] = rgb
    return photo


def as_linear(picture: Picture) -> NDArray[np.float32]:
    """The first page's values as they are stored, whatever colours it declares."""
    check_side(picture.pages[0].shape)
    if picture.pages.shape[-1] != 3:
        raise InputError("a linear picture must have red, green and blue channels.")
    return linear_rgb(picture.pages[0])


def check_side(shape: tuple[int, ...]) -> None:
    if min(shape[:2]) < MIN_SIDE:
        raise InputError(
            f"it is only {shape[0]}×{shape[1]} pixels; each side must be {MIN_SIDE} or more."
        )


def _as_three(pixels: NDArray[Any]) -> NDArray[np.float32]:
    return unit_rgb(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
