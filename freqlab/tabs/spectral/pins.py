"""Exact spectra under the pins and the pointer. tab.js draws near ones until these arrive."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import m3sr
from freqlab.jobs import provenance
from freqlab.lessons import Array
from freqlab.lessons.preview import Box, region_spectrum
from freqlab.server.sheet import Chart, Sheet, line
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import (
    estimate_of,
    full_size,
    preview_of,
    run_method,
)
from freqlab.tabs.spectral.settings import PinSettings
from m3sr.network.quantiles import LEVEL
from m3sr.scene import Scene
from m3sr.uncertainty import bounds_by_rows


def pointed(settings: PinSettings) -> Sheet:
    """Of the preview."""
    preview = preview_of(settings)
    boxes = [preview.under(*pin) for pin in settings.places]
    return _spectra(preview.scene, lambda name: estimate_of(settings, name)[0], boxes)


def pinned(settings: PinSettings) -> Sheet:
    """From the cubes that an export would hold."""
    if not preview_of(settings).reduced:
        return pointed(settings)
    scene = full_size(settings)
    return _spectra(scene, lambda x: run_method(scene.rgb, x, scene.camera)[0], settings.places)


def _spectra(scene: Scene, cube_of: Callable[[str], Array], boxes: Sequence[Box]) -> Sheet:
    """A series for each box: first the default method's, then any baseline's and the truth's."""
    series = []

    def add(label: str, cube: Array, record: dict[str, Any]) -> None:
        for number, box in enumerate(boxes, 1):
            mean, spread = region_spectrum(cube, *box)
            place = dict(zip(("x", "y", "width", "height"), box, strict=True))
            style: dict[str, Any] = {"spread": spread.tolist(), "record": place | record}
            if record["method"] == SPECTRAL.default:
                style |= mean_bounds(scene, cube, *box)
            series.append(line(f"{number}: {label}", m3sr.WAVELENGTHS, mean, **style))

    for name in [SPECTRAL.default] + [SPECTRAL.baseline] * (scene.cube is not None):
        add(SPECTRAL.labels[name], cube_of(name), provenance(SPECTRAL[name]))
    if scene.cube is not None:
        add("truth", scene.cube, {"method": "truth"})
    return Sheet(charts={"spectrum": Chart("Pins", "Wavelength (nm)", "Reflectance", series)})


def mean_bounds(scene: Scene, cube: Array, x: int, y: int, w: int, h: int) -> dict[str, Any]:
    """The interval's edges, averaged over a box, a few rows at a time."""
    rgb, cube = scene.rgb[y : y + h, x : x + w], cube[y : y + h, x : x + w]
    if not cube.size:
        return {}
    blocks = bounds_by_rows(rgb, cube, LEVEL, scene.camera)
    sums = sum(np.sum(edges, (1, 2), dtype=float) for _, *edges in blocks)
    low, high = np.divide(sums, cube[..., 0].size).tolist()
    return {"low": low, "high": high}


ALL = (pointed, pinned)
