"""Results kept by their settings, so that changing a view never repeats the work behind it."""

import dataclasses
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from functools import wraps
from typing import Any

import numpy as np

from freqlab.server import tasks
from freqlab.server.memory import EVERYONE, Kept, memory

_under_way: dict[Hashable, tuple[tasks.Task | None, threading.Event]] = {}


def remembered[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Cache a function within the memory budget. Callers who ask at once share one computation.

    The memory that the function claims is given back when it returns.
    """

    @wraps(function)
    def recall(*arguments: P.args, **keywords: P.kwargs) -> T:
        key, task = (function, *arguments, *keywords.items()), tasks.current()
        claim, mine = task.claim if task else None, (task, threading.Event())
        while (begun := _under_way.setdefault(key, mine)) is not mine:
            leader, done = begun
            task.follow(leader, done.wait) if task and leader else done.wait()
        try:
            if kept := memory.get(key, claim):
                return kept.value
            held = claim.size if claim else 0
            value = function(*arguments, **keywords)
            kept = Kept(value, size_of(value), task.owner if task else EVERYONE)
            memory.keep(key, kept, claim, held)
            return value
        finally:
            _under_way.pop(key)[1].set()

    return recall


def size_of(value: Any) -> int:
    return 1024 + sum({id(block): size for block, size in _blocks(value)}.values())


def _blocks(value: Any) -> Iterator[tuple[object, int]]:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base  # A view keeps all of this alive.
    if isinstance(value, dict | tuple | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _blocks(part)
    else:
        yield value, getattr(value, "nbytes", None) or sys.getsizeof(value)
