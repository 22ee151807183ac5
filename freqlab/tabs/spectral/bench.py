"""The Spectral tab's methods side by side."""

from typing import Any

import numpy as np

import m3sr
from freqcore import NotApplicable
from freqlab.bench.comparisons import Entry, of_cubes
from freqlab.lessons import Array
from freqlab.lessons.frequencies import rms
from freqlab.lessons.preview import region_spectrum
from freqlab.server.cache import remembered
from freqlab.server.sheet import Chart, Panel, Sheet, line
from freqlab.tables import Row
from freqlab.tabs import bench, served
from freqlab.tabs.panels import heat_scale
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.analysis import last_pin
from freqlab.tabs.spectral.current import estimate_of, of_what, scene_of
from freqlab.tabs.spectral.settings import EXAMPLES, FigureSettings, SceneSettings, SideSettings
from freqlab.tabs.spectral.views import error_by_band, reflectance_scale
from m3sr.metrics import all_scores


def side_by_side(settings: SideSettings) -> Sheet:
    entries, truth = _entries(settings), scene_of(settings).cube
    cubes = {name: entry.values for name, entry in entries.items() if entry.values is not None}
    index, (place, box) = np.abs(m3sr.WAVELENGTHS - settings.band).argmin(), last_pin(settings)
    scale, nm = reflectance_scale(settings), m3sr.WAVELENGTHS[index]
    images = [
        Panel(
            f"{x.label}, {nm} nm", cubes[name][..., index] if name in cubes else None, scale, x.note
        )
        for name, x in entries.items()
    ]
    spectra = [_curve(name, region_spectrum(cube, *box)[0]) for name, cube in cubes.items()]
    maps, by_band, rows = [], [], []
    if truth is not None and cubes:
        true = region_spectrum(truth, *box)[0]
        spectra.append(line("Truth", m3sr.WAVELENGTHS, true, dashed=True))
        errors = {name: rms(cube.clip(0, 1) - truth) for name, cube in cubes.items()}
        heat = heat_scale("RMSE", *errors.values())
        for name, entry in entries.items():
            caption = "Over all bands" if name in cubes else "No result"
            maps.append(Panel(f"{entry.label}: error", errors.get(name), heat, caption))
        for name, cube in cubes.items():
            by_band.append(_curve(name, error_by_band(cube.clip(0, 1) - truth)))
            row = {"method": entries[name].label + of_what(settings)} | _scores(settings, name)
            rows.append(row | bench.time_of(entries[name].seconds))
    charts = {
        "side_spectra": _chart(f"Spectra at {place}", "Reflectance", spectra),
        "side_error": _chart("Error in each band", "RMSE", by_band),
    }
    data = {"table": bench.table(rows), "columns": len(entries)}
    return Sheet({"spectral_side": bench.in_slots(images, maps)}, charts, data=data)


def _curve(name: str, values: Array) -> dict[str, Any]:
    label, record = bench.label_of(SPECTRAL, name), bench.record_of(SPECTRAL, name)
    return line(label, m3sr.WAVELENGTHS, values, record=record)


def _chart(title: str, y_label: str, series: list[dict[str, Any]]) -> Chart | None:
    return Chart(title, "Wavelength (nm)", y_label, series) if series else None


def figure(settings: FigureSettings) -> Sheet:
    entries, scene, of = _entries(settings), scene_of(settings), of_what(settings)
    name = served.name_of(settings.scene, EXAMPLES) + ", a reduced preview" * bool(of)
    comparison = of_cubes(name, scene, [*entries.values()], settings.band)
    rows = [
        bench.record_of(SPECTRAL, name) | {"preview": bool(of)} | _scores(settings, name)
        for name, entry in entries.items()
        if entry.values is not None and scene.cube is not None
    ]
    box, source = (
        bench.zoomed_to(settings.spectral_side_view),
        served.source(settings.scene, EXAMPLES),
    )
    return bench.exported(comparison, box, rows, source, settings.spectral_figure)


def _entries(settings: SideSettings) -> dict[str, Entry]:
    entries = {}
    for name in bench.chosen(settings, "spectral"):
        label = bench.label_of(SPECTRAL, name)
        try:
            cube, seconds = estimate_of(settings, name)
            entries[name] = Entry(label, cube, bench.note_on(SPECTRAL, name), seconds)
        except NotApplicable as reason:
            entries[name] = Entry(label, None, str(reason))
    return entries


def _scores(settings: SceneSettings, name: str) -> Row:
    return _scored(SceneSettings.part_of(settings), name)


@remembered
def _scored(settings: SceneSettings, name: str) -> Row:
    return all_scores(estimate_of(settings, name)[0], np.asarray(scene_of(settings).cube))
