"""Tuning of the C allocator, for programs that FreqLab owns. The library never calls it."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # From malloc.h.


def keep_freed_memory() -> None:
    """Reuse freed tensors' memory; glibc would hand it back, and fault it in again page by page."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 512 * 2**20)
        mallopt(_ARENA_MAX, 1)  # Or each of a server's threads would keep a hoard of its own.
