"""Folders and zip archives."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from freqcore.errors import InputError
from freqcore.files.limits import MAX_FILE_BYTES, MAX_FILES

_CLUTTER = ("__MACOSX", "Thumbs.db", "desktop.ini", "DICOMDIR")


def files_under(folder: Path) -> list[Path]:
    """Every file below a folder, less what systems leave there, with 2 sorted before 10."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(
            part.startswith(".") or part in _CLUTTER for part in path.relative_to(folder).parts
        )
    ]
    return sorted(files, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(12), str(path)))


def companion(path: Path, endings: Sequence[str]) -> Path | None:
    """The other half of a pair: the file with the first of these endings, in either case.

    An ending replaces the file's own or follows it, as in x.hdr and x.raw.hdr beside x.raw.
    """
    stems = (path.name, Path(path.name.removesuffix(".gz")).stem)
    for stem, ending in product(stems, endings):
        for name in (stem + ending, stem + ending.upper()):
            with suppress(OSError):  # The name may be longer than the system allows.
                if name != path.name and (other := path.with_name(name)).is_file():
                    return other
    return None


@contextmanager
def members(path: Path) -> Iterator[list[Path]]:
    """The files in a folder, or in a zip archive that stays unpacked while the block lasts."""
    with TemporaryDirectory(prefix="freqlab-") as folder:
        if path.is_file():
            _unpack(path, folder)
        files = files_under(Path(folder) if path.is_file() else path)
        _check_count(len(files))
        yield files


def _unpack(path: Path, folder: str) -> None:
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        _check_count(len(entries))
        if sum(entry.file_size for entry in entries) > MAX_FILE_BYTES:
            raise InputError(f"it unpacks to more than the limit of {MAX_FILE_BYTES // 10**9} GB.")
        if any(entry.flag_bits & 1 for entry in entries):
            raise InputError("the archive has a password. Unpack it first.")
        archive.extractall(folder)


def _check_count(files: int) -> None:
    if not 0 < files <= MAX_FILES:
        raise InputError(f"it holds {files:,} files; from 1 to {MAX_FILES:,} are accepted.")
