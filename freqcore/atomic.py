"""Writes that leave either the old file or the whole new one, whenever the process dies."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from freqcore.errors import explained


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a draft path with the same ending; it replaces `path` if the block succeeds."""
    # Right beside its target, since on Windows a file keeps the permissions of its first folder.
    draft = path.with_name(f".draft-{secrets.token_hex(8)}-{path.name[-16:]}")
    with explained(path.name):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()
