"""Render the example scenes from measured reflectances. Run `python assets/make_scenes.py`."""

from pathlib import Path
from typing import Any

import colour
import numpy as np
from colour.quality.cfi2017 import load_TCS_CIE2017
from numpy.typing import NDArray

from m3sr import WAVELENGTHS

Array = NDArray[Any]

HEIGHT, WIDTH = 256, 384


def chart() -> Array:
    """The 24 ColorChecker patches on a dark card, evenly lit."""
    patches = [sd[WAVELENGTHS] for sd in colour.SDS_COLOURCHECKERS["BabelColor Average"].values()]
    cube = np.full((HEIGHT, WIDTH, len(WAVELENGTHS)), 0.02)
    for index, spectrum in enumerate(patches):
        top, left = 8 + 62 * (index // 6), 10 + 62 * (index % 6)
        cube[top : top + 54, left : left + 54] = spectrum
    return cube


def marbles() -> Array:
    """Glossy balls painted with every fourth of CIE 224:2017's 99 colour evaluation samples."""
    samples = load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))[WAVELENGTHS].T[2::4]
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    light = np.array([-0.45, -0.45, 0.77])
    halfway = (light + np.array([0, 0, 1])) / np.linalg.norm(light + np.array([0, 0, 1]))
    cube = np.full((HEIGHT, WIDTH, len(WAVELENGTHS)), 0.08)
    for index, spectrum in enumerate(samples[:24]):
        down, across = (y - 35 - 62 * (index // 6)) / 27, (x - 37 - 62 * (index % 6)) / 27
        radius = np.hypot(down, across)
        normal = np.stack([down, across, np.sqrt((1 - radius**2).clip(0))], axis=-1)
        matte = 0.2 + 0.8 * (normal @ light).clip(0)
        gloss = 0.2 * (normal @ halfway).clip(0, 1) ** 80
        cover = (27 * (1 - radius) + 0.5).clip(0, 1)[..., None]
        cube += cover * (matte[..., None] * spectrum + gloss[..., None] - cube)
    return cube


if __name__ == "__main__":
    for scene in (chart, marbles):
        cube = (scene().clip(0, 1) * 1024).round() / 1024  # Ten bits compress well.
        path = Path(__file__).parent / "scenes" / f"{scene.__name__}.npz"
        np.savez_compressed(path, cube=cube.astype(np.float16), wavelengths=WAVELENGTHS)
