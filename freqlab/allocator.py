"""What the `freqlab` program changes about its own process. The library never does this."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # From malloc.h.
_GLIBC = platform.libc_ver()[0] == "glibc"


def keep_freed_memory() -> None:
    """Have glibc keep up to 512 MB of freed memory, which it would hand back after every layer.

    Page faults can cost a large tensor more time than its arithmetic. Anyone who has tuned the
    allocator through the environment is left alone.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if _GLIBC and not tuned:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 512 * 2**20)
        mallopt(_ARENA_MAX, 1)  # Or each of a server's threads would keep a hoard of its own.


def return_freed_memory() -> None:
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@contextmanager
def returning_freed_memory(seconds: float = 2) -> Iterator[None]:
    """Have glibc hand back its free pages this often, for long work whose result needs the room."""
    done = threading.Event()

    def trim() -> None:
        while not done.wait(seconds):
            return_freed_memory()

    threading.Thread(target=trim, daemon=True).start()
    try:
        yield
    finally:
        done.set()
