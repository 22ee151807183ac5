"""What the views of both networks share."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Number, String

from freqlab.costs import Cost
from freqlab.lessons import Array
from freqlab.lessons.cards import card
from freqlab.lessons.digests import Digest
from freqlab.lessons.passes import Position, heard_after, unit_of
from freqlab.server.memory import MB
from freqlab.server.settings import Settings, control, menu
from freqlab.server.sheet import Panel
from freqlab.server.workers import in_turn
from freqlab.tabs.panels import heat_scale, log_panel, log_scale, signed_scale
from freqlab.tabs.served import Offer

_STYLES = {"comment": Comment, "keyword": Keyword, "literal": String, "number": Number}


def networks(offer: Offer) -> dict[str, str]:
    """The labels of the default method, and of every other that has blocks to look into."""

    def has_blocks(name: str) -> bool:
        return bool(getattr(offer[name].weights, "config", {}).get("width"))

    return {k: label for k, label in offer.labels.items() if k == offer.default or has_blocks(k)}


def network_menu(offer: Offer) -> Any:
    return menu("Network", networks(offer), offer.default)


def config_of(offer: Offer, name: str) -> Any:
    return offer.network(name, fast=False).config


def trace_in_turn[T](work: Callable[[], T], plain: Cost) -> T:
    """Holding one block's features, to digest them, about doubles a pass's memory and time."""
    return in_turn(work, megabytes=2 * plain.bytes / MB + 60, seconds=2 * plain.seconds)


def gradients_in_turn[T](work: Callable[[], T]) -> T:
    """Their inputs are cut down to sizes at which every network stays within this."""
    return in_turn(work, megabytes=800, seconds=4)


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


def feature_panels(title: str, features: Digest) -> dict[str, Panel]:
    caption = f"Activity: RMS of {features.shape[-1]} channels"
    panels = {"all": replace(activity_panel(title, features), caption=caption)}
    scale = signed_scale("less its mean", *features.liveliest.values())
    for rank, (channel, values) in enumerate(features.liveliest.items()):
        caption = f"No. {rank + 1} by variance"
        panels[f"channel{rank}"] = Panel(f"Channel {channel}", values, scale, caption)
    return panels


def activity_panel(title: str, features: Digest) -> Panel:
    return Panel(title, features.activity, heat_scale("activity", features.activity))


def card_of(
    offer: Offer, name: str, unit: str, part: str, shapes: Mapping[str, tuple[str, tuple[int, ...]]]
) -> dict[str, Any]:
    """For cards.js. `shapes` gives a label and a shape for each name in the unit's trace."""
    network = offer.network(name, fast=False)
    facts = card(network, unit_of(network, unit), part)

    def described(names: list[str]) -> list[list[str]]:
        known = (shapes[name] for name in names if name in shapes)
        return [[label, " × ".join(map(str, shape))] for label, shape in known]

    return vars(facts) | {
        "takes": described(facts.takes),
        "gives": described(facts.gives),
        "code": {function: _highlighted(source) for function, source in facts.code.items()},
    }


def _highlighted(source: str) -> list[list[str]]:
    """Pieces of the text, each with its style."""
    pieces: list[list[str]] = []
    for kind, text in PythonLexer(ensurenl=False).get_tokens(source):
        style = next((name for name, family in _STYLES.items() if kind in family), "")
        if pieces and pieces[-1][0] == style:
            pieces[-1][1] += text
        else:
            pieces.append([style, text])
    return pieces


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
