"""Heavy work, on as many cores as are free.

Each thread that runs PyTorch in parallel gets its own OpenMP team, and once the teams outnumber
the cores all of them run at half speed. So one lasting worker does the heavy work. Only while that
has a job does another stand in, and it ends with its own job.
"""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from freqcore.device import explaining_out_of_memory
from freqlab.server import process, tasks
from freqlab.server.memory import MB, memory

_lasting, _free = ThreadPoolExecutor(1, thread_name_prefix="reconstruct"), threading.Lock()


def in_turn[T](work: Callable[[], T], *, megabytes: float = 100, seconds: float = 0.25) -> T:
    """Queue for the cores and for memory, given the work's peak and roughly how long it takes."""
    if (task := tasks.current()) is None:
        return _on_a_worker(work)
    if task.heavy:
        return work()
    held = task.claim.size
    task.expect(seconds)
    task.need(int(megabytes * MB))
    task.heavy = True
    try:
        return _on_a_worker(work)
    finally:
        task.heavy = False
        memory.resize(task.claim, held)


def _on_a_worker[T](work: Callable[[], T]) -> T:
    def run() -> T:
        process.use_cores(heavy=True)
        return work()

    with explaining_out_of_memory(), _worker() as worker:
        return worker.submit(copy_context().run, run).result()


@contextmanager
def _worker() -> Iterator[Executor]:
    if _free.acquire(blocking=False):
        try:
            yield _lasting
        finally:
            _free.release()
    else:
        with ThreadPoolExecutor(1, thread_name_prefix="stand-in") as worker:
            yield worker
