"""Results kept by their settings, so that changing a view never repeats the work behind it."""

import dataclasses
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from cachetools import TTLCache, cached

LIFETIME_SECONDS = 3600

T = TypeVar("T")

_stores: list[tuple[TTLCache[Hashable, Any], threading.Condition]] = []


def remembered(megabytes: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Cache a function within a memory budget. Callers who ask at once share one computation."""
    budget = megabytes * 2**20
    # An oversized result is kept too, alone, or every view of it would compute it again.
    store: TTLCache[Hashable, Any] = TTLCache(
        budget, LIFETIME_SECONDS, getsizeof=lambda value: min(budget, 1024 + _size(value))
    )
    _stores.append((store, threading.Condition()))
    return cached(store, condition=_stores[-1][1])


def forget_expired() -> None:
    """A cache drops old entries only when it is used, and an idle server should keep no data."""
    for store, lock in _stores:
        with lock:
            store.expire()


def _size(value: Any) -> int:
    if dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict | tuple | list):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return getattr(value, "nbytes", 0)
