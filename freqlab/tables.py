"""Rows of results as CSV, JSON and plain text."""

import csv
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from freqcore.atomic import atomic_path

Row = dict[str, Any]

_FORMATS = {"psnr": ".2f", "ssim": ".4f", "nmse": ".4f", "rmse": ".4f", "angle": ".2f"}


def write_csv(path: Path, rows: Sequence[Row]) -> None:
    # The byte order mark makes Excel read the text as UTF-8, which a file's name may not be.
    with (
        atomic_path(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)


def _inert(value: Any) -> Any:
    """Keep a spreadsheet from running a file's name as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


def strict(value: Any, default: Callable[[Any], Any] | None = None) -> Any:
    """JSON has no infinity or NaN, so such scores become null."""
    return json.loads(json.dumps(value, default=default), parse_constant=lambda _: None)


def as_json(value: Any) -> str:
    return json.dumps(strict(value), indent=1)


def cell(name: str, value: Any) -> str:
    return (
        format(value, _FORMATS.get(name, "g"))
        if isinstance(value, float)
        else printable(str(value))
    )


def printable(text: str) -> str:
    """Keep a file's name from steering the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def as_text(rows: Sequence[Row]) -> str:
    """An aligned table, which is also Markdown."""
    lines = [list(rows[0]), *([cell(*item) for item in row.items()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
