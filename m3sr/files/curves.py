"""Small tables against wavelength: a camera's sensitivities, a light, or a reference spectrum."""

import csv
import json
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.limits import reading
from m3sr.files.bands import check_coverage, in_nanometres
from m3sr.physics.colorimetry import WAVELENGTHS

Values = NDArray[np.float64]
Table = tuple[list[str], Values]  # The columns' names, if any, and (rows, columns).

_MOST_BYTES = 2 * 10**6
_WAVELENGTH = re.compile(r"(?i)wave|lambda|λ|^\W*(nm|wl)\b")
_CHANNELS = [re.compile(rf"(?i)(?<![a-z])({c}|{c[0]})(?![a-z])") for c in ("red", "green", "blue")]
_NUMBER = re.compile(r"[-+]?(\d*[.,]\d+|\d+\.?)(e[-+]?\d+)?", re.IGNORECASE)


def read_sensitivity(path: str | Path) -> Values:
    """(31, 3), from a CSV file of wavelength, red, green and blue, or from rawtoaces's JSON."""
    with reading(Path(path)):
        names, wavelengths, values = _read(Path(path))
        named = [[i for i, name in enumerate(names) if rule.search(name)] for rule in _CHANNELS]
        if all(named):  # There may be two greens.
            values = np.stack([values[:, columns].mean(1) for columns in named], axis=1)
        elif values.shape[1] == 3:
            values = values[:, np.argsort(-(wavelengths @ values) / values.sum(0).clip(1e-30))]
        else:
            raise InputError(
                f"it has {values.shape[1]} column(s) beside the wavelengths. "
                "A camera needs three, or some named R, G and B."
            )
        return np.stack([np.interp(WAVELENGTHS, wavelengths, x) for x in values.T], axis=1)


def read_spectrum(path: str | Path) -> Values:
    """(31,), from a table of wavelength and value."""
    with reading(Path(path)):
        _, wavelengths, values = _read(Path(path))
        if values.shape[1] != 1:
            raise InputError(
                f"it has {values.shape[1]} columns beside the wavelengths. A spectrum needs one."
            )
        if values.min() < -0.05 * values.max():
            raise InputError(f"a spectrum cannot be negative, but it falls to {values.min():g}.")
        return banded(wavelengths, values[:, 0].clip(0))


def banded(wavelengths: Values, values: Values) -> Values:
    """A fine table is averaged over each band, so as not to miss a lamp's narrow lines."""
    step = min(10.0, float(np.median(np.diff(wavelengths))))
    offsets = np.linspace(-10, 10, 2 * round(10 / step) + 1)
    samples = np.interp(WAVELENGTHS[:, None] + offsets, wavelengths, values)
    return np.average(samples, axis=1, weights=10 - np.abs(offsets))


def _read(path: Path) -> tuple[list[str], Values, Values]:
    """The names of the value columns, rising wavelengths in nm, and (wavelengths, columns)."""
    from bs4 import UnicodeDammit

    if path.stat().st_size > _MOST_BYTES:
        raise InputError(f"a table of curves may be {_MOST_BYTES // 10**6} MB at most.")
    text = UnicodeDammit(path.read_bytes(), ["utf-8"]).unicode_markup or ""
    names, table = _rawtoaces(text) if text.lstrip().startswith("{") else _delimited(text)
    if not np.isfinite(table).all():
        raise InputError("it holds NaN or infinite values.")
    axis = next((i for i, name in enumerate(names) if _WAVELENGTH.search(name)), 0)
    table = np.unique(table, axis=0)
    table = table[table[:, axis].argsort()]
    wavelengths, values = in_nanometres(table[:, axis]), np.delete(table, axis, axis=1)
    if len(repeated := wavelengths[1:][np.diff(wavelengths) < 1e-3]):
        raise InputError(f"it has different values for {repeated[0]:g} nm.")
    check_coverage(wavelengths[0], wavelengths[-1])
    if not (values > 0).any():
        raise InputError("it has no value above zero beside the wavelengths.")
    return names[:axis] + names[axis + 1 :], wavelengths, values


def _rawtoaces(text: str) -> Table:
    if "spectral_data" not in (document := json.loads(text)):
        raise InputError("it has no spectral_data, as rawtoaces's JSON files do.")
    names, rows = (document["spectral_data"][part]["main"] for part in ("index", "data"))
    return ["nm", *names], np.array([[nm, *np.ravel(row)] for nm, row in rows.items()], float)


def _delimited(text: str) -> Table:
    """The rows that hold numbers. Titles and notes around it are passed over."""
    lines = text.replace("−", "-").splitlines()

    def split(delimiter: str) -> list[tuple[int, list[str]]]:
        rows = (next(csv.reader([x], delimiter=delimiter, skipinitialspace=True)) for x in lines)
        cells = ([cell.strip() for cell in row] for row in rows)
        return [(number, row) for number, row in enumerate(cells, 1) if any(row)]

    def count(row: list[str]) -> int:
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)

    # A comma comes last, since beside any other delimiter it is a decimal mark.
    rows = max(map(split, ";\t| ,"), key=lambda rows: sum(count(row) > 1 for _, row in rows))
    numeric = [i for i, (_, row) in enumerate(rows) if 1 < count(row) >= sum(map(bool, row)) / 2]
    if len(numeric) < 4 or count(rows[numeric[0]][1]) > len(numeric):
        raise InputError("it needs a row for each wavelength, with the wavelength and its values.")
    first, last = numeric[0], numeric[-1]
    # A row at either end that has a wavelength and no value is a fault, and not a title.
    while first and count(rows[first - 1][1][:1]):
        first -= 1
    while last + 1 < len(rows) and count(rows[last + 1][1][:1]):
        last += 1
    body = rows[first : last + 1]
    width = max(len(row) for _, row in body)
    body = [(number, row + [""] * (width - len(row))) for number, row in body]
    header = rows[first - 1][1] if first else []
    body = [(number, row) for number, row in body if row != header and row[0][:1] != "#"]
    used = [i for i in range(width) if 2 * count([row[i] for _, row in body]) > len(body)]
    for number, row in body:
        if wrong := [row[i] for i in used if not _NUMBER.fullmatch(row[i])]:
            raise InputError(f"line {number} has {wrong[0][:20]!r} where a number belongs.")
    table = np.array([[row[i].replace(",", ".") for i in used] for _, row in body], float)
    if len(used) > 2 and (np.diff(table[:, 0]) == 1).all() and table[0, 0] <= 1:  # Row numbers.
        table, used = table[:, 1:], used[1:]
    return [header[i] for i in used] if len(header) > used[-1] else [], table
