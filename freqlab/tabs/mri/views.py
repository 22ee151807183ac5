"""What the MRI tab shows."""

import numpy as np

from freqcore import InputError
from freqcore.files.record import Record
from freqlab.lessons import Array
from freqlab.lessons.frequencies import amplitude_by_frequency
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.tabs import served
from freqlab.tabs.mri.current import acquisition_of, result_of, sampling_of, volume_of
from freqlab.tabs.mri.settings import INSTANT, METHODS, RIVAL, AcquisitionSettings, SubbandSettings
from freqlab.tabs.panels import log_panel, log_scale, subband_panels
from hifi import achieved_acceleration, to_kspace
from hifi.acquisition import combine_coils

_KSPACE_DECADES = 4.5
_ERROR_RANGE = 0.2  # Of the brightest pixel. Fixed, so that error visibly grows with acceleration.


def acquisition(settings: AcquisitionSettings) -> Sheet:
    """Everything that needs no real reconstruction, and so follows a slider at once."""
    volume, acquired = volume_of(settings), acquisition_of(settings)
    reference, mask, panels = acquired.reference, acquired.mask, _method_panels(settings, INSTANT)
    rate = f"{achieved_acceleration(mask):.2f}× · {mask.mean():.1%} of the samples"
    panels["kspace"] = _kspace_panel(settings, "Sampled k-space", acquired.kspace, rate)
    panels["reference"] = None
    if reference is not None:
        size = f"{reference.shape[0]} × {reference.shape[1]}, fully sampled"
        panels["reference"] = Panel("Reference", reference, _intensity(settings), size)
    notes = volume.describe()
    if not volume.is_kspace:
        real = not settings.phase and not np.iscomplexobj(volume.data)
        easier = " without phase, which is easier than a scanner's" if real else ""
        notes.append(f"The acquisition is simulated from an image{easier}.")
    data = {"slices": len(volume), "undersampled": volume.mask is not None}
    return Sheet({"mri": panels}, text={"mri_notes": " ".join(notes)}, data=data)


def network(settings: AcquisitionSettings) -> Sheet:
    filled = to_kspace(result_of(settings, served.HIFI).coils) * ~acquisition_of(settings).mask
    caption = f"{METHODS[served.HIFI]}'s estimate of the rest"
    panel = _kspace_panel(settings, "k-space filled in", filled, caption)
    return Sheet({"mri": _method_panels(settings, served.HIFI) | {"filled": panel}})


def rival(settings: AcquisitionSettings) -> Sheet:
    return Sheet({"mri": _method_panels(settings, RIVAL)})


def subbands(settings: SubbandSettings) -> Sheet:
    source, of_error = settings.subbands_of, settings.subbands_show == "error"
    if source == "reference" and of_error:
        raise InputError("The reference has no error. Choose a method, or show the image.")
    image = _reference(settings) if source == "reference" else result_of(settings, source).magnitude
    name = METHODS.get(source, "Reference")
    if of_error:
        image, name = image - _reference(settings), f"{name} error"
    return Sheet({"mri_subbands": subband_panels(image, name, settings.family, settings.levels)})


def error_by_frequency(settings: AcquisitionSettings) -> Sheet:
    reference, series = _reference(settings), []
    for method, label in METHODS.items():
        error = result_of(settings, method).magnitude - reference
        series.append(line(label, *amplitude_by_frequency(error), record=_record(settings, method)))
    series.append(line("The reference itself", *amplitude_by_frequency(reference), dashed=True))
    title = "Error against spatial frequency"
    chart = Chart(title, "Cycles per pixel", "RMS amplitude", series, log=True)
    return Sheet(charts={"mri_frequency": chart})


def sweep_point(settings: AcquisitionSettings) -> Sheet:
    _reference(settings)
    if not isinstance(sampling_of(settings).mask, str):
        raise InputError("Choose a kind of mask, with no drawing: others have one acceleration.")
    scores = {label: result_of(settings, method).scores for method, label in METHODS.items()}
    data = {label: each._asdict() for label, each in scores.items() if each}
    records = {label: _record(settings, method) for method, label in METHODS.items()}
    for record in records.values():
        del record["acceleration"]
    achieved = achieved_acceleration(acquisition_of(settings).mask)
    return Sheet(data={"achieved": achieved, "scores": data, "records": records})


ALL = (acquisition, network, rival, subbands, error_by_frequency, sweep_point)


def warm_up() -> None:
    network(AcquisitionSettings(acceleration=2))  # Loads kernels, which the page should not time.
    network(AcquisitionSettings())


def _record(settings: AcquisitionSettings, method: str) -> Record:
    return served.record(method) | sampling_of(settings).describe() | {"slice": settings.slice}


def _reference(settings: AcquisitionSettings) -> Array:
    if (reference := acquisition_of(settings).reference) is None:
        raise InputError("This needs a reference, and data that is already undersampled has none.")
    return reference


def _intensity(settings: AcquisitionSettings) -> Scale:
    if (image := acquisition_of(settings).reference) is None:
        image = result_of(settings, INSTANT).magnitude
    return Scale("intensity", 0, float(image.max()) or 1)


def _method_panels(settings: AcquisitionSettings, method: str) -> dict[str, Panel | None]:
    result, reference = result_of(settings, method), acquisition_of(settings).reference
    label, scale, error = METHODS[method], _intensity(settings), None
    if reference is not None:
        nmse = f"NMSE {result.scores.nmse:.4f}" if result.scores else ""
        heat = Scale("|error|", 0, _ERROR_RANGE * scale.high, "inferno")
        error = Panel(f"{label} error", np.abs(result.magnitude - reference), heat, nmse)
    return {method: Panel(label, result.magnitude, scale, result.caption), f"{method}-error": error}


def _kspace_panel(settings: AcquisitionSettings, title: str, kspace: Array, caption: str) -> Panel:
    peak = float(combine_coils(acquisition_of(settings).kspace).max())
    return log_panel(title, combine_coils(kspace), log_scale("|k|", peak, _KSPACE_DECADES), caption)
