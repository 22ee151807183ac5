"""What the server sends the page: panels, charts and text, with their numbers intact.

A view is a function from settings to a `Sheet`. Colouring, zooming and hovering then happen in
the browser; static/sheet.js is the other end of the encoding here.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from typing import Any, Literal, Self, TypeVar, get_type_hints

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from freqlab.tables import strict

ColourMap = Literal["gray", "light", "inferno", "viridis", "PuOr_r"]


class Settings(BaseModel):
    """The controls that a view depends on. Each field has the name of a control on the page."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, str_max_length=20_000)

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, values: Any) -> Any:
        return {k: v for k, v in values.items() if v != ""} if isinstance(values, dict) else values

    @classmethod
    def part_of(cls, settings: "Settings") -> Self:
        """Just this class's fields, as a cache key that other controls do not disturb."""
        return cls.model_validate(settings.model_dump(include=set(cls.model_fields)))


@dataclass(frozen=True)
class Scale:
    """Panels whose scales have one label share one colour bar and one window."""

    label: str
    low: float
    high: float
    map: ColourMap = "gray"


@dataclass(frozen=True)
class Panel:
    title: str
    values: NDArray[Any]  # (H, W) with a scale; sRGB (H, W, 3) in [0, 1] without.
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
    """One series of a chart. The styles are colour (an index), dashed and dots."""
    return {"label": label, "x": np.asarray(x).tolist(), "y": np.asarray(y).tolist(), **style}


@dataclass(frozen=True)
class Sheet:
    """Keys name elements of the page. None hides a panel or a chart."""

    viewers: dict[str, dict[str, Panel | None]] = field(default_factory=dict)
    charts: dict[str, Chart | None] = field(default_factory=dict)
    text: dict[str, str] = field(default_factory=dict)
    data: dict[str, Any] = field(default_factory=dict)  # For the tab's own script.
    error: str | None = None

    def encode(self) -> bytes:
        """The length of a JSON header, the header, then every array as 16-bit levels."""
        arrays: list[NDArray[np.uint16]] = []

        def plain(value: Any) -> Any:
            if is_dataclass(value):
                return vars(value)
            if not isinstance(value, np.ndarray):
                return value.item()
            low = float(value.min())
            step = (float(value.max()) - low) / 65535 or 1.0
            offset = sum(array.size for array in arrays)
            arrays.append(((value - low) / step + 0.5).astype("<u2", order="C"))
            return {"shape": value.shape, "offset": offset, "low": low, "step": step}

        header = json.dumps(strict(self, plain)).encode()
        header += b" " * (len(header) % 2)
        return b"".join(
            [len(header).to_bytes(4, "little"), header, *(array.data for array in arrays)]
        )


View = TypeVar("View", bound=Callable[[Any], Sheet])

VIEWS: dict[str, tuple[Callable[[Any], Sheet], type[Settings]]] = {}


def view(function: View) -> View:
    """Offer a function to the page as "module/name"."""
    name = f"{function.__module__.rpartition('.')[2]}/{function.__name__}"
    VIEWS[name] = (function, get_type_hints(function)["settings"])
    return function
