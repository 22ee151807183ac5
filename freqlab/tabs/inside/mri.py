"""Inside HiFi-Mamba."""

from dataclasses import dataclass

import numpy as np

from freqlab.lessons import Array, passes
from freqlab.lessons.frequencies import low_share, rms, spectrum
from freqlab.server.cache import remembered
from freqlab.server.settings import control, menu, switch
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.server.workers import in_turn
from freqlab.tabs import served
from freqlab.tabs.inside import common
from freqlab.tabs.mri.current import (
    acquisition_of,
    aspect_of,
    key_of,
    run_method,
    sampling_of,
    score_text,
)
from freqlab.tabs.mri.settings import AcquisitionSettings
from freqlab.tabs.panels import heat_scale, log_panel, log_scale, signed_scale
from freqlab.tabs.served import MRI
from hifi.acquisition import Acquisition
from hifi.metrics import Scores
from hifi.physics.fourier import crop_centre

_LONGEST_SIDE = 384  # Every unit's features are kept, which a larger slice would make too costly.
_PARTS = {
    "input": "The unit's input",
    "low": "Low stream",
    "high": "High stream",
    "guidance": "Guidance",
    "scanned": "Low stream after the scan",
    "refined": "High stream after both CRMs",
    "output": "The unit's output",
}


class Switches(AcquisitionSettings):
    no_guidance: bool = switch("Silence guidance")
    no_low: bool = switch("Silence the low stream")
    no_high: bool = switch("Silence the high stream")
    no_consistency: bool = switch("Silence data consistency")


class UnitSettings(Switches):
    unit: str = control("radio", "Unit", "group1.unit1")


class PartSettings(UnitSettings):
    part: str = menu("Part", _PARTS, "low")


class PixelSettings(UnitSettings):
    mri_x: float = common.position("Across")
    mri_y: float = common.position("Down")


@dataclass(frozen=True)
class Seen:
    """A pass, with pictures as the network sees them: uncropped, and perhaps transposed."""

    acquired: Acquisition
    run: passes.Pass
    start: Array  # The zero-filled magnitude.
    turned: bool
    aspect: float
    notes: str

    def score(self, image: Array) -> Scores | None:
        upright, crop = np.abs(image.T if self.turned else image), self.acquired.crop
        return self.acquired.score(crop_centre(upright, crop) if crop else upright)

    def panel(self, title: str, image: Array) -> Panel:
        peak = (self.start if self.acquired.reference is None else self.acquired.reference).max()
        scale = Scale("intensity", 0, float(peak) or 1)
        return Panel(title, np.abs(image), scale, score_text(self.score(image)))


def part(settings: PartSettings) -> Sheet:
    seen = _seen(settings)
    features = seen.run.features(f"{settings.unit}.{settings.part}")
    panels = common.feature_panels(_PARTS[settings.part], features)
    return Sheet(
        {"part": common.marked(settings, panels)},
        text={"inside_mri_notes": seen.notes},
        aspect=seen.aspect,
    )


def streams(settings: UnitSettings) -> Sheet:
    seen, unit, panels = _seen(settings), settings.unit, {}
    features = {name: seen.run.features(f"{unit}.{name}") for name in ("low", "high", "guidance")}
    activity = {name: common.activity(x) for name, x in features.items()}
    scale = heat_scale("activity", *activity.values())
    for name, x in activity.items():
        panels[name] = Panel(_PARTS[name], x, scale, "RMS over channels, each less its mean")

    delta = seen.run.features(f"{unit}.delta").mean(-1)
    scale = Scale("Δ", float(delta.min()), float(np.percentile(delta, 99.5)), "viridis")
    caption = "Mean over channels; larger forgets faster"
    panels["delta"] = Panel("Step size Δ", delta, scale, caption)

    spectra = {name: spectrum(x) for name, x in features.items()}
    scale = log_scale("amplitude", max(float(x.max()) for x in spectra.values()), 3)
    for name, x in spectra.items():
        caption = f"{low_share(x):.0%} of the energy under ¼ cycle per token"
        panels[f"{name} spectrum"] = log_panel(f"{_PARTS[name]}: 2-D spectrum", x, scale, caption)

    group = unit.partition(".")[0]
    title = f"Estimate after group {group.removeprefix('group')}"
    panels["estimate"] = seen.panel(title, seen.run.features(f"{group}.estimate"))
    return Sheet({"streams": common.marked(settings, panels)}, aspect=seen.aspect)


