"""Which threads may use every core.

Each thread that runs PyTorch in parallel gets its own OpenMP team, and once the teams outnumber
the cores all of them run at half speed. So one worker does the heavy work, and the rest run alone.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore
from typing import TypeVar

import torch
from freqcore.memory import keep_freed_memory

from freqcore.device import explaining_out_of_memory

T = TypeVar("T")

decoding = Semaphore(2)  # A large file takes a gigabyte or more while it is read.

keep_freed_memory()  # Before the worker starts, or it gets an arena of its own.
_CORES = torch.get_num_threads()
_worker = ThreadPoolExecutor(1, thread_name_prefix="reconstruct")


def with_threads(count: int, work: Callable[[], T]) -> T:
    """PyTorch keeps a count for each thread, and this sets the caller's."""
    if torch.get_num_threads() != count:
        torch.set_num_threads(count)
    return work()


def on_every_core(work: Callable[[], T]) -> T:
    return with_threads(_CORES, work)


def in_turn(work: Callable[[], T]) -> T:
    """Queue for the worker."""
    with explaining_out_of_memory():
        return _worker.submit(on_every_core, work).result()
