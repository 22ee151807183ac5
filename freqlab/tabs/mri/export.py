"""Whole MR files out, for the page and for the HTTP API."""

from freqcore import InputError
from freqlab.jobs import PARTS, MriJob
from freqlab.server.sheet import Sheet
from freqlab.tabs import exports, served
from freqlab.tabs.exports import Export
from freqlab.tabs.mri.current import sampling_of, volume_of
from freqlab.tabs.mri.settings import EXAMPLES, ExportSettings
from freqlab.tabs.served import MRI
from hifi.acquisition import Sampling
from hifi.files import OUTPUT_SUFFIXES


def export(settings: ExportSettings) -> Sheet:
    volume = volume_of(settings)
    only = min(settings.slice, len(volume) - 1) if settings.mri_extent == "slice" else None
    method, part = settings.mri_method, settings.mri_part
    job = MriJob(sampling_of(settings), settings.reading, MRI[method], slice=only, part=part)
    name = method if part == "magnitude" else f"{method}-{part}"
    source = served.source(settings.acquisition, EXAMPLES)
    return exports.for_the_page(job, name, source, settings.mri_format, OUTPUT_SUFFIXES, volume)


def mri(
    file: str,
    mask: str = "equispaced",
    acceleration: float = 4,
    method: str = MRI.default,
    format: str = "npy",
    part: str = "magnitude",
    coils: int = 1,
    variable: str | None = None,
    domain: str | None = None,
    axes: str | None = None,
    shift: str | None = None,
) -> Export:
    """Undersample an MR file, unless it already is, and reconstruct every slice."""
    if part not in PARTS:
        raise InputError(f"The part must be one of {', '.join(PARTS)}.")
    sampling = Sampling(mask, float(acceleration or 0), coils=int(coils or 0))
    unsaid = {"variable": variable, "domain": domain, "axes": axes, "shift": shift}
    job = MriJob(sampling, ExportSettings.read(unsaid).reading, MRI[method], part=part)
    return exports.export(job, file, format, OUTPUT_SUFFIXES)
