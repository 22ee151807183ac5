"""Masks drawn by hand."""

import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.draw import line

from freqcore import InputError
from freqlab.lessons import Array
from hifi.physics.masks import Mask, make_mask

# A drawing may begin with a picture of earlier strokes: m, its rows and columns, its packed pixels.
# Each stroke is d (draw) or e (erase), a radius, then x and y in thousandths of k-space.
_PICTURE = r"m([1-9]\d{0,2})\.([1-9]\d{0,2})\.([A-Za-z0-9_-]+)~"
STROKES = rf"^({_PICTURE})?([de]\d{{1,2}}(\.\d{{1,3}}\.\d{{1,3}})+)*$"

_UNTOUCHED, _DRAWN, _ERASED = range(3)
_MOST_STROKES = 200  # Bounds the work. The page flattens a drawing long before.
_LONGEST_SIDE, _LONGEST_PICTURE = 512, 6000  # In pixels, and in characters: a link must hold it.


def centre_only(shape: tuple[int, int], share: float = 0.04) -> Mask:
    rows, columns = (
        make_mask("low-pass", (1, side), min(side / 2, 1 / share), centre_fraction=0)
        for side in shape
    )
    return np.outer(rows, columns)


def draw(mask: Mask, strokes: str) -> Mask:
    """A copy of (H, W) with `STROKES` on it."""
    ink = _ink(mask.shape, strokes)
    return np.where(ink == _UNTOUCHED, mask, ink == _DRAWN)


def flatten(shape: tuple[int, ...], strokes: str) -> str:
    """The drawing as one picture. It is exact, unless it has to be coarser to be short enough."""
    ink, side = _ink(shape, strokes), min(max(shape), _LONGEST_SIDE)
    while True:
        rows, columns = (min(each, side) for each in shape)
        pixels = _resampled(ink, (rows, columns))
        packed = urlsafe_b64encode(zlib.compress(pixels.tobytes(), 9)).decode().rstrip("=")
        if len(packed) <= _LONGEST_PICTURE:
            return f"m{rows}.{columns}.{packed}~"
        side //= 2


def _ink(shape: tuple[int, ...], strokes: str) -> Array:
    """What the last stroke over each sample did to it."""
    ink = np.full(shape, _UNTOUCHED, np.uint8)
    if picture := re.match(_PICTURE, strokes):
        ink = _resampled(_unpacked(int(picture[1]), int(picture[2]), picture[3]), shape)
    found = re.findall(r"([de])([\d.]+)", strokes.rpartition("~")[2])
    if len(found) > _MOST_STROKES:
        raise InputError(f"A drawing holds {_MOST_STROKES} strokes at most until it is flattened.")
    for tool, numbers in found:
        radius, *coordinates = map(int, numbers.split("."))
        points = np.reshape(coordinates, (-1, 2))[:, ::-1] * shape // 1000
        corner = (points.min(0) - radius).clip(0)
        area = ink[tuple(map(slice, corner, points.max(0) + radius + 1))]
        untouched = np.ones(area.shape, bool)
        for start, end in pairwise([points[0] - corner, *(points - corner)]):
            untouched[line(*start, *end)] = False
        area[distance_transform_edt(untouched) <= radius] = _DRAWN if tool == "d" else _ERASED
    return ink


def _unpacked(rows: int, columns: int, packed: str) -> Array:
    try:
        pixels = zlib.decompressobj().decompress(urlsafe_b64decode(packed + "=="), rows * columns)
        return np.frombuffer(pixels, np.uint8).reshape(rows, columns)
    except (ValueError, zlib.error):
        raise InputError("The drawing is damaged. Clear it to go on.") from None


def _resampled(pixels: Array, shape: tuple[int, ...]) -> Array:
    sides = zip(pixels.shape, shape, strict=True)
    return pixels[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for old, new in sides))]
