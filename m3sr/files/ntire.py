"""NTIRE's photos: a camera's linear response, scaled to one mean brightness and saved as JPEG."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from skimage.measure import block_reduce

from m3sr.calibration import fitted
from m3sr.physics.camera import SRGB, Camera, response_to
from m3sr.scene import Pair

NOTE = "By its name this is one of NTIRE's JPEGs, so it was read as linear."

_BLOCK, _ROUNDS = 16, 8  # A block's mean is free of JPEG's and the sensor's noise.


def is_ntire(photo: Path) -> bool:
    """Nothing inside the file says that it is linear, so its name must."""
    return photo.name.upper().startswith("ARAD_") and photo.suffix.lower() in (".jpg", ".jpeg")


def camera_behind(pairs: Iterable[Pair]) -> Camera:
    """The camera that took these photos of these cubes, at the typical one of their exposures."""
    scenes = []
    for rgb, cube in pairs:
        rgb = np.where(rgb < 0.98, rgb, np.nan)  # A clipped pixel is no measurement.
        side = min(_BLOCK, *rgb.shape[:2])
        both = block_reduce(np.dstack([rgb, cube]), (side, side, 1), np.mean, np.nan)
        if (known := ~np.isnan(both).any(-1)).any():
            scenes.append((both[known][:, :3], both[known][:, 3:]))
    camera = SRGB
    for _ in range(_ROUNDS if scenes else 0):
        gains = np.array([rgb.sum() / response_to(cube, camera).sum() for rgb, cube in scenes])
        gains /= np.exp(np.log(gains).mean())
        levelled = [rgb / gain for (rgb, _), gain in zip(scenes, gains, strict=True)]
        camera = fitted(SRGB, np.vstack([cube for _, cube in scenes]), np.vstack(levelled))
    return camera
