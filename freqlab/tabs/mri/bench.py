"""The MRI tab's methods side by side."""

from freqcore import NotApplicable
from freqlab.bench.comparisons import Entry, of_images
from freqlab.lessons.frequencies import amplitude_by_frequency
from freqlab.server.sheet import Chart, Sheet, line
from freqlab.tables import Row
from freqlab.tabs import bench, served
from freqlab.tabs.mri.current import (
    Result,
    acquisition_of,
    aspect_of,
    record_of,
    result_of,
    sampling_of,
    volume_of,
)
from freqlab.tabs.mri.settings import EXAMPLES, FigureSettings, SideSettings
from freqlab.tabs.mri.views import method_panels
from freqlab.tabs.served import MRI


def side_by_side(settings: SideSettings) -> Sheet:
    pairs = [[*method_panels(settings, name).values()] for name in bench.chosen(settings, "mri")]
    images, errors = [x for x, _ in pairs if x], [x for _, x in pairs]
    reference = acquisition_of(settings).reference
    rows: list[Row] = []
    series = []
    for name, result in _results(settings).items():
        label = bench.label_of(MRI, name)
        if isinstance(result, Result) and result.scores and reference is not None:
            rows.append(
                {"method": label, **result.scores._asdict()} | bench.time_of(result.seconds)
            )
            curve = amplitude_by_frequency(result.magnitude - reference)
            series.append(line(label, *curve, record=record_of(settings, name)))
    title = "Error against spatial frequency"
    chart = Chart(title, "Cycles per pixel", "RMS amplitude", series, log=True) if series else None
    return Sheet(
        {"mri_side": bench.in_slots(images, errors)},
        {"mri_side": chart},
        data={"table": bench.table(rows), "columns": len(images)},
        aspect=aspect_of(settings),
    )


def figure(settings: FigureSettings) -> Sheet:
    entries, rows = [], []
    for name, result in _results(settings).items():
        if isinstance(result, str):
            entries.append(Entry(bench.label_of(MRI, name), None, result))
            continue
        entries.append(Entry(bench.label_of(MRI, name), result.magnitude, result.note))
        rows += [record_of(settings, name) | result.scores._asdict()] if result.scores else []
    source, slices = served.source(settings.acquisition, EXAMPLES), len(volume_of(settings))
    name = served.name_of(settings.acquisition, EXAMPLES)
    name += f", slice {min(settings.slice, slices - 1)}" * (slices > 1)
    acquired, sampling = acquisition_of(settings), sampling_of(settings)
    comparison = of_images(name, acquired, sampling, entries, aspect_of(settings))
    box = bench.zoomed_to(settings.mri_side_view)
    return bench.exported(comparison, box, rows, source, settings.mri_figure)


def _results(settings: SideSettings) -> dict[str, Result | str]:
    """Or why there is none."""
    results: dict[str, Result | str] = {}
    for name in bench.chosen(settings, "mri"):
        try:
            results[name] = result_of(settings, name)
        except NotApplicable as reason:
            results[name] = str(reason)
    return results
