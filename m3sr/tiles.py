"""Large photos through the published network, which would otherwise need 3 kB for each pixel."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from freqcore.pacing import paced
from m3sr.adaptation import Floats
from m3sr.physics.colorimetry import BANDS

SIDE, OVERLAP = 512, 48


def in_tiles(estimate: Callable[[Floats], Floats], rgb: Floats) -> Floats:
    """Each tile has a context of its own, so where they overlap one fades into the next."""
    height, width, _ = rgb.shape
    if height * width <= SIDE**2:
        return estimate(rgb)
    cube = np.zeros((height, width, BANDS), np.float32)
    for (rows, down), (columns, across) in paced([*product(_spans(height), _spans(width))], "Tile"):
        tile = estimate(np.ascontiguousarray(rgb[rows, columns]))
        cube[rows, columns] += tile * np.outer(down, across)[..., None]
    return cube


def _spans(length: int) -> list[tuple[slice, Floats]]:
    """Along one side: each tile's place and weights. At every pixel the weights sum to one."""
    count = max(1, math.ceil((length - OVERLAP) / (SIDE - OVERLAP)))
    starts = [(length - OVERLAP) * index // count for index in range(count + 1)]
    ramp, spans = (np.arange(OVERLAP, dtype=np.float32) + 0.5) / OVERLAP, []
    for index in range(count):
        weights = np.ones(starts[index + 1] + OVERLAP - starts[index], np.float32)
        if index > 0:
            weights[:OVERLAP] = ramp
        if index < count - 1:
            weights[-OVERLAP:] = ramp[::-1]
        spans.append((slice(starts[index], starts[index + 1] + OVERLAP), weights))
    return spans
