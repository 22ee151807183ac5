"""A photo and, if they are known, its camera and its true spectra."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from m3sr.adaptation import as_srgb
from m3sr.physics.camera import Camera


@dataclass(frozen=True)
class Sensor:
    """What a RAW file says of its colours."""

    neutral: NDArray[np.floating]  # The colour of grey, as shot, (3,).
    from_srgb: NDArray[np.floating] | None  # (3, 3), from linear sRGB to white-balanced RGB.


@dataclass(frozen=True)
class Scene:
    rgb: NDArray[np.float32]  # (H, W, 3) in [0, 1]: sRGB or, with a camera, its linear response.
    cube: NDArray[np.float32] | None = None  # Reflectance (H, W, 31), NaN at pixels with no data.
    notes: tuple[str, ...] = ()  # What was assumed or done in reading, for the user to see.
    camera: Camera | None = None
    sensor: Sensor | None = None

    @property
    def srgb(self) -> NDArray[np.float32]:
        """The photo for a screen, as it would look in daylight."""
        return as_srgb(self.rgb, self.camera) if self.camera else self.rgb


# The photo and the cube of a scene that has both.
Pair = tuple[NDArray[np.float32], NDArray[np.float32]]
