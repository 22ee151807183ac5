"""What both tabs' "Side by side" folds share."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from freqcore import NotApplicable
from freqcore.files.record import Record
from freqlab.bench import saved
from freqlab.bench.figure import SUFFIXES, Box, Comparison, box_at
from freqlab.bench.sources import Saved
from freqlab.jobs import provenance
from freqlab.server.settings import Settings, menu
from freqlab.server.sheet import Panel, Sheet
from freqlab.server.store import exports, is_upload, upload_path
from freqlab.server.workers import in_turn
from freqlab.tables import Row, cell, write_csv
from freqlab.tabs.exports import prefix_for
from freqlab.tabs.served import Offer

UPLOADED = "Your upload"

_FIGURE_MEGABYTES, _FIGURE_BYTES = 400, 10**8
_HEADINGS = {"psnr": "PSNR (dB)", "angle": "Angle (°)", "milliseconds": "Time (ms)"}


def place(offer: Offer, number: int) -> Any:
    """One of four menus. They start on our network, any of the host's methods, and the rest."""
    networks = [name for name, method in offer.table.items() if method.weights]
    plain = [name for name, method in offer.table.items() if not method.needs_coils]
    first = [
        *dict.fromkeys([offer.default, *offer.hosts, *networks, *plain, "none"]),
        *["none"] * 4,
    ]
    return menu(f"Method {number}", offer.labels | {"none": "None"}, first[number - 1])


def upload_menu(of: str) -> Any:
    return menu("A result of your own", {"none": "None"}, uploads=True, of=of)


def format_menu() -> Any:
    return menu("Figure", {suffix[1:]: suffix[1:].upper() for suffix in SUFFIXES})


def chosen(settings: Settings, prefix: str) -> list[str]:
    """Methods' names, and last any upload's token."""
    names = (getattr(settings, f"{prefix}_{end}") for end in (1, 2, 3, 4, "result"))
    return [name for name in dict.fromkeys(names) if name != "none"]


def label_of(offer: Offer, name: str) -> str:
    return UPLOADED if is_upload(name) else offer.labels[name]


def is_made_elsewhere(offer: Offer, name: str) -> bool:
    return is_upload(name) or isinstance(offer[name].function, Saved)


def note_on(offer: Offer, name: str) -> str:
    if is_made_elsewhere(offer, name):
        return "As saved: it follows no control."
    return offer[name].caveat


def record_of(offer: Offer, name: str) -> Record:
    return {"method": "upload"} if is_upload(name) else provenance(offer[name])


def time_of(seconds: float | None) -> Row:
    return {"milliseconds": round(1000 * seconds)} if seconds else {}


def result_file(offer: Offer, name: str, given: str, source: Path, problem: str) -> Path:
    """Of a method that `is_made_elsewhere`, for the input called `given`."""
    if is_upload(name):
        return upload_path(name)
    if is_upload(given):  # Or a visitor could get the host's files by guessing their names.
        raise NotApplicable(f"{name} has results for the examples only. Upload one for your input.")
    return saved.find(offer[name].function.folder, source, problem)  # type: ignore[union-attr]


def in_slots(images: Sequence[Panel], errors: Sequence[Panel | None]) -> dict[str, Panel | None]:
    """For the viewer, whose spare slots are hidden."""
    rows: dict[str, dict[int, Any]] = {
        "image": dict(enumerate(images, 1)),
        "error": dict(enumerate(errors, 1)),
    }
    return {f"{kind}{n}": row.get(n) for kind, row in rows.items() for n in range(1, 6)}


def table(rows: Sequence[Row]) -> list[list[str]]:
    """For bench.js: the headings, and then the rows."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    known = [{name: x for name, x in row.items() if x == x} for row in rows]  # NaN is left blank.
    body = [[cell(name, row.get(name, "")) for name in names] for row in known]
    return [[_HEADINGS.get(x, x.upper() if x != "method" else "Method") for x in names], *body]


class _View(BaseModel):
    zoom: float = Field(gt=1, le=64)
    x: float = Field(ge=0, le=1)
    y: float = Field(ge=0, le=1)


def zoomed_to(view: str) -> Box | None:
    """What a viewer shows, unless that is the whole picture."""
    with suppress(ValidationError):
        seen = _View.model_validate_json(view)
        return box_at(seen.x, seen.y, 1 / seen.zoom)
    return None


def exported(
    comparison: Comparison, box: Box | None, rows: Sequence[Row], source: Path, format: str
) -> Sheet:
    """The figure and, if there are any, its scores."""
    with exports.new(_FIGURE_BYTES) as folder:
        files = [folder / f"{prefix_for(source, 'methods')}figure.{format}"]
        in_turn(lambda: comparison.save(files[0], box), megabytes=_FIGURE_MEGABYTES, seconds=2)
        if rows:
            files.append(folder / f"{prefix_for(source, 'methods')}scores.csv")
            write_csv(files[1], rows)
        return Sheet(data={"token": exports.keep(folder), "names": [path.name for path in files]})
