"""The MRI tab's methods side by side."""

from freqlab.bench.comparisons import Entry, of_images
from freqlab.server.sheet import Sheet
from freqlab.tables import Row
from freqlab.tabs import bench, served
from freqlab.tabs.mri.current import (
    Result,
    acquisition_of,
    aspect_of,
    outcome_of,
    record_of,
    sampling_of,
    volume_of,
)
from freqlab.tabs.mri.settings import EXAMPLES, FigureSettings, SideSettings
from freqlab.tabs.mri.views import frequency_chart, method_panels
from freqlab.tabs.served import MRI


def side_by_side(settings: SideSettings) -> Sheet:
    outcomes = _outcomes(settings)
    pairs = [[*method_panels(settings, *each).values()] for each in outcomes.items()]
    images, errors = [x for x, _ in pairs if x], [x for _, x in pairs]
    rows: list[Row] = []
    scored = {}
    for name, result in outcomes.items():
        if isinstance(result, Result) and result.scores:
            row = {"method": bench.label_of(MRI, name), **result.scores._asdict()}
            rows.append(row | bench.time_of(result.seconds))
            scored[name] = result
    return Sheet(
        {"mri_side": bench.in_slots(images, errors)},
        {"mri_side": frequency_chart(settings, scored) if scored else None},
        data={"table": bench.table(rows), "columns": len(images)},
        aspect=aspect_of(settings),
    )


def figure(settings: FigureSettings) -> Sheet:
    entries, rows = [], []
    for name, result in _outcomes(settings).items():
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


def _outcomes(settings: SideSettings) -> dict[str, Result | str]:
    return {name: outcome_of(settings, name) for name in bench.chosen(settings, "mri")}