def groups(settings: Switches) -> Sheet:
    seen = _seen(settings)
    images = {"Zero-filled input": seen.start}
    for number, name in enumerate((x for x in seen.run.trace if x.endswith("estimate")), 1):
        images[f"After group {number}"] = np.abs(seen.run.features(name))
    scores = [each.psnr for x in images.values() if (each := seen.score(x))]
    label = (
        common.silenced_title(settings) if common.silenced(settings) else MRI.labels[MRI.default]
    )
    series = line(label, range(len(scores)), scores, dots=True)
    chart = Chart("Score after each group", "Groups", "PSNR (dB)", [series]) if scores else None
    start, *after = ((title, seen.panel(title, x)) for title, x in images.items())
    panels = dict([start]) | common.marked(settings, dict(after))
    return Sheet({"groups": panels}, {"group_scores": chart}, aspect=seen.aspect)


def mri_silenced(settings: Switches) -> Sheet:
    seen, without = _traced(key_of(settings), frozenset()), _seen(settings).run.output
    change = np.abs(without) - np.abs(seen.run.output)
    size = f"RMS {rms(change, None):.3g}"
    panels = {
        "whole": seen.panel("Whole network", seen.run.output),
        "silenced": seen.panel(common.silenced_title(settings), without),
        "change": Panel("Change", change, signed_scale("change", change), size),
    }
    return Sheet({"mri_silenced": panels}, aspect=seen.aspect)


def mri_influence(settings: PixelSettings) -> Sheet:
    seen, at = _seen(settings), (settings.mri_y / 100, settings.mri_x / 100)
    maps = in_turn(
        lambda: passes.mri_influence(MRI.network(fast=False), seen.run, settings.unit, at)
    )
    source = seen.panel(f"{MRI.labels[MRI.default]}'s input: click a pixel", seen.start)
    panels = common.influence_panels(
        settings, source, at, "This unit's Mamba block: one scan", *maps
    )
    return Sheet({"mri_influence": panels}, data={"at": at}, aspect=seen.aspect)


ALL = (part, streams, groups, mri_silenced, mri_influence)


def _seen(settings: Switches) -> Seen:
    return _traced(key_of(settings), common.silenced(settings))


@remembered(megabytes=400)
def _traced(settings: AcquisitionSettings, silence: frozenset[str]) -> Seen:
    whole = acquisition_of(settings)
    acquired = passes.middle_of_kspace(whole, _LONGEST_SIDE)
    measurement, turned = acquired.prepared(served.device())
    run = in_turn(lambda: passes.traced(MRI.network(), measurement, silence))
    (coils, *size), notes = acquired.kspace.shape, []
    if coils > 1:
        kind = "simulated coils" if sampling_of(settings).coils > 1 else "coils"
        notes.append(f"One pass serves all {coils} {kind}, which enter through data consistency.")
    if acquired is not whole:
        notes.append(f"This is the middle {size[0]} × {size[1]} of k-space, so it is not scored.")
    if turned:
        notes.append("The mask keeps whole rows, so the network sees the image transposed.")
    taller, wider = np.divide(whole.mask.shape, size)  # Less k-space means larger pixels.
    aspect = (aspect_of(settings) * wider / taller) ** (-1 if turned else 1)
    start = np.abs(run_method(acquired, MRI.baseline).whole)
    return Seen(acquired, run, start.T if turned else start, turned, aspect, " ".join(notes))
