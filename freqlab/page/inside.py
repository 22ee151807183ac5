"""The Inside tab: both networks' real forward passes on the current inputs."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field

import m3sr
from freqcore import InputError
from freqcore.layers import Trace
from freqlab.page import passes, served
from freqlab.page.panels import Array, heat_scale, log_scale, logarithm, signed_scale
from freqlab.page.passes import MriPass, SpectralPass
from freqlab.page.photos import SceneSettings, scene_of
from freqlab.page.scans import ScanSettings, score_text
from freqlab.page.sheet import Chart, Panel, Scale, Sheet, line, view

_PARTS = {
    "input": "The unit's input",
    "low": "Low stream",
    "high": "High stream",
    "guidance": "Guidance",
    "scanned": "Low stream after the scan",
    "refined": "High stream after both CRMs",
    "output": "The unit's output",
}
_BRANCH_PARTS = {
    "input": "The block's input",
    "spatial": "Spatial branch",
    "frequency": "Frequency branch",
    "spectral": "Spectral branch",
    "output": "The block's output",
}
_SUBBANDS = ("LL", "Horizontal", "Vertical", "Diagonal")
_CHANNELS_SHOWN = 3


class MriSwitches(ScanSettings):
    no_guidance: bool = False
    no_low: bool = False
    no_high: bool = False
    no_consistency: bool = False


class UnitSettings(MriSwitches):
    unit: str = "group1.unit1"


class PartSettings(UnitSettings):
    part: Literal["input", "low", "high", "guidance", "scanned", "refined", "output"] = "low"


class MriPixelSettings(UnitSettings):
    mri_x: float = Field(default=50, ge=0, le=100)
    mri_y: float = Field(default=50, ge=0, le=100)


class SpectralSwitches(SceneSettings):
    no_spatial: bool = False
    no_frequency: bool = False
    no_spectral: bool = False


class BlockSettings(SpectralSwitches):
    block: int = Field(default=1, ge=1, le=5)


class BranchSettings(BlockSettings):
    branch: Literal["input", "spatial", "frequency", "spectral", "output"] = "spatial"


class SpectralPixelSettings(BlockSettings):
    photo_x: float = Field(default=50, ge=0, le=100)
    photo_y: float = Field(default=50, ge=0, le=100)


@view
def part(settings: PartSettings) -> Sheet:
    run = _mri_pass(settings)
    features = _features(run.trace, f"{settings.unit}.{settings.part}")
    return Sheet(
        {"part": _feature_panels(_PARTS[settings.part], features)},
        text={"inside_mri_notes": run.notes},
    )


@view
def streams(settings: UnitSettings) -> Sheet:
    run = _mri_pass(settings)
    features = {
        name: _features(run.trace, f"{settings.unit}.{name}")
        for name in ("low", "high", "guidance")
    }
    activity = {name: _activity(x) for name, x in features.items()}
    spectra = {name: _spectrum(x) for name, x in features.items()}
    activity_scale = heat_scale("activity", *activity.values())
    spectrum_scale = log_scale("amplitude", max(float(x.max()) for x in spectra.values()), 3)
    delta = _features(run.trace, f"{settings.unit}.delta").mean(-1)
    delta_scale = Scale("Δ", float(delta.min()), float(np.percentile(delta, 99.5)), "viridis")
    group = settings.unit.partition(".")[0]

    panels: dict[str, Panel | None] = {
        name: Panel(_PARTS[name], x, activity_scale, "RMS over channels, each less its mean")
        for name, x in activity.items()
    }
    panels["delta"] = Panel(
        "Step size Δ", delta, delta_scale, "Mean over channels; larger forgets faster"
    )
    for name, x in spectra.items():
        caption = f"{_inner_share(x):.0%} of the energy under ¼ cycle per token"
        panels[f"{name} spectrum"] = Panel(
            f"{_PARTS[name]}: 2-D spectrum", logarithm(x, spectrum_scale), spectrum_scale, caption
        )
    panels["estimate"] = _estimate_panel(
        run, f"Estimate after group {group.removeprefix('group')}", run.estimates[group]
    )
    return Sheet({"streams": panels})


@view
def groups(settings: MriSwitches) -> Sheet:
    run = _mri_pass(settings)
    images = {"Zero-filled input": run.zero_filled} | {
        f"After group {i}": x for i, x in enumerate(run.estimates.values(), 1)
    }
    panels: dict[str, Panel | None] = {
        title: _estimate_panel(run, title, x) for title, x in images.items()
    }
    chart = None
    if scores := [s.psnr for x in images.values() if (s := run.scan.score(x))]:
        chart = Chart(
            "Score after each group",
            "Groups",
            "PSNR (dB)",
            [line("HiFi-Mamba", range(len(scores)), scores, dots=True)],
        )
    return Sheet({"groups": panels}, {"group_scores": chart})


@view
def mri_silenced(settings: MriSwitches) -> Sheet:
    whole, run = passes.mri_pass(ScanSettings.part_of(settings), frozenset()), _mri_pass(settings)
    change = run.image - whole.image
    panels: dict[str, Panel | None] = {
        "whole": _estimate_panel(whole, "Whole network", whole.image),
        "silenced": _estimate_panel(whole, _silenced_title(settings), run.image),
        "change": Panel(
            "Change",
            change,
            signed_scale("change", change),
            f"RMS {np.sqrt(np.mean(change**2)):.3g}",
        ),
    }
    return Sheet({"mri_silenced": panels})


@view
def mri_influence(settings: MriPixelSettings) -> Sheet:
    run, at = _mri_pass(settings), (settings.mri_y / 100, settings.mri_x / 100)
    _features(run.trace, f"{settings.unit}.low")
    scan_alone, whole = passes.mri_influence(run, settings.unit, _silenced(settings), at)
    source = _estimate_panel(run, "HiFi-Mamba's input: click a pixel", run.zero_filled)
    panels = _influence_panels(source, "This unit's scan: one direction", scan_alone, whole)
    return Sheet({"mri_influence": panels}, data={"at": at})


@view
def branch(settings: BranchSettings) -> Sheet:
    features = _features(_spectral_pass(settings).trace, f"block{settings.block}.{settings.branch}")
    return Sheet({"branch": _feature_panels(_BRANCH_PARTS[settings.branch], features)})


@view
def branches(settings: BlockSettings) -> Sheet:
    trace, block = _spectral_pass(settings).trace, f"block{settings.block}"
    weights = dict(
        zip(served.m3sr().config.branches, trace[f"{block}.weights"].tolist(), strict=True)
    )
    outputs = {name: _activity(_features(trace, f"{block}.{name}")) for name in weights}
    scale = heat_scale("activity", *outputs.values())
    panels: dict[str, Panel | None] = {
        name: Panel(_BRANCH_PARTS[name], x, scale, f"learned weight {weights[name]:.3f}")
        for name, x in outputs.items()
    }
    subbands: dict[str, Panel | None] = {}
    if "frequency" in weights:
        maps = {
            when: _activity(_features(trace, f"{block}.subbands_{when}"))
            for when in ("before", "after")
        }
        low = heat_scale("LL activity", *(x[..., 0] for x in maps.values()))
        detail = heat_scale("detail activity", *(x[..., 1:] for x in maps.values()))
        for when, x in maps.items():
            subbands |= {
                f"{name} {when}": Panel(f"{name}, {when} the scan", x[..., i], detail if i else low)
                for i, name in enumerate(_SUBBANDS)
            }
    return Sheet({"branches": panels, "branch_subbands": subbands})


@view
def spectral_silenced(settings: SpectralSwitches) -> Sheet:
    whole, run = (
        passes.spectral_pass(SceneSettings.part_of(settings), frozenset()),
        _spectral_pass(settings),
    )
    truth, change = scene_of(settings).cube, np.sqrt(np.square(run.cube - whole.cube).mean(-1))

    def band(title: str, cube: Array) -> Panel:
        score = (
            "No true spectra to score against"
            if truth is None
            else f"{m3sr.psnr(cube.clip(0, 1), truth):.2f} dB over all bands"
        )
        return Panel(f"{title}, 450 nm", cube[..., 5], Scale("reflectance", 0, 1, "light"), score)

    panels: dict[str, Panel | None] = {
        "whole": band("Whole network", whole.cube),
        "silenced": band(_silenced_title(settings), run.cube),
    }
    panels["change"] = Panel(
        "Change over all bands",
        change,
        heat_scale("RMS change", change),
        f"mean {change.mean():.2g}",
    )
    return Sheet({"spectral_silenced": panels})


@view
def spectral_influence(settings: SpectralPixelSettings) -> Sheet:
    run, at = _spectral_pass(settings), (settings.photo_y / 100, settings.photo_x / 100)
    _features(run.trace, f"block{settings.block}.spatial")
    rgb = scene_of(settings).rgb
    scan_alone, whole = passes.spectral_influence(run, rgb, settings.block, _silenced(settings), at)
    source = Panel("M3SR's input: click a pixel", rgb)
    title = "This block's spatial branch: four directions"
    panels = _influence_panels(source, title, scan_alone, whole)
    return Sheet({"spectral_influence": panels}, data={"at": at})


def _silenced(settings: MriSwitches | SpectralSwitches) -> frozenset[str]:
    return frozenset(name[3:] for name, value in settings if name.startswith("no_") and value)


def _silenced_title(settings: MriSwitches | SpectralSwitches) -> str:
    silenced = _silenced(settings)
    return f"Without {', '.join(sorted(silenced))}" if silenced else "Nothing silenced"


def _mri_pass(settings: MriSwitches) -> MriPass:
    return passes.mri_pass(ScanSettings.part_of(settings), _silenced(settings))


def _spectral_pass(settings: SpectralSwitches) -> SpectralPass:
    return passes.spectral_pass(SceneSettings.part_of(settings), _silenced(settings))


def _features(trace: Trace, name: str) -> Array:
    if name not in trace:
        raise InputError("This network has no such part.")
    return trace[name][0].numpy()


def _activity(features: Array) -> Array:
    """(H, W, ..., channels) to (H, W, ...). Means are mostly biases, so they are left out."""
    return np.sqrt(np.square(features - features.mean((0, 1))).mean(-1))


def _spectrum(features: Array) -> Array:
    """Centred amplitude, as the RMS over channels."""
    spectra = torch.fft.fft2(
        torch.from_numpy(features - features.mean((0, 1))), dim=(0, 1), norm="ortho"
    )
    return np.fft.fftshift(spectra.abs().square().mean(-1).sqrt().numpy())


def _inner_share(spectrum: Array) -> float:
    down, across = (np.fft.fftshift(np.fft.fftfreq(side)) for side in spectrum.shape)
    return float(
        (spectrum**2)[np.hypot(down[:, None], across) < 0.25].sum() / ((spectrum**2).sum() or 1)
    )


def _feature_panels(title: str, features: Array) -> dict[str, Panel | None]:
    activity, channels = _activity(features), features.shape[-1]
    caption = f"RMS over {channels} channels, each less its mean"
    panels: dict[str, Panel | None] = {
        "all": Panel(title, activity, heat_scale("activity", activity), caption)
    }
    liveliest = features.var((0, 1)).argsort()[::-1][:_CHANNELS_SHOWN]
    centred = features[..., liveliest] - features[..., liveliest].mean((0, 1))
    scale = signed_scale("less its mean", centred)
    for rank, channel in enumerate(liveliest):
        panels[f"channel{rank}"] = Panel(
            f"Channel {channel}", centred[..., rank], scale, f"No. {rank + 1} by variance"
        )
    return panels


def _estimate_panel(run: MriPass, title: str, image: Array) -> Panel:
    peak = float((run.zero_filled if run.scan.reference is None else run.scan.reference).max()) or 1
    return Panel(title, image, Scale("intensity", 0, peak), score_text(run.scan.score(image)))


def _influence_panels(
    source: Panel, title: str, scan_alone: Array, whole: Array
) -> dict[str, Panel | None]:
    scale, caption = log_scale("influence", 1, 7), "Gradient size, as a share of the largest"

    def panel(label: str, x: Array) -> Panel:
        return Panel(label, logarithm(x / (x.max() or 1), scale), scale, caption)

    return {
        "input": source,
        "scan": panel(title, scan_alone),
        "whole": panel("The whole network", whole),
    }
