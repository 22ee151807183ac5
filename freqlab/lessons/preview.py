"""A large scene at a size that a browser can hold."""

import math

import numpy as np
from skimage.measure import block_reduce

from freqlab.lessons import Array
from m3sr.scene import Scene


def shrink(scene: Scene, pixels: int) -> Scene:
    """Average square blocks, so that at most about `pixels` are left."""
    height, width = scene.rgb.shape[:2]
    factor = math.ceil(math.sqrt(height * width / pixels))
    if factor == 1:
        return scene
    rows, columns = min(factor, height), min(factor, width)

    def averaged(x: Array) -> Array:
        whole = x[: height - height % rows, : width - width % columns]
        return block_reduce(whole, (rows, columns, 1), np.mean)

    rgb, cube = averaged(scene.rgb), None if scene.cube is None else averaged(scene.cube)
    note = (
        f"This is a preview: {height} × {width} pixels are averaged to "
        f"{rgb.shape[0]} × {rgb.shape[1]}. Exports are not reduced."
    )
    return Scene(rgb, cube, (*scene.notes, note))
