"""The MRI tab."""

from typing import Literal

import numpy as np
from pydantic import Field

from freqcore import InputError
from freqcore.files.record import Record
from freqlab.jobs import provenance
from freqlab.page import served
from freqlab.page.panels import Array, log_scale, logarithm, subband_panels
from freqlab.page.scans import (
    METHOD_LABELS,
    ScanSettings,
    acquisition_of,
    result_of,
    sampling_of,
    scales_of,
    volume_of,
)
from freqlab.page.sheet import Chart, Panel, Sheet, line, view
from hifi import achieved_acceleration, to_kspace
from hifi.acquisition import combine_coils

_KSPACE_DECADES = 4.5
_RINGS = 32


class SubbandSettings(ScanSettings):
    subbands_of: Literal["reference", "zero-filled", "compressed-sensing", "hifi-mamba"] = (
        "hifi-mamba"
    )
    subbands_show: Literal["image", "error"] = "image"
    family: str = "haar"
    levels: int = Field(default=1, ge=1, le=3)


@view
def scan(settings: ScanSettings) -> Sheet:
    """Everything that needs no real reconstruction, and so follows a slider at once."""
    volume, acquired = volume_of(settings), acquisition_of(settings)
    reference, mask = acquired.reference, acquired.mask
    rate = f"{achieved_acceleration(mask):.2f}× · {mask.mean():.1%} of the samples"
    panels = {
        "reference": None
        if reference is None
        else Panel(
            "Reference",
            reference,
            scales_of(settings)[0],
            f"{reference.shape[0]} × {reference.shape[1]}, fully sampled",
        ),
        "kspace": _kspace_panel(settings, "Sampled k-space", acquired.kspace, rate),
    }
    notes = volume.describe()
    if not volume.is_kspace:
        real = not settings.phase and not np.iscomplexobj(volume.data)
        notes.append(
            "The scan is simulated from an image"
            + (" without phase, which is easier than a scanner's." if real else ".")
        )
    data = {"slices": len(volume), "undersampled": volume.mask is not None}
    return Sheet(
        {"mri": panels | _method_panels(settings, "zero-filled")},
        text={"mri_notes": " ".join(notes)},
        data=data,
    )


@view
def network(settings: ScanSettings) -> Sheet:
    filled = to_kspace(result_of(settings, "hifi-mamba").coils) * ~acquisition_of(settings).mask
    panel = _kspace_panel(
        settings, "k-space filled in", filled, "HiFi-Mamba's estimate of the rest"
    )
    return Sheet({"mri": _method_panels(settings, "hifi-mamba") | {"filled": panel}})


@view
def compressed_sensing(settings: ScanSettings) -> Sheet:
    return Sheet({"mri": _method_panels(settings, "compressed-sensing")})


@view
def subbands(settings: SubbandSettings) -> Sheet:
    source, of_error = settings.subbands_of, settings.subbands_show == "error"
    if source == "reference" and of_error:
        raise InputError("The reference has no error. Choose a method, or show the image.")
    image = _reference(settings) if source == "reference" else result_of(settings, source).magnitude
    name = METHOD_LABELS.get(source, "Reference")
    if of_error:
        image, name = image - _reference(settings), f"{name} error"
    return Sheet({"mri_subbands": subband_panels(image, name, settings.family, settings.levels)})


@view
def error_by_frequency(settings: ScanSettings) -> Sheet:
    reference = _reference(settings)
    radius = np.hypot(
        np.fft.fftfreq(reference.shape[0])[:, None], np.fft.fftfreq(reference.shape[1])
    )
    rings = (radius * 2 * _RINGS).astype(int).ravel()
    counts = np.bincount(rings, minlength=_RINGS)[:_RINGS]
    used = np.flatnonzero(counts)

    def curve(label: str, image: Array, **style: object) -> dict[str, object]:
        power = np.bincount(
            rings, np.abs(np.fft.fft2(image, norm="ortho")).ravel().astype(float) ** 2
        )
        return line(
            label, (used + 0.5) / (2 * _RINGS), np.sqrt(power[used] / counts[used]), **style
        )

    series = [
        curve(label, result_of(settings, m).magnitude - reference)
        for m, label in METHOD_LABELS.items()
    ]
    series.append(curve("The reference itself", reference, dashed=True))
    chart = Chart(
        "Error against spatial frequency", "Cycles per pixel", "RMS amplitude", series, log=True
    )
    return Sheet(charts={"mri_frequency": chart}, data={"record": _record(settings)})


@view
def sweep_point(settings: ScanSettings) -> Sheet:
    _reference(settings)
    if settings.mask == "blank" or settings.mask.startswith("upload") or settings.strokes:
        raise InputError(
            "A drawn or uploaded mask has only one acceleration. "
            "Choose a kind of mask, and clear any drawing."
        )
    scores = {label: result_of(settings, method).scores for method, label in METHOD_LABELS.items()}
    data = {label: each._asdict() for label, each in scores.items() if each}
    record = {name: value for name, value in _record(settings).items() if name != "acceleration"}
    return Sheet(
        data={
            "achieved": achieved_acceleration(acquisition_of(settings).mask),
            "scores": data,
            "record": record,
        }
    )


def _record(settings: ScanSettings) -> Record:
    sampling = sampling_of(settings).describe()
    return (
        provenance("hifi-mamba", served.checkpoints.get("hifi-mamba"))
        | sampling
        | {"slice": settings.slice}
    )


def _reference(settings: ScanSettings) -> Array:
    if (reference := acquisition_of(settings).reference) is None:
        raise InputError("This needs a reference, and data that is already undersampled has none.")
    return reference


def _method_panels(settings: ScanSettings, method: str) -> dict[str, Panel | None]:
    result, reference = result_of(settings, method), acquisition_of(settings).reference
    label, (image_scale, error_scale) = METHOD_LABELS[method], scales_of(settings)
    error = None
    if reference is not None:
        nmse = f"NMSE {result.scores.nmse:.4f}" if result.scores else ""
        error = Panel(f"{label} error", np.abs(result.magnitude - reference), error_scale, nmse)
    return {
        method: Panel(label, result.magnitude, image_scale, result.caption),
        f"{method}-error": error,
    }


def _kspace_panel(settings: ScanSettings, title: str, kspace: Array, caption: str) -> Panel:
    scale = log_scale(
        "|k|", float(combine_coils(acquisition_of(settings).kspace).max()), _KSPACE_DECADES
    )
    return Panel(title, logarithm(combine_coils(kspace), scale), scale, caption)
