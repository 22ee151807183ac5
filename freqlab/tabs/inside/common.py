"""What the views of both networks share."""

from dataclasses import replace
from typing import Any

from freqlab.lessons import Array
from freqlab.lessons.frequencies import centred, rms
from freqlab.lessons.passes import Position, heard_after
from freqlab.server.settings import Settings, control
from freqlab.server.sheet import Panel
from freqlab.tabs.panels import heat_scale, log_panel, log_scale, signed_scale

_CHANNELS_SHOWN = 3


def position(label: str) -> Any:
    return control("number", f"{label}, %", 50, low=0, high=100)


def silenced(settings: Settings) -> frozenset[str]:
    return frozenset(name[3:] for name, value in settings if name.startswith("no_") and value)


def silenced_title(settings: Settings) -> str:
    parts = sorted(silenced(settings))
    return f"Without {', '.join(parts)}" if parts else "Nothing silenced"


def marked(settings: Settings, panels: dict[str, Panel]) -> dict[str, Panel]:
    """Panels that say what was silenced for them, on the page and in a saved figure."""
    if not silenced(settings):
        return panels
    mark = silenced_title(settings)
    return {k: replace(x, caption=f"{mark} · {x.caption}".strip(" ·")) for k, x in panels.items()}


def activity(features: Array) -> Array:
    """(H, W, ..., channels) to (H, W, ...)."""
    return rms(centred(features))


def feature_panels(title: str, features: Array) -> dict[str, Panel]:
    overall, caption = activity(features), f"RMS over {features.shape[-1]} channels"
    scale = heat_scale("activity", overall)
    panels = {"all": Panel(title, overall, scale, f"{caption}, each less its mean")}
    liveliest = features.var((0, 1)).argsort()[::-1][:_CHANNELS_SHOWN]
    shown = centred(features[..., liveliest])
    scale = signed_scale("less its mean", shown)
    for rank, channel in enumerate(liveliest):
        caption = f"No. {rank + 1} by variance"
        panels[f"channel{rank}"] = Panel(f"Channel {channel}", shown[..., rank], scale, caption)
    return panels


def influence_panels(
    settings: Settings, source: Panel, at: Position, title: str, alone: Array, whole: Array
) -> dict[str, Panel]:
    def panel(label: str, x: Array) -> Panel:
        x, scale = x / (x.max() or 1), log_scale("influence", 1, 7)
        share, rows = heard_after(x, at, 10**scale.low)
        later = f"{share:.0%} comes from after the pixel; rows reached below it: {rows}"
        return log_panel(label, x, scale, later if x.any() else "No influence")

    maps = {"scan": panel(title, alone), "whole": panel("The network", whole)}
    return {"input": source} | marked(settings, maps)
