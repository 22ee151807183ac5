"""The current photo and its estimated spectra, as every tab gets them."""

import time
from pathlib import Path

import m3sr
from freqlab.lessons import Array
from freqlab.lessons.preview import shrink
from freqlab.server.cache import remembered
from freqlab.server.workers import decoding, in_turn
from freqlab.tabs import served
from freqlab.tabs.spectral.settings import EXAMPLES, SceneSettings
from m3sr.files import CubeOptions, read_scene
from m3sr.scene import Scene

_PREVIEW_PIXELS = 400_000  # The browser holds every band, so that no view of them needs the server.


def scene_of(settings: SceneSettings) -> Scene:
    return _preview(served.source(settings.scene, EXAMPLES), settings.reading)


def estimate_of(settings: SceneSettings, method: str = served.M3SR) -> tuple[Array, float]:
    """The cube, (H, W, 31), and the seconds that it took."""
    return _estimate(served.source(settings.scene, EXAMPLES), settings.reading, method)


def run_method(rgb: Array, method: str) -> tuple[Array, float]:
    def timed() -> tuple[Array, float]:
        started, own = time.perf_counter(), served.checkpoints.get(method)
        cube = m3sr.reconstruct(rgb, method=method, checkpoint=own, device=served.device())
        return cube, time.perf_counter() - started

    return in_turn(timed)


@remembered(megabytes=150)
def _preview(path: Path, options: CubeOptions) -> Scene:
    with decoding:
        return shrink(read_scene(path, options), _PREVIEW_PIXELS)


@remembered(megabytes=250)
def _estimate(path: Path, options: CubeOptions, method: str) -> tuple[Array, float]:
    return run_method(_preview(path, options).rgb, method)
