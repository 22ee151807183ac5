"""Steps 4 and 5: the scan, and why only the low stream goes through it."""

from functools import partial
from typing import Any

import numpy as np

import hifi
from freqcore.bundled import shipped
from freqcore.checkpoint import current
from freqlab.lessons import Array, scanning
from freqlab.lessons.ablations import error_by_band
from freqlab.lessons.evidence import NEGLIGIBLE_DB
from freqlab.server.cache import remembered
from freqlab.server.settings import Settings, slider
from freqlab.server.sheet import Chart, Panel, Scale, Sheet, line
from freqlab.server.workers import in_turn
from freqlab.tabs import served
from freqlab.tabs.learn.common import (
    ImageSettings,
    acquisition_of,
    band_chart,
    error_panel,
    grey,
    image_of,
    lesson,
)
from freqlab.tabs.served import MRI

_PAIR = {"one-stream": "One stream", "two-streams": "Two streams"}
_MIDDLE = np.s_[32:176, 56:200]
_OF_BAND = "Error, % of the band"


class FixedSettings(ImageSettings):
    step_size: float = slider("Step size Δ", 0.15, 0.02, 1, 0.01)
    fixed_row: int = slider("Row", 38, 1, 99, 1, unit="% down")


class SelectiveSettings(ImageSettings):
    scan_unit: int = slider("Unit", 4, 1, 8, 1)
    selective_row: int = slider("Row", 38, 1, 99, 1, unit="% down")


class BypassSettings(ImageSettings):
    bypass_step: float = slider("Step size Δ", 0.25, 0.05, 1, 0.05)


def fixed(settings: FixedSettings) -> Sheet:
    image, step = image_of(settings, 128), settings.step_size
    walk, (cycles, passed) = (
        scanning.running_average(image, step),
        scanning.frequency_response(step),
    )
    panels = [grey("The input", image), grey("The scan's output", walk.y)]
    series = [line(f"Δ = {step:g}", cycles, passed.round(4), colour=2)]
    chart = Chart("Frequency response", "Cycles per pixel", "Share let through", series)
    found = (
        f"At Δ = {step:g} it keeps {np.exp(-step):.0%} of its state at each step, "
        f"and lets through {passed[-1]:.0%} of the highest frequency."
    )
    return lesson("fixed", panels, chart, found=found, **_row(walk, settings.fixed_row))


def selective(settings: SelectiveSettings) -> Sheet:
    units = _selections(ImageSettings.part_of(settings))
    unit = min(settings.scan_unit, len(units))
    chosen = units[unit - 1]
    delta, ratios = chosen.walk.delta, chosen.at_edges
    scale = Scale("Δ", 0, float(np.percentile(delta, 99.5)), "viridis")
    panels = [
        grey("The true image", image_of(settings, 128)),
        Panel(f"Δ of channel {chosen.channel}", delta, scale),
    ]
    counts = np.histogram(ratios, (0, 0.9, 1.1, np.inf))[0]
    bars = line(
        "", range(3), counts, bars=["Lower", "Within 10%", "Higher"], colour=2, unlisted=True
    )
    chart = Chart(
        f"All {len(ratios)} channels", "Δ at edges, against smooth tissue", "Channels", [bars]
    )
    found = (
        f"In this channel Δ is {ratios[chosen.channel]:.1f} times as large at edges as in smooth "
        f"tissue. It rises there in {counts[2]} of unit {unit}'s {len(ratios)} channels, "
        f"and falls in {counts[0]}."
    )
    row = _row(chosen.walk, settings.selective_row)
    row["behind"] = _brief(image_of(settings, len(delta))[row["row"]])
    return lesson("selective", panels, chart, found=found, **row)


def bypass(settings: BypassSettings) -> Sheet:
    image, step = image_of(settings), settings.bypass_step
    round_it = scanning.scan_low_stream(image, step, guided=False) + scanning.streams(image)[1]
    results = {
        "One stream": scanning.running_average(image, step).y,
        "High goes round": round_it,
        "High guides": scanning.scan_low_stream(image, step, guided=True),
    }
    panels = [grey("The image, close up", image[_MIDDLE])]
    for name, result in results.items():
        detail = f"{scanning.fine_detail(result, image):.0%} of the finest detail"
        panels.append(grey(name, result[_MIDDLE], detail))
    errors = {name: _percent_by_band(result, image) for name, result in results.items()}
    one, around, guided = (each[-1] for each in errors.values())
    found = (
        f"The error in the highest band falls from {one:.0f}% to {around:.0f}% by going round, "
        f"and to {guided:.0f}% by guiding."
    )
    return lesson("bypass", panels, band_chart("Error in each band", _OF_BAND, errors), found=found)


def pair(settings: ImageSettings) -> Sheet:
    image, results = image_of(settings), _pair(ImageSettings.part_of(settings))
    scores = {name: hifi.psnr(result, image) for name, result in results.items()}
    panels = [grey(name, results[name], f"{scores[name]:.2f} dB") for name in _PAIR.values()]
    panels += [error_panel(f"{x}: error", results[x], image) for x in _PAIR.values()]
    errors = {name: _percent_by_band(result, image) for name, result in results.items()}
    start, one, two = scores.values()
    sizes = [sum(x.numel() for x in current(shipped(name)).tensors.values()) for name in _PAIR]
    found = (
        f"On this image zero-filling scores {start:.2f} dB, one stream {one:.2f} dB, "
        f"and two streams {two:.2f} dB. They have {sizes[0]:,} and {sizes[1]:,} parameters."
    )
    answer = "close" if abs(two - one) < NEGLIGIBLE_DB else "two" if two > one else "one"
    chart = band_chart("Error in each band", _OF_BAND, errors, colours=(7, 0, 1))
    return lesson("pair", panels, chart, found=found, answer=answer)


ALL = (fixed, selective, bypass, pair)


def _row(walk: scanning.Walk, percent: int) -> dict[str, Any]:
    """For player.js: each quantity along one row, as lists. The state that moves most is first."""
    row = max(1, percent * len(walk.u) // 100)
    states = np.argsort(-np.ptp(walk.h[row], axis=0))
    tracks = {name: [_brief(getattr(walk, name)[row])] for name in ("u", "delta", "y")}
    tracks |= {name: [_brief(getattr(walk, name)[row, :, i]) for i in states] for name in "BCh"}
    return {
        "tracks": tracks,
        "A": _brief(walk.A[states]),
        "D": walk.D,
        "before": _brief(walk.h[row - 1, -1, states]),
        "row": row,
        "rows": len(walk.u),
    }


def _brief(values: Array) -> list[float]:
    return [float(f"{value:.5g}") for value in values]


def _percent_by_band(result: Array, image: Array) -> Array:
    return 100 * error_by_band(result - image) / error_by_band(image).clip(1e-9)


@remembered
def _selections(settings: Settings) -> list[scanning.Selection]:
    (measurement, _), image = acquisition_of(settings).prepared(served.device()), image_of(settings)
    work = partial(scanning.selections, MRI.network(fast=False), measurement, image)
    return in_turn(work, megabytes=150, seconds=0.5)


@remembered
def _pair(settings: Settings) -> dict[str, Array]:
    acquired, device = acquisition_of(settings), served.device()

    def both() -> dict[str, Array]:
        return {x: acquired.image(checkpoint=shipped(k), device=device) for k, x in _PAIR.items()}

    results = {MRI.labels[MRI.baseline]: acquired.image(method=MRI.baseline)} | in_turn(both)
    return {name: np.abs(result) for name, result in results.items()}
