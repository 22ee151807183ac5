"""Visitors' files. Each set has a private folder, known only by an unguessable token."""

import base64
import hashlib
import re
import secrets
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import BinaryIO

from freqcore import InputError
from freqlab.server.home import home
from freqlab.server.memory import LIFETIME_SECONDS

DISK_BYTES = 16 * 10**9  # For uploads, and as much again for exports.


@dataclass
class _Folder:
    path: Path
    size: int
    used: float


class Store:
    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._kept: dict[str, _Folder] = {}  # The least recently used comes first.
        self._promised = 0  # Bytes that are being written.
        self._lock = threading.RLock()

    def __contains__(self, token: str) -> bool:
        return token in self._kept

    @contextmanager
    def new(self, size: int) -> Iterator[Path]:
        """A folder with room for `size` bytes, which is deleted unless the block `keep`s it."""
        with self._lock:
            if self._promised + size > DISK_BYTES:
                raise InputError(f"Too many large {self.kind}s are under way. Try again soon.")
            self._promised += size
        self.sweep()
        try:
            (folder := Path(mkdtemp(prefix=self.kind, dir=home()), f"the {self.kind}")).mkdir()
            try:
                yield folder
            finally:
                if folder not in [each.path for each in list(self._kept.values())]:
                    shutil.rmtree(folder.parent, ignore_errors=True)
        finally:
            with self._lock:
                self._promised -= size

    def keep(self, folder: Path, key: str | None = None) -> str:
        token = f"{self.kind}-{key or secrets.token_urlsafe(24)}"
        size = sum(path.stat().st_size for path in folder.rglob("*"))
        with self._lock:
            self._kept.setdefault(token, _Folder(folder, size, time.monotonic()))
        return token

    def move(self, token: str, parent: Path) -> Path:
        """Put a folder below `parent`, under its token. It expires and counts as before."""
        (parent / token).mkdir(mode=0o700, parents=True)
        old = self.folder(token)
        for path in old.iterdir():
            path.chmod(0o600)  # Others may be able to read `parent`.
        new = Path(shutil.move(old, parent / token))
        with self._lock:
            self._kept[token].path = new
        old.parent.rmdir()
        return new

    def folder(self, token: str) -> Path:
        with self._lock:
            if token not in self._kept:
                kind = self.kind
                raise InputError(f"That {kind} has expired. {kind.capitalize()} it again.")
            self._kept[token] = kept = self._kept.pop(token)
            kept.used = time.monotonic()
        return kept.path

    def sweep(self, lifetime: float = LIFETIME_SECONDS) -> None:
        """Delete what has lain unused too long and, while the disk is over budget, the oldest."""
        doomed = []
        with self._lock:
            total = self._promised + sum(each.size for each in self._kept.values())
            for token, each in list(self._kept.items()):
                if total > DISK_BYTES or time.monotonic() - each.used >= lifetime:
                    doomed.append(self._kept.pop(token))
                    total -= each.size
        for each in doomed:
            shutil.rmtree(each.path.parent, ignore_errors=True)


uploads, exports = Store("upload"), Store("export")


def is_upload(name: object) -> bool:
    return isinstance(name, str) and name.startswith("upload-")


def add_upload(files: Sequence[tuple[str, BinaryIO]], secret: str = "") -> str:
    """Store named files that belong together, and return their token.

    The same files with the same secret get the same token, on any server. So a browser can send
    them again after a restart, and carry on.
    """
    if not files:
        raise InputError("No file was sent.")
    digest = hashlib.sha256((secret if len(secret) >= 32 else secrets.token_hex()).encode())
    sizes = [content.seek(0, 2) for _, content in files]
    with uploads.new(sum(sizes)) as folder:
        for number, (name, content) in enumerate(files):
            safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", name)[-60:].strip(". ") or "file"
            if (path := folder / safe).exists():
                path = path.with_stem(f"{path.stem}-{number}")
            digest.update(ascii((path.name, sizes[number])).encode())
            content.seek(0)
            with path.open("wb") as copy:
                for block in iter(partial(content.read, 2**20), b""):
                    digest.update(block)
                    copy.write(block)
        return uploads.keep(folder, base64.urlsafe_b64encode(digest.digest()[:24]).decode())


def upload_path(token: str) -> Path:
    """The uploaded file, or the folder if there were several."""
    first, *others = uploads.folder(token).iterdir()
    return first.parent if others else first
