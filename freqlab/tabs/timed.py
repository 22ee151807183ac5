"""Running a method for the page."""

from collections.abc import Callable

from freqlab.costs import Cost
from freqlab.server.memory import MB
from freqlab.server.tasks import clock
from freqlab.server.workers import in_turn


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    """The result and its seconds, less any for which it was paused."""
    started = clock()
    return work(), clock() - started


def timed_in_turn[T](work: Callable[[], T], cost: Cost) -> tuple[T, float]:
    result, seconds = in_turn(lambda: timed(work), megabytes=cost.bytes / MB, seconds=cost.seconds)
    cost.took(seconds)
    return result, seconds
