"""A data set's manifest.csv, as spreadsheets and people write it."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from freqcore import InputError
from freqcore.files.folders import files_under
from freqcore.files.limits import reading


def read_anatomy(folder: Path) -> dict[Path, str]:
    """What each file or series shows, if a manifest with "file" and "anatomy" columns says."""
    manifest = next((p for p in folder.glob("*") if p.name.lower() == "manifest.csv"), None)
    if manifest is None or not manifest.stat().st_size:
        return {}
    paths = {path for file in files_under(folder) for path in (file, file.parent)}
    by_key = {_key(bytes(p.relative_to(folder)).decode(errors="replace")): p for p in paths}
    anatomies: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    with reading(manifest):
        rows = list(_rows(manifest))
        for name, anatomy in rows:
            if path := folder / name if folder / name in paths else by_key.get(_key(name)):
                anatomy = spellings.setdefault(_key(anatomy), anatomy)
                if anatomies.setdefault(path, anatomy) != anatomy:
                    raise InputError(f"it gives {name} two anatomies.")
        if rows and not anatomies:
            raise InputError(f"none of its files, such as {rows[0][0]}, is in its folder.")
    return anatomies


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", Path(text.replace("\\", "/")).as_posix().casefold())


def _rows(manifest: Path) -> Iterator[tuple[str, str]]:
    """Each file and its anatomy. The header, wherever it is, shows what parts the cells."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(manifest.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    for delimiter in ",;\t|":
        lines = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        for header in ([cell.strip().lower() for cell in line] for line in lines):
            if {"file", "anatomy"} <= set(header):
                for line in lines:
                    row = dict(zip(header, map(str.strip, line), strict=False))
                    if row.get("file") and row.get("anatomy"):
                        yield row["file"], row["anatomy"]
                return
