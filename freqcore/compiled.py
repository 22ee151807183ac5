"""Numba kernels that release the GIL, and are compiled once for each machine."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit


def kernel(function: Callable[..., Any]) -> Any:
    """With nowhere to write, as on a read-only install, it is compiled once for each process."""
    compiled = njit(nogil=True)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
