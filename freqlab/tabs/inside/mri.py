"""Inside HiFi-Mamba."""

from dataclasses import dataclass, replace

import numpy as np

from freqlab import costs
from freqlab.lessons import Array, passes
from freqlab.lessons.frequencies import low_share, rms
from freqlab.server.cache import remembered
from freqlab.server.settings import control, menu, switch
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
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

# The longest side that a network is shown, for a pass and for a gradient. The paper's is far wider.
_SIDES, _WIDE_SIDES = (384, 256), (256, 128)
_WIDE = 100
_PARTS = {
    "input": "The unit's input",
    "low": "Low stream",
    "high": "High stream",
    "guidance": "Guidance",
    "scanned": "Low stream, scanned",
    "refined": "High stream, refined",
    "output": "The unit's output",
}
_SWITCHES = {"split": "the split", "guidance": "guidance", "dsfa": "DSFA", "crm": "the high CRMs"}


class Switches(AcquisitionSettings):
    mri_network: str = common.network_menu(MRI)
    no_guidance: bool = switch("Silence guidance")
    no_low: bool = switch("Silence the low stream")
    no_high: bool = switch("Silence the high stream")
    no_consistency: bool = switch("Silence data consistency")


class UnitSettings(Switches):
    unit: str = control("radio", "Unit", "group1.unit1")


class PartSettings(UnitSettings):
    part: str = menu("Part", _PARTS | {"estimate": "Estimate", "network": "Network"}, "low")


class PixelSettings(UnitSettings):
    mri_x: float = common.position("Across")
    mri_y: float = common.position("Down")


@dataclass(frozen=True)
class Input:
    """What a network is given. Its pictures are as it sees them: uncropped, perhaps transposed."""

    acquired: Acquisition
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
    (given, run), unit = _seen(settings), settings.unit
    features = {name: run[f"{unit}.{name}"] for name in _PARTS}
    nodes = {name: common.activity_panel(_PARTS[name], x) for name, x in features.items()}
    nodes["estimate"] = _estimate(given, run, unit)
    if settings.part in _PARTS:
        panels = common.feature_panels(_PARTS[settings.part], features[settings.part])
    else:
        result = given.panel("The network's result", run.output)
        after = nodes["estimate"] if settings.part == "estimate" else result
        panels = {"start": given.panel("Zero-filled input", given.start), "result": after}

    image = (*given.start.shape, 2)
    shapes = {name: (_PARTS[name], x.shape) for name, x in features.items()}
    shapes |= {"start": ("Zero-filled image", image), "result": ("Image", image)}
    shapes["estimate"] = shapes["result"]
    card = common.card_of(MRI, settings.mri_network, unit, settings.part, shapes)
    return Sheet(
        {"part": common.marked(settings, panels), "mri_nodes": common.marked(settings, nodes)},
        text={"inside_mri_notes": f"{given.notes} {_about(settings.mri_network)}".strip()},
        data={"card": card},
        aspect=given.aspect,
    )


def streams(settings: UnitSettings) -> Sheet:
    (given, run), unit, panels = _seen(settings), settings.unit, {}
    features = {name: run[f"{unit}.{name}"] for name in ("low", "high", "guidance")}
    scale = heat_scale("activity", *(x.activity for x in features.values()))
    for name, x in features.items():
        caption = "RMS over channels, each less its mean"
        panels[name] = Panel(_PARTS[name], x.activity, scale, caption)

    delta = run[f"{unit}.delta"]
    scale = Scale("Δ", float(delta.min()), float(np.percentile(delta, 99.5)), "viridis")
    caption = "Mean over channels; larger forgets faster"
    panels["delta"] = Panel("Step size Δ", delta, scale, caption)

    scale = log_scale("amplitude", max(float(x.spectrum.max()) for x in features.values()), 3)
    for name, x in features.items():
        title = f"{_PARTS[name]}: 2-D spectrum"
        caption = f"{low_share(x.spectrum):.0%} of the energy under ¼ cycle per token"
        panels[f"{name} spectrum"] = log_panel(title, x.spectrum, scale, caption)

    panels["estimate"] = _estimate(given, run, unit)
    return _scored("streams", common.marked(settings, panels), settings, given)


