"""Whole MR files out, for the page and for the HTTP API."""

from freqlab.jobs import MriJob, Report
from freqlab.server.sheet import Sheet
from freqlab.tabs import exports, served
from freqlab.tabs.mri.current import sampling_of, volume_of
from freqlab.tabs.mri.settings import EXAMPLES, ExportSettings
from hifi.acquisition import Sampling
from hifi.files import OUTPUT_SUFFIXES


def export(settings: ExportSettings) -> Sheet:
    last = len(volume_of(settings)) - 1
    only = min(settings.slice, last) if settings.mri_extent == "slice" else None
    job = MriJob(sampling_of(settings), settings.reading, settings.mri_method, slice=only)
    source = served.source(settings.acquisition, EXAMPLES)
    return exports.for_the_page(job, source, settings.mri_format, OUTPUT_SUFFIXES)


def mri(
    file: str,
    mask: str = "equispaced",
    acceleration: float = 4,
    method: str = served.HIFI,
    format: str = "npy",
) -> tuple[list[str], Report]:
    """Undersample an MR file, unless it already is, and reconstruct every slice."""
    job = MriJob(Sampling(mask, float(acceleration or 0)), method=method)
    return exports.export(job, file, format, OUTPUT_SUFFIXES)[1:]
