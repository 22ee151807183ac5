"""A large scene at a size that a browser can hold, and regions of it at full size."""

import math
from dataclasses import dataclass, replace

import numpy as np
from skimage.measure import block_reduce

from freqlab.lessons import Array
from m3sr.scene import Scene


@dataclass(frozen=True)
class Preview:
    scene: Scene
    size: tuple[int, int]  # Of the whole photo: rows and columns.
    block: tuple[int, int] = (1, 1)  # The photo's rows and columns in one pixel here.

    @property
    def reduced(self) -> bool:
        return self.block != (1, 1)


def shrink(scene: Scene, pixels: int) -> Preview:
    """Average square blocks, so that at most about `pixels` are left."""
    height, width = scene.rgb.shape[:2]
    factor = math.ceil(math.sqrt(height * width / pixels))
    if factor == 1:
        return Preview(scene, (height, width))
    rows, columns = min(factor, height), min(factor, width)

    def averaged(x: Array) -> Array:
        whole = x[: height - height % rows, : width - width % columns]
        return block_reduce(whole, (rows, columns, 1), np.mean)

    cube = None if scene.cube is None else averaged(scene.cube)
    small = replace(scene, rgb=averaged(scene.rgb), cube=cube)
    return Preview(small, (height, width), (rows, columns))


def compressed(cube: Array, count: int = 16) -> tuple[Array, Array]:
    """Weights, (H, W, count), and shapes, (count, bands), whose product is nearest the cube."""
    sample = cube.reshape(-1, cube.shape[-1])[:: max(1, cube[..., 0].size // 20_000)].astype(float)
    shapes = np.linalg.eigh(sample.T @ sample)[1][:, -count:].astype(np.float32)
    return cube @ shapes, shapes.T


def region_spectrum(cube: Array, x: int, y: int, width: int, height: int) -> tuple[Array, Array]:
    """The mean and standard deviation, (31,), over those pixels of a region that hold data."""
    region = cube[y : y + height, x : x + width]
    known = ~np.isnan(region[..., 0])
    if not known.any():
        return (np.full(cube.shape[-1], np.nan),) * 2
    bands = (region[..., i][known].astype(float) for i in range(cube.shape[-1]))
    mean, spread = np.transpose([(band.mean(), band.std()) for band in bands])
    return mean, spread
