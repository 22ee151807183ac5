"""What the server sends the page: panels, charts and text.

A view is a function from settings to a `Sheet`. Colouring, zooming and hovering then happen in
the browser. wire.py says how a sheet gets there.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Scale:
    """Panels whose scales have one label share one colour bar and one window."""

    label: str
    low: float
    high: float
    map: str = "gray"


@dataclass(frozen=True)
class Difference:
    """Two pictures that other panels show, which the browser subtracts."""

    first: NDArray[Any]
    second: NDArray[Any]
    absolute: bool = False


@dataclass(frozen=True)
class Stack:
    """Many alike planes, (H, W, planes), any of which may be shown on `scale`. For `data`."""

    values: NDArray[Any]
    scale: Scale


@dataclass(frozen=True)
class Panel:
    title: str
    # (H, W) with a scale; sRGB (H, W, 3) in [0, 1] without. If None, the caption says why.
    values: NDArray[Any] | Difference | None
    scale: Scale | None = None
    caption: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[dict[str, Any]]
    log: bool = False


def line(label: str, x: ArrayLike, y: ArrayLike, **style: Any) -> dict[str, Any]:
    """One series of a chart. `style` may hold colour (an index), dashed, dots, a spread, an
    interval's low and high, and a record of where the numbers came from, for each row of a CSV."""
    return {"label": label, "x": np.asarray(x).tolist(), "y": np.asarray(y).tolist(), **style}


@dataclass(frozen=True)
class Sheet:
    """Keys name elements of the page. None hides a panel or a chart."""

    viewers: Mapping[str, Mapping[str, Panel | None]] = field(default_factory=dict)
    charts: Mapping[str, Chart | None] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # For the tab's own script.
    aspect: float = 1  # Of the panels' pixels: width over height.
    error: str | None = None
