"""Full-size cubes out, for the page and for the HTTP API."""

from dataclasses import replace
from pathlib import Path

from freqlab.jobs import SpectralJob
from freqlab.server.sheet import Sheet
from freqlab.tabs import exports, served
from freqlab.tabs.exports import Export
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import MOST_PIXELS
from freqlab.tabs.spectral.settings import EXAMPLES, ExportSettings
from m3sr.calibration import PAPER_WHITE
from m3sr.files import OUTPUT_SUFFIXES
from m3sr.network.quantiles import LEVEL


def export(settings: ExportSettings) -> Sheet:
    method = settings.spectral_method
    job = SpectralJob(
        settings.reading,
        SPECTRAL[method],
        max_pixels=MOST_PIXELS,
        capture=settings.capture,
        radiance=settings.quantity == "radiance",
        interval=LEVEL if settings.error_bars else None,
    )
    source = served.source(settings.scene, EXAMPLES)
    return exports.for_the_page(job, method, source, settings.spectral_format, OUTPUT_SUFFIXES)


def spectral(
    file: str,
    method: str = SPECTRAL.default,
    format: str = "npy",
    wavelengths: str | None = None,
    white: float | None = None,
    variable: str | None = None,
    axes: str | None = None,
    camera: str | None = None,
    camera_file: str | None = None,
    light: str | None = None,
    light_file: str | None = None,
    linear: bool = False,
    patch: str | None = None,
    patch_reflectance: float = PAPER_WHITE,
    chart: str | None = None,
    radiance: bool = False,
    interval: float | None = None,
) -> Export:
    """Estimate 31 bands from a photo, or from a true cube's rendering, with scores."""
    unsaid = {"wavelengths": wavelengths, "white": white, "cube_variable": variable}
    seen = {"linear": linear, "patch": patch, "grey": patch_reflectance, "chart": chart}
    settings = ExportSettings.read(unsaid | {"cube_axes": axes} | seen)
    capture = replace(
        settings.capture,
        camera=Path(camera_file) if camera_file else camera or None,
        light=Path(light_file) if light_file else str(light or "") or None,
    )
    job = SpectralJob(
        settings.reading,
        SPECTRAL[method],
        max_pixels=MOST_PIXELS,
        capture=capture,
        radiance=radiance,
        interval=interval or None,
    )
    return exports.export(job, file, format, OUTPUT_SUFFIXES)
