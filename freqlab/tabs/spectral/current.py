"""The current photo and its estimated spectra, as every tab gets them."""

from pathlib import Path

import m3sr
from freqcore import InputError
from freqcore.pacing import need
from freqlab import costs
from freqlab.bench import saved
from freqlab.lessons import Array
from freqlab.lessons.preview import Preview, shrink
from freqlab.server.cache import remembered
from freqlab.tabs import bench, served
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.settings import EXAMPLES, SceneSettings
from freqlab.tabs.timed import timed_in_turn
from m3sr.files import Capture, CubeOptions, read_scene
from m3sr.physics.camera import Camera
from m3sr.scene import Scene

_PREVIEW_PIXELS = 400_000  # The browser holds every band, so that no view of them needs the server.
MOST_PIXELS = 16e6  # Of a full-size cube, which then takes 2 GB.
_VIEW_BYTES = (300, 1000)  # For each pixel: a view's temporaries, without a true cube and with one.


def preview_of(settings: SceneSettings) -> Preview:
    """This also claims the memory that any view of it needs."""
    preview = _preview(*_source(settings))
    need(preview.scene.rgb.size // 3 * _VIEW_BYTES[preview.scene.cube is not None])
    return preview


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
    return read_scene(*_source(settings))


def estimate_of(settings: SceneSettings, method: str = SPECTRAL.default) -> tuple[Array, float]:
    """The cube, (H, W, 31), and the seconds that it took: 0 for an upload or a saved result."""
    size = preview_of(settings).size
    if bench.is_made_elsewhere(SPECTRAL, method):
        source = served.source(settings.scene, EXAMPLES)
        return _saved(
            bench.result_file(SPECTRAL, method, settings.scene, source, "spectral"), size
        ), 0
    return _estimate(*_source(settings), method)


def run_method(rgb: Array, method: str, camera: Camera | None = None) -> tuple[Array, float]:
    chosen, device = SPECTRAL[method], served.device()
    return timed_in_turn(
        lambda: m3sr.reconstruct(rgb, camera=camera, method=chosen, device=device),
        costs.of_photo(chosen, rgb.size // 3, bool(camera)),
    )


def _source(settings: SceneSettings) -> tuple[Path, CubeOptions, Capture]:
    return served.source(settings.scene, EXAMPLES), settings.reading, settings.capture


@remembered
def _preview(path: Path, options: CubeOptions, capture: Capture) -> Preview:
    return shrink(read_scene(path, options, capture), _PREVIEW_PIXELS)


@remembered
def _estimate(
    path: Path, options: CubeOptions, capture: Capture, method: str
) -> tuple[Array, float]:
    scene = _preview(path, options, capture).scene
    return run_method(scene.rgb, method, scene.camera)


@remembered
def _saved(path: Path, size: tuple[int, int]) -> Array:
    return shrink(Scene(saved.read_cube(path, size)), _PREVIEW_PIXELS).scene.rgb
