"""A large scene at a size that a browser can hold, and regions of it at full size."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from freqlab.lessons import Array
from m3sr.scene import Scene


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Preview:
    scene: Scene
    size: tuple[int, int]  # Of the whole photo: rows and columns.
    block: tuple[int, int] = (1, 1)  # The photo's rows and columns in one pixel here.

    @property
    def reduced(self) -> bool:
        return self.block != (1, 1)

    def under(self, x: int, y: int, width: int, height: int) -> Box:
        """The pixels here that a box in the whole photo touches."""
        (down, across), (rows, columns) = self.block, self.scene.rgb.shape[:2]
        left, top = min(x // across, columns - 1), min(y // down, rows - 1)
        right, bottom = -(-(x + width) // across), -(-(y + height) // down)
        return Box(left, top, max(1, right - left), max(1, bottom - top))


def shrink(scene: Scene, pixels: int) -> Preview:
    """Average square blocks, so that at most about `pixels` are left."""
    height, width = scene.rgb.shape[:2]
    factor = math.ceil(math.sqrt(height * width / pixels))
    if factor == 1:
        return Preview(scene, (height, width))
    rows, columns = min(factor, height), min(factor, width)

    def averaged(x: Array) -> Array:
        whole = x[: height - height % rows, : width - width % columns]
        lines = whole.reshape(-1, rows, *whole.shape[1:]).mean(1)  # Neither step copies it whole.
        return lines.reshape(len(lines), -1, columns, x.shape[2]).mean(2)

    cube = None if scene.cube is None else averaged(scene.cube)
    small = replace(scene, rgb=averaged(scene.rgb), cube=cube)
    return Preview(small, (height, width), (rows, columns))


def region_spectrum(cube: Array, x: int, y: int, width: int, height: int) -> tuple[Array, Array]:
    """The mean and standard deviation, (31,), over those pixels of a region that hold data."""
    region = cube[y : y + height, x : x + width]
    known = ~np.isnan(region[..., 0])
    if not known.any():
        return (np.full(cube.shape[-1], np.nan),) * 2
    bands = (region[..., i][known].astype(float) for i in range(cube.shape[-1]))
    mean, spread = np.transpose([(band.mean(), band.std()) for band in bands])
    return mean, spread
