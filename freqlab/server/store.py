"""Visitors' files. Each set has a private folder, known only by an unguessable token."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from freqcore import InputError
from freqlab.server.cache import LIFETIME_SECONDS

_DISK_BYTES = 16 * 10**9


class Store:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._kept: dict[str, tuple[TemporaryDirectory[str], int, float]] = {}  # Bytes, last use.
        self._lock = threading.Lock()

    @contextmanager
    def new(self) -> Iterator[tuple[str, Path]]:
        """A token and a folder to fill, which is kept only if that succeeds."""
        token = f"{self.kind}-{secrets.token_urlsafe(24)}"
        home = TemporaryDirectory(prefix=f"freqlab-{self.kind}-", ignore_cleanup_errors=True)
        (folder := Path(home.name, f"the {self.kind}")).mkdir()
        try:
            yield token, folder
        except BaseException:
            home.cleanup()
            raise
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        with self._lock:
            self._kept[token] = (home, size, time.monotonic())
        self.sweep()

    def folder(self, token: str) -> Path:
        with self._lock:
            if token not in self._kept:
                kind = self.kind
                raise InputError(f"That {kind} has expired. {kind.capitalize()} it again.")
            home, size, _ = self._kept.pop(token)
            self._kept[token] = (home, size, time.monotonic())
        return Path(home.name, f"the {self.kind}")

    def sweep(self, lifetime: float = LIFETIME_SECONDS) -> None:
        """Delete what has lain unused too long and, while the disk is over budget, the oldest."""
        with self._lock:
            total = sum(size for _, size, _ in self._kept.values())
            for token, (home, size, used) in list(self._kept.items()):
                if total > _DISK_BYTES or time.monotonic() - used >= lifetime:
                    del self._kept[token]
                    home.cleanup()
                    total -= size


uploads, exports = Store("upload"), Store("export")


def is_upload(name: str) -> bool:
    return name.startswith("upload-")


def add_upload(files: Sequence[tuple[str, BinaryIO]]) -> str:
    """Store named files that belong together, and return their token."""
    if not files:
        raise InputError("No file was sent.")
    with uploads.new() as (token, folder):
        for number, (name, content) in enumerate(files):
            safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)[-60:].strip(". ") or "file"
            if (path := folder / safe).exists():
                path = path.with_stem(f"{path.stem}-{number}")
            with path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    return token


def upload_path(token: str) -> Path:
    """The uploaded file, or the folder if there were several."""
    first, *others = uploads.folder(token).iterdir()
    return first.parent if others else first
