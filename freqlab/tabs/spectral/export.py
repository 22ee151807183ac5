"""Full-size cubes out, for the page and for the HTTP API."""

from freqlab.jobs import Report, SpectralJob
from freqlab.server.sheet import Sheet
from freqlab.tabs import exports, served
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.current import MOST_PIXELS
from freqlab.tabs.spectral.settings import EXAMPLES, ExportSettings
from m3sr.files import OUTPUT_SUFFIXES


def export(settings: ExportSettings) -> Sheet:
    method = settings.spectral_method
    job = SpectralJob(settings.reading, SPECTRAL[method], max_pixels=MOST_PIXELS)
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
) -> tuple[list[str], Report]:
    """Estimate 31 bands from a photo, or from a true cube's rendering, with scores."""
    unsaid = {"wavelengths": wavelengths, "white": white, "cube_variable": variable}
    reading = ExportSettings.read(unsaid | {"cube_axes": axes}).reading
    job = SpectralJob(reading, SPECTRAL[method], max_pixels=MOST_PIXELS)
    return exports.export(job, file, format, OUTPUT_SUFFIXES)[1:]
