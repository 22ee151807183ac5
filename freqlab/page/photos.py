"""The current photo and its estimated spectra, as every tab gets them."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from skimage.measure import block_reduce

import m3sr
from freqlab.cli import numbers
from freqlab.page import served
from freqlab.page.cache import remembered
from freqlab.page.examples import SCENES, source_path
from freqlab.page.sheet import Settings
from freqlab.page.workers import decoding, in_turn
from m3sr.files import CubeOptions, read_scene
from m3sr.scene import Scene

METHOD_LABELS = {"m3sr": "M3SR", "per-pixel": "Per-pixel baseline"}

PREVIEW_PIXELS = 400_000  # The browser holds every band, so that no view of them needs the server.


class SceneSettings(Settings):
    scene: str = "coffee"
    wavelengths: str = Field(default="", pattern=r"^[ ,]*(\d+(\.\d+)?([ ,]+|$))*$")
    white: float | None = None
    band_axis: int | None = None
    cube_variable: str | None = None

    @property
    def reading(self) -> CubeOptions:
        return CubeOptions(
            numbers(self.wavelengths) or None, self.white, self.band_axis, self.cube_variable
        )


@dataclass(frozen=True)
class Estimate:
    cube: NDArray[np.float32]
    seconds: float


def scene_of(settings: SceneSettings) -> Scene:
    return _preview(source_path(settings.scene, SCENES), settings.reading)


def estimate_of(settings: SceneSettings, method: str = "m3sr") -> Estimate:
    return _estimate(source_path(settings.scene, SCENES), settings.reading, method)


@remembered(megabytes=150)
def _preview(path: Path, options: CubeOptions) -> Scene:
    with decoding:
        return _shrunk(read_scene(path, options))


def _shrunk(scene: Scene) -> Scene:
    height, width = scene.rgb.shape[:2]
    factor = math.ceil(math.sqrt(height * width / PREVIEW_PIXELS))
    if factor == 1:
        return scene
    block = (min(factor, height), min(factor, width), 1)

    def shrink(x: NDArray[np.float32]) -> NDArray[np.float32]:
        return block_reduce(
            x[: height - height % block[0], : width - width % block[1]], block, np.mean
        )

    cube = None if scene.cube is None else shrink(scene.cube)
    rgb = shrink(scene.rgb)
    note = (
        f"This is a preview: {height} × {width} pixels are averaged to "
        f"{rgb.shape[0]} × {rgb.shape[1]}. Exports are not reduced."
    )
    return Scene(rgb, cube, (*scene.notes, note))


@remembered(megabytes=250)
def _estimate(path: Path, options: CubeOptions, method: str) -> Estimate:
    rgb = _preview(path, options).rgb

    def timed() -> Estimate:
        started = time.perf_counter()
        cube = m3sr.reconstruct(
            rgb, method=method, checkpoint=served.checkpoints.get(method), device=served.device()
        )
        return Estimate(cube, time.perf_counter() - started)

    return in_turn(timed)
