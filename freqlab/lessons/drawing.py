"""Masks drawn by hand."""

import re
from itertools import pairwise

import numpy as np
from scipy.ndimage import distance_transform_edt
from skimage.draw import line

from freqcore import InputError
from hifi.physics.masks import Mask, make_mask

# Each stroke is d (draw) or e (erase), a radius, then x and y in thousandths of k-space.
STROKES = r"^([de]\d{1,2}(\.\d{1,3}\.\d{1,3})+)*$"


def centre_only(shape: tuple[int, int], share: float = 0.04) -> Mask:
    rows, columns = (
        make_mask("low-pass", (1, side), min(side / 2, 1 / share), centre_fraction=0)
        for side in shape
    )
    return np.outer(rows, columns)


def draw(mask: Mask, strokes: str) -> Mask:
    """A copy of (H, W) with `STROKES` on it."""
    mask, found = mask.copy(), re.findall(r"([de])([\d.]+)", strokes)
    if len(found) > 200:
        raise InputError("There are more than 200 strokes. Clear the drawing to go on.")
    for tool, numbers in found:
        radius, *coordinates = map(int, numbers.split("."))
        points = np.reshape(coordinates, (-1, 2))[:, ::-1] * mask.shape // 1000
        corner = (points.min(0) - radius).clip(0)
        area = mask[tuple(map(slice, corner, points.max(0) + radius + 1))]
        untouched = np.ones(area.shape, bool)
        for start, end in pairwise([points[0] - corner, *(points - corner)]):
            untouched[line(*start, *end)] = False
        area[distance_transform_edt(untouched) <= radius] = tool == "d"
    return mask
