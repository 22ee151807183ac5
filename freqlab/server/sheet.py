"""What the server sends the page: panels, charts and text, with their numbers intact.

A view is a function from settings to a `Sheet`. Colouring, zooming and hovering then happen in
the browser; static/sheet.js is the other end of the encoding here.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from freqlab.tables import strict


@dataclass(frozen=True)
class Scale:
    """Panels whose scales have one label share one colour bar and one window."""

    label: str
    low: float
    high: float
    map: str = "gray"


@dataclass(frozen=True)
class Panel:
    title: str
    # (H, W) with a scale; sRGB (H, W, 3) in [0, 1] without. If None, the caption says why.
    values: NDArray[Any] | None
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

    def encode(self) -> bytes:
        """The length of a JSON header, the header, then every array as 16-bit levels.

        If an array has `gaps`, its top level stands for NaN.
        """
        arrays: list[NDArray[np.uint16]] = []

        def plain(value: Any) -> Any:
            if is_dataclass(value):
                return vars(value)
            if not isinstance(value, np.ndarray):
                return value.item()
            gaps = bool(np.isnan(value.max()))
            known = np.nan_to_num(value) if gaps else value
            low = float(known.min())
            step = (float(known.max()) - low) / (65535 - gaps) or 1.0
            offset = sum(array.size for array in arrays)
            levels = (value - low) / step + 0.5
            arrays.append((np.fmin(levels, 65535) if gaps else levels).astype("<u2", order="C"))
            return {"shape": value.shape, "offset": offset, "low": low, "step": step, "gaps": gaps}

        header = json.dumps(strict(self, plain)).encode()
        header += b" " * (len(header) % 2)
        return b"".join([len(header).to_bytes(4, "little"), header, *(x.data for x in arrays)])