def groups(settings: Switches) -> Sheet:
    given, run = _seen(settings)
    images = {"Zero-filled input": given.start}
    for number, name in enumerate((x for x in run.kept if x.endswith("estimate")), 1):
        images[f"After group {number}"] = run[name]
    scores = [each.psnr for x in images.values() if (each := given.score(x))]
    label = MRI.labels[settings.mri_network]
    label = common.silenced_title(settings) if common.silenced(settings) else label
    series = line(label, range(len(scores)), scores, dots=True)
    chart = Chart("Score after each group", "Groups", "PSNR (dB)", [series]) if scores else None
    start, *after = ((title, given.panel(title, x)) for title, x in images.items())
    panels = dict([start]) | common.marked(settings, dict(after))
    return replace(_scored("groups", panels, settings, given), charts={"group_scores": chart})


def mri_silenced(settings: Switches) -> Sheet:
    given, run = _seen(settings)
    whole = _traced(key_of(settings), settings.mri_network, frozenset()).output
    change = np.abs(run.output) - np.abs(whole)
    size = f"RMS {rms(change, None):.3g}"
    panels = {
        "whole": given.panel("Whole network", whole),
        "silenced": given.panel(common.silenced_title(settings), run.output),
        "change": Panel("Change", change, signed_scale("change", change), size),
    }
    return _scored("mri_silenced", panels, settings, given)


def mri_influence(settings: PixelSettings) -> Sheet:
    name, at = settings.mri_network, (settings.mri_y / 100, settings.mri_x / 100)
    given = _input(key_of(settings), name, for_gradient=True)

    def work() -> tuple[Array, Array]:
        measurement, _ = given.acquired.prepared(served.device())
        network, silence = MRI.network(name, fast=False), common.silenced(settings)
        return passes.mri_influence(network, measurement, silence, settings.unit, at)

    source = given.panel("The input: click a pixel", given.start)
    source = replace(source, caption=source.caption or "{} × {}".format(*given.start.shape))
    title = "This unit's Mamba block: one scan"
    panels = common.influence_panels(settings, source, at, title, *common.gradients_in_turn(work))
    return Sheet({"mri_influence": panels}, data={"at": at}, aspect=given.aspect)


ALL = (part, streams, groups, mri_silenced, mri_influence)


def _scored(viewer: str, panels: dict[str, Panel], settings: Switches, given: Input) -> Sheet:
    """A network's caveat goes wherever its scores do."""
    text = {f"{viewer}_caveat": MRI[settings.mri_network].caveat or ""}
    return Sheet({viewer: panels}, text=text, aspect=given.aspect)


def _estimate(given: Input, run: passes.Pass, unit: str) -> Panel:
    group = unit.partition(".")[0]
    title = f"Estimate after group {group.removeprefix('group')}"
    return given.panel(title, run[f"{group}.estimate"])


def _about(name: str) -> str:
    config = common.config_of(MRI, name)
    lacks = [label for switch, label in _SWITCHES.items() if not getattr(config, switch)]
    built = f"Unlike the diagram, it was built without {', '.join(lacks)}." if lacks else ""
    return f"{MRI[name].caveat or ''} {built}".strip()


def _seen(settings: Switches) -> tuple[Input, passes.Pass]:
    key, name = key_of(settings), settings.mri_network
    return _input(key, name), _traced(key, name, common.silenced(settings))


@remembered
def _input(settings: AcquisitionSettings, name: str, for_gradient: bool = False) -> Input:
    whole, config = acquisition_of(settings), common.config_of(MRI, name)
    side = (_WIDE_SIDES if config.width > _WIDE else _SIDES)[for_gradient]
    acquired = passes.middle_of_kspace(whole, side)
    (coils, *size), notes = acquired.kspace.shape, []
    if acquired is not whole:
        notes.append(f"This is the middle {size[0]} × {size[1]} of k-space, so it is not scored.")
    if coils > 1:
        kind = "simulated coils" if sampling_of(settings).coils > 1 else "coils"
        notes.append(f"One pass serves all {coils} {kind}, which enter through data consistency.")
    if turned := acquired.prepared()[1]:
        notes.append("The mask keeps whole rows, so the network sees the image transposed.")
    taller, wider = np.divide(whole.mask.shape, size)  # Less k-space means larger pixels.
    aspect = (aspect_of(settings) * wider / taller) ** (-1 if turned else 1)
    start = np.abs(run_method(acquired, MRI.baseline).whole)
    return Input(acquired, start.T if turned else start, turned, aspect, " ".join(notes))


@remembered
def _traced(settings: AcquisitionSettings, name: str, silence: frozenset[str]) -> passes.Pass:
    acquired = _input(settings, name).acquired

    def work() -> passes.Pass:
        return passes.traced(MRI.network(name), acquired.prepared(served.device())[0], silence)

    return common.trace_in_turn(work, costs.of_slice(MRI[name], acquired.kspace.shape))
