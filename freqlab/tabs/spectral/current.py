"""The current photo and its estimated spectra, as every tab gets them."""

import time
from pathlib import Path

import m3sr
from freqcore import InputError
from freqlab.lessons import Array
from freqlab.lessons.preview import Preview, shrink
from freqlab.server.cache import remembered
from freqlab.server.workers import decoding, in_turn
from freqlab.tabs import served
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.settings import EXAMPLES, SceneSettings
from m3sr.files import Capture, CubeOptions, read_scene
from m3sr.physics.camera import Camera
from m3sr.scene import Scene

_PREVIEW_PIXELS = 400_000  # The browser holds every band, so that no view of them needs the server.
MOST_PIXELS = 16e6  # Of a full-size cube, which then takes 2 GB.


def preview_of(settings: SceneSettings) -> Preview:
    return _preview(*_source(settings))


def scene_of(settings: SceneSettings) -> Scene:
    return preview_of(settings).scene


def of_what(settings: SceneSettings) -> str:
    """To follow a score, since a preview's is not the export's."""
    return " of the preview" if preview_of(settings).reduced else ""


def full_size(settings: SceneSettings) -> Scene:
    """The scene as it was read, which is too large to keep."""
    height, width = preview_of(settings).size
    if height * width > MOST_PIXELS:
        raise InputError(
            f"This server gives full-size spectra up to {MOST_PIXELS / 1e6:g} megapixels. "
            "For a larger photo, run `freqlab spectral` on your own machine."
        )
    with decoding:
        return read_scene(*_source(settings))


def estimate_of(settings: SceneSettings, method: str = SPECTRAL.default) -> tuple[Array, float]:
    """The cube, (H, W, 31), and the seconds that it took."""
    return _estimate(*_source(settings), method)


def bounds_of(settings: SceneSettings) -> tuple[Array, Array]:
    """The 90% interval round the default method's cube."""
    return _bounds(*_source(settings))


def interval_round(cube: Array, scene: Scene) -> tuple[Array, Array]:
    return in_turn(lambda: m3sr.interval(scene.rgb, camera=scene.camera, estimate=cube))


def run_method(rgb: Array, method: str, camera: Camera | None = None) -> tuple[Array, float]:
    def timed() -> tuple[Array, float]:
        started = time.perf_counter()
        cube = m3sr.reconstruct(rgb, camera=camera, method=SPECTRAL[method], device=served.device())
        return cube, time.perf_counter() - started

    return in_turn(timed)


def _source(settings: SceneSettings) -> tuple[Path, CubeOptions, Capture]:
    return served.source(settings.scene, EXAMPLES), settings.reading, settings.capture


@remembered(megabytes=150)
def _preview(path: Path, options: CubeOptions, capture: Capture) -> Preview:
    with decoding:
        return shrink(read_scene(path, options, capture), _PREVIEW_PIXELS)


@remembered(megabytes=250)
def _estimate(
    path: Path, options: CubeOptions, capture: Capture, method: str
) -> tuple[Array, float]:
    scene = _preview(path, options, capture).scene
    return run_method(scene.rgb, method, scene.camera)


@remembered(megabytes=150)
def _bounds(path: Path, options: CubeOptions, capture: Capture) -> tuple[Array, Array]:
    cube, _ = _estimate(path, options, capture, SPECTRAL.default)
    return interval_round(cube, _preview(path, options, capture).scene)
