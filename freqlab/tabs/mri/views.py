"""What the MRI tab shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from freqcore import InputError
from freqlab.lessons import Array
from freqlab.lessons.frequencies import amplitude_by_frequency
from freqlab.server.sheet import Chart, Difference, Panel, Scale, Sheet, line
from freqlab.tabs import bench
from freqlab.tabs.mri.coils import coils, phases
from freqlab.tabs.mri.current import (
    Result,
    acquisition_of,
    aspect_of,
    outcome_of,
    record_of,
    result_of,
    sampling_of,
    volume_of,
)
from freqlab.tabs.mri.settings import (
    RIVALS,
    AcquisitionSettings,
    ComparisonSettings,
    SubbandSettings,
)
from freqlab.tabs.panels import log_panel, log_scale, subband_panels
from freqlab.tabs.served import MRI
from hifi import achieved_acceleration, to_kspace
from hifi.acquisition import combine_coils

_KSPACE_DECADES = 4.5
_ERROR_RANGE = 0.2  # Of the brightest pixel. Fixed, so that error visibly grows with acceleration.


def acquisition(settings: AcquisitionSettings) -> Sheet:
    """Everything that needs no real reconstruction, and so follows a slider at once."""
    volume, acquired = volume_of(settings), acquisition_of(settings)
    reference, mask, count = acquired.reference, acquired.mask, len(acquired.kspace)
    panels, simulated = method_panels(settings, MRI.baseline), count > volume.data.shape[1]
    rate = f"{achieved_acceleration(mask):.2f}× · {mask.mean():.1%} of the samples"
    title = (
        f"k-space of {count} {'simulated ' * simulated}coils" if count > 1 else "Sampled k-space"
    )
    panels["kspace"] = _kspace_panel(settings, title, acquired.kspace, rate)
    panels["reference"] = None
    if reference is not None:
        size = f"{reference.shape[0]} × {reference.shape[1]}, fully sampled"
        panels["reference"] = Panel("Reference", reference, _intensity(settings), size)
    notes = volume.describe()
    if not volume.is_kspace:
        real = not (settings.phase or simulated or np.iscomplexobj(volume.data))
        easier = " without phase, which is easier than a scanner's" if real else ""
        notes.append(f"The acquisition is simulated from an image{easier}.")
    notes += [f"Its {count} coils are simulated, which is easier than real ones."] * simulated
    data = {
        "slices": len(volume),
        "coils": count,
        "own_coils": volume.data.shape[1] > 1,
        "undersampled": volume.mask is not None,
        "unusable": [name for name, x in MRI.table.items() if x.needs_coils and count == 1],
    }
    text = {"mri_notes": " ".join(notes)}
    return Sheet({"mri": panels}, text=text, data=data, aspect=aspect_of(settings))


def network(settings: AcquisitionSettings) -> Sheet:
    acquired, panels = acquisition_of(settings), method_panels(settings, MRI.default)
    filled = to_kspace(result_of(settings, MRI.default).whole)[None] * ~acquired.mask
    what = "estimate of the rest" if len(acquired.kspace) == 1 else "image, with coils combined"
    caption = f"Our network's {what}"
    panels["filled"] = _kspace_panel(settings, "k-space filled in", filled, caption)
    return Sheet({"mri": panels}, aspect=aspect_of(settings))


def rival(settings: ComparisonSettings) -> Sheet:
    others = {name + end: None for name in RIVALS for end in ("", "-error")}
    panels = others | method_panels(settings, settings.rival)
    return Sheet({"mri": panels}, aspect=aspect_of(settings))


def subbands(settings: SubbandSettings) -> Sheet:
    source, of_error = settings.subbands_of, settings.subbands_show == "error"
    if source == "reference" and of_error:
        raise InputError("The reference has no error. Choose a method, or show the image.")
    image = _reference(settings) if source == "reference" else result_of(settings, source).magnitude
    name = MRI.labels.get(source, "Reference")
    if of_error:
        image, name = image - _reference(settings), f"{name} error"
    panels = subband_panels(image, name, settings.family, settings.levels)
    return Sheet({"mri_subbands": panels}, aspect=aspect_of(settings))


def error_by_frequency(settings: ComparisonSettings) -> Sheet:
    itself = line(
        "The reference itself", *amplitude_by_frequency(_reference(settings)), dashed=True
    )
    return Sheet(charts={"mri_frequency": frequency_chart(settings, _compared(settings), itself)})


def frequency_chart(
    settings: AcquisitionSettings, results: Mapping[str, Result], *more: dict[str, Any]
) -> Chart:
    series = []
    for name, result in results.items():
        curve = amplitude_by_frequency(result.magnitude - _reference(settings))
        series.append(line(bench.label_of(MRI, name), *curve, record=record_of(settings, name)))
    title = "Error against spatial frequency"
    return Chart(title, "Cycles per pixel", "RMS amplitude", [*series, *more], log=True)


def sweep_point(settings: ComparisonSettings) -> Sheet:
    _reference(settings)
    if not isinstance(sampling_of(settings).mask, str):
        raise InputError("Choose a kind of mask, with no drawing: others have one acceleration.")
    methods = {}
    for name, result in _compared(settings).items():
        record = {k: value for k, value in record_of(settings, name).items() if k != "acceleration"}
        if result.scores and not bench.is_made_elsewhere(MRI, name):  # That has one acceleration.
            methods[MRI.labels[name]] = result.scores._asdict() | {"record": record}
    achieved = achieved_acceleration(acquisition_of(settings).mask)
    return Sheet(data={"achieved": achieved, "methods": methods})


ALL = (acquisition, network, rival, coils, phases, subbands, error_by_frequency, sweep_point)


def warm_up() -> None:
    network(AcquisitionSettings(acceleration=2))  # Loads kernels, which the page should not time.
    network(AcquisitionSettings())


def _compared(settings: ComparisonSettings) -> dict[str, Result]:
    """The methods side by side, less one that does not apply: its panel says why."""
    outcomes = {x: outcome_of(settings, x) for x in (MRI.baseline, settings.rival, MRI.default)}
    return {name: x for name, x in outcomes.items() if isinstance(x, Result)}


def _reference(settings: AcquisitionSettings) -> Array:
    if (reference := acquisition_of(settings).reference) is None:
        raise InputError("This needs a reference, and data that is already undersampled has none.")
    return reference


def _intensity(settings: AcquisitionSettings) -> Scale:
    if (image := acquisition_of(settings).reference) is None:
        image = result_of(settings, MRI.baseline).magnitude
    return Scale("intensity", 0, float(image.max()) or 1)


def method_panels(
    settings: AcquisitionSettings, method: str, result: Result | str | None = None
) -> dict[str, Panel | None]:
    """Its image and its error. `result` is its `outcome_of`, if that is at hand."""
    label, scale = bench.label_of(MRI, method), _intensity(settings)
    reference = acquisition_of(settings).reference
    error = None if reference is None else Panel(f"{label} error", None, caption="No result")
    if isinstance(result := result or outcome_of(settings, method), str):
        return {method: Panel(label, None, caption=result), f"{method}-error": error}
    if reference is not None:
        nmse = f"NMSE {result.scores.nmse:.4f}" if result.scores else ""
        heat = Scale("|error|", 0, _ERROR_RANGE * scale.high, "inferno")
        apart = Difference(result.magnitude, reference, absolute=True)
        error = Panel(f"{label} error", apart, heat, nmse)
    return {method: Panel(label, result.magnitude, scale, result.caption), f"{method}-error": error}


def _kspace_panel(settings: AcquisitionSettings, title: str, kspace: Array, caption: str) -> Panel:
    peak = float(combine_coils(acquisition_of(settings).kspace).max())
    return log_panel(title, combine_coils(kspace), log_scale("|k|", peak, _KSPACE_DECADES), caption)
