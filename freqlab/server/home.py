"""The private folder that holds all of a server's temporary files.

The server holds a lock in it, which the system releases however the process ends. So the next
server can tell a dead one's folder from a living one's.
"""

import shutil
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import BaseFileLock, FileLock

_PREFIX, _LOCK, _READY = "freqlab-server-", "lock", "locked"

_made: list[tuple[TemporaryDirectory[str], BaseFileLock]] = []
_making = threading.Lock()


def home() -> Path:
    with _making:
        if not _made:
            folder = TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
            (lock := FileLock(Path(folder.name, _LOCK), thread_local=False)).acquire()
            Path(folder.name, _READY).touch()
            _made.append((folder, lock))
        return Path(_made[0][0].name)


def delete_home() -> None:
    with _making:
        while _made:
            folder, lock = _made.pop()
            lock.release()
            folder.cleanup()


def delete_abandoned_homes() -> None:
    for folder in Path(gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It is locked, or another user's.
            if not folder.is_symlink() and (folder / _READY).exists():
                with FileLock(folder / _LOCK, blocking=False):
                    pass
                shutil.rmtree(folder)
