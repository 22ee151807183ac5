"""Thread counts and the allocator, which only a program that owns its process may touch."""

import threading
import time

import psutil
import torch

from freqlab.allocator import return_freed_memory
from freqlab.server.memory import MB, memory
from freqlab.server.turns import turns

_WORTH_A_TRIM = 300 * MB
_MARGIN, _WATCH_SECONDS = 450 * MB, 0.2  # Memory grows by less than this between two looks.

_cores: int | None = None


def take_over() -> None:
    """Side by side, jobs use the cores better than one job's threads do."""
    global _cores
    turns.lanes = _cores = torch.get_num_threads()
    threading.Thread(target=_watch_memory, daemon=True).start()


def _watch_memory() -> None:
    """Claims know nothing of what the allocator and the libraries keep, so measure as well."""
    process = psutil.Process()

    def excess() -> int:
        return process.memory_info().rss + _MARGIN - memory.budget

    while True:
        time.sleep(_WATCH_SECONDS)
        if excess() > 0:
            return_freed_memory()
            memory.shed(excess())


def use_cores(*, heavy: bool) -> None:
    """One for light work, and for heavy work its share of them.

    PyTorch keeps a count for each thread, and a new thread takes the count last set.
    """
    if _cores:
        count = max(1, _cores // max(1, len(turns.running))) if heavy else 1
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)


def make_way_for(size: int) -> None:
    """Large blocks are mapped afresh, so the freed memory that the heap keeps would add to them."""
    if _cores and size >= _WORTH_A_TRIM:
        return_freed_memory()
