"""Visitors' files. Each upload has a private folder, known only by an unguessable token."""

import re
import secrets
import shutil
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from freqcore import InputError
from freqlab.page.cache import LIFETIME_SECONDS

PREFIX = "upload-"

_DISK_BYTES = 16 * 10**9


class Uploads:
    def __init__(self, lifetime: float = LIFETIME_SECONDS) -> None:
        self._root = TemporaryDirectory(prefix="freqlab-uploads-")
        self._lifetime = lifetime
        self._kept: dict[str, tuple[Path, int, float]] = {}  # Path, bytes, last use.
        self._lock = threading.Lock()

    def add(self, files: Sequence[tuple[str, BinaryIO]]) -> str:
        """Store named files that belong together, and return their token."""
        token = PREFIX + secrets.token_urlsafe(24)
        folder = Path(self._root.name, token, "the upload")
        folder.mkdir(parents=True)
        for number, (name, content) in enumerate(files):
            path = folder / (
                re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)[-60:].strip(". ") or "file"
            )
            with (path.with_stem(f"{path.stem}-{number}") if path.exists() else path).open(
                "wb"
            ) as copy:
                shutil.copyfileobj(content, copy)
        stored = list(folder.iterdir())
        size = sum(path.stat().st_size for path in stored)
        with self._lock:
            self._kept[token] = (stored[0] if len(stored) == 1 else folder, size, time.monotonic())
        self.sweep()
        return token

    def path(self, token: str) -> Path:
        """The uploaded file, or the folder if there were several."""
        with self._lock:
            if token not in self._kept:
                raise InputError("That upload has expired. Upload it again, or choose an example.")
            path, size, _ = self._kept.pop(token)
            self._kept[token] = (path, size, time.monotonic())
        return path

    def sweep(self) -> None:
        """Delete what has lain unused too long and, while the disk is over budget, the oldest."""
        with self._lock:
            total = sum(size for _, size, _ in self._kept.values())
            for token, (_, size, used) in list(self._kept.items()):
                if total > _DISK_BYTES or time.monotonic() - used > self._lifetime:
                    del self._kept[token]
                    shutil.rmtree(Path(self._root.name, token), ignore_errors=True)
                    total -= size


uploads = Uploads()
