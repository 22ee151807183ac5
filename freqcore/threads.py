"""Runs jobs that release the GIL side by side.

Numba's own `parallel` is no use to a server: its default aborts when two callers enter at once.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from itertools import pairwise

import torch

from freqcore.pacing import pause

# PyTorch's OpenMP threads spin between operations, so other threads would fight them for the
# cores. Lending the jobs to them nearly doubles the speed of a scan inside a network.
_openmp_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def run_together(jobs: Sequence[Callable[[], None]]) -> None:
    waiting = iter(jobs)
    errors: list[BaseException] = []

    def work(_: object = None) -> None:
        try:
            for job in waiting:
                job()
        except BaseException as error:  # It could not pass through C.
            errors.append(error)

    if len(jobs) > 1 and _openmp_parallel is not None:
        _openmp_parallel(_Callback(work), None, torch.get_num_threads(), 0)
    elif len(jobs) > 1:
        wait([_pool(os.getpid()).submit(work) for _ in jobs])
    work()
    if errors:
        raise errors[0]


def run_in_ranges(work: Callable[[int, int], None], count: int) -> None:
    """work(first, last), for each thread's share of `count` things."""
    pause()
    threads = torch.get_num_threads()
    edges = [count * index // threads for index in range(threads + 1)]
    run_together([partial(work, *share) for share in pairwise(edges)])


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="scan")
