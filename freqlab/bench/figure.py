"""A figure for a paper: methods side by side, with zoomed insets and errors on one scale."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from scipy.ndimage import laplace, uniform_filter

from freqcore import InputError
from freqcore.atomic import atomic_path
from freqlab.lessons import Array
from freqlab.tables import printable

SUFFIXES = (".png", ".pdf", ".svg")

Box = tuple[float, float, float, float]  # Left, top, width and height, as shares of the picture.

_INCHES, _DPI = 1.9, 300  # Of a panel's width.
_INSET, _ZOOM = 0.42, 0.17  # Shares of a panel: the inset's, and by default what it shows.
_MARK = "#ffd500"
# Text stays text, both as typed and for an editor.
_STYLE: Any = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42, "svg.fonttype": "none"}
_styling = threading.Lock()  # matplotlib's style is the whole process's.


@dataclass(frozen=True)
class Column:
    title: str
    image: Array  # (H, W), from 0 to the comparison's peak.
    caption: str = ""
    error: Array | None = None  # (H, W)


@dataclass(frozen=True)
class Comparison:
    """The first column is the truth, if that is known. Its error's place shows the input."""

    title: str
    columns: Sequence[Column]
    given: Column  # The mask, or the photo, (H, W, 3).
    peak: float
    error_label: str
    aspect: float = 1  # A pixel's width over its height.
    notes: Sequence[str] = ()

    def save(self, path: Path, box: Box | None = None) -> None:
        """`box` is what the insets show: by default, the first column's finest detail."""
        import matplotlib

        check_name(path)
        with _styling, matplotlib.rc_context(_STYLE), atomic_path(path) as draft:
            self.drawn(box).savefig(draft, format=path.suffix[1:].lower(), dpi=_DPI)

    def drawn(self, box: Box | None = None) -> Any:
        """As a matplotlib `Figure`."""
        from matplotlib.figure import Figure

        errors = [x.error for x in self.columns if x.error is not None]
        cells = [[*self.columns], [self.given, *self.columns[1:]]]
        cells = cells if errors else [[self.given, *self.columns]]
        (height, width), count = self.given.image.shape[:2], len(cells[0])
        tall = _INCHES * np.clip(height / width / self.aspect, 0.3, 2)
        wrap = int(15 * _INCHES * count)
        notes = "\n".join(fill(printable(note), wrap) for note in self.notes)
        size = (_INCHES * count + 0.7, (tall + 0.3) * len(cells) + 0.4 + 0.12 * notes.count("\n"))
        figure = Figure(size, layout="compressed")
        grid = figure.subplots(len(cells), count, squeeze=False)
        box = box or _most_detail(self.columns[0].image)
        top = max([float(np.nanquantile(x, 0.995)) for x in errors], default=0) or 1
        for (row, place), axes in np.ndenumerate(grid):
            column = cells[row][place]
            axes.set(xticks=[], yticks=[])
            if column is self.given:
                self._show(axes, column.image, None, "gray", 1)
            elif row:
                bar = self._show(axes, column.error, box, "inferno", top)
                continue
            else:
                self._show(axes, column.image, box, "gray", self.peak)
            (axes.set_xlabel if row else axes.set_title)(fill(printable(column.title), 28), size=8)
            if not row:
                axes.set_xlabel(column.caption, size=7)
        if errors:
            figure.colorbar(bar, ax=grid[1], label=self.error_label, extend="max", pad=0.01)
        figure.suptitle(fill(printable(self.title), wrap), size=9)
        if notes:
            figure.supxlabel(notes, size=6)
        return figure

    def _show(self, axes: Any, values: Any, box: Box | None, colours: str, top: float) -> Any:
        style = {"cmap": colours, "vmin": 0, "vmax": top, "aspect": 1 / self.aspect}
        shown = axes.imshow(values, **style)
        if box is not None:
            (height, width), (left, upper, across, down) = values.shape, box
            # The inset goes in the corner that is farthest from what it shows.
            corner = (
                (1 - _INSET) * (left + across / 2 < 0.5),
                (1 - _INSET) * (upper + down / 2 > 0.5),
            )
            inset = axes.inset_axes((*corner, _INSET, _INSET), xticks=[], yticks=[])
            inset.imshow(values, interpolation="nearest", **style)
            x, y = left * width - 0.5, upper * height - 0.5
            inset.set(xlim=(x, x + across * width), ylim=(y + down * height, y))
            inset.spines[:].set_color(_MARK)
            axes.indicate_inset(
                (x, y, across * width, down * height), edgecolor=_MARK, alpha=1, lw=0.6
            )
        return shown


def check_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"A figure's name must end in one of {', '.join(SUFFIXES)}.")


def box_at(x: float, y: float, side: float) -> Box:
    """Round a point, but inside the picture. All are shares of it."""
    return (min(max(x - side / 2, 0), 1 - side), min(max(y - side / 2, 0), 1 - side), side, side)


def _most_detail(image: Array) -> Box:
    """Outlines count for less than texture, and the rim for less than the middle."""
    height, width = image.shape
    edges = np.sqrt(np.abs(laplace(np.nan_to_num(image))))
    detail = uniform_filter(edges, [max(1, int(_ZOOM * x)) for x in image.shape], mode="constant")
    detail *= np.sqrt(np.outer(np.hanning(height), np.hanning(width)))
    row, column = np.unravel_index(detail.argmax(), detail.shape)
    return box_at(float(column / width), float(row / height), _ZOOM)
