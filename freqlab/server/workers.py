"""Which threads may use every core.

Each thread that runs PyTorch in parallel gets its own OpenMP team, and once the teams outnumber
the cores all of them run at half speed. So one worker does the heavy work, and the rest run alone.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

import torch

from freqcore.device import explaining_out_of_memory

T = TypeVar("T")

decoding = Semaphore(2)  # A large file takes a gigabyte or more while it is read.

_worker = ThreadPoolExecutor(1, thread_name_prefix="reconstruct")
_cores: int | None = None


def ration_threads() -> None:
    """Only for a program that owns its process: every new thread takes the count last set."""
    global _cores
    _cores = torch.get_num_threads()


def on_cores(work: Callable[[], T], *, every: bool) -> T:
    """Work on every core, or on one. PyTorch keeps a count for each thread."""
    if _cores and torch.get_num_threads() != (count := _cores if every else 1):
        torch.set_num_threads(count)
    return work()


def in_turn(work: Callable[[], T]) -> T:
    """Queue for the worker."""
    with explaining_out_of_memory():
        return _worker.submit(on_cores, work, every=True).result()
