"""A photo and, if they are known, its true spectra."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scene:
    rgb: NDArray[np.float32]  # sRGB (H, W, 3) in [0, 1].
    cube: NDArray[np.float32] | None = None  # Reflectance (H, W, 31), NaN at pixels with no data.
    notes: tuple[str, ...] = ()  # What was assumed or done in reading, for the user to see.


# The photo and the cube of a scene that has both.
Pair = tuple[NDArray[np.float32], NDArray[np.float32]]
