"""How long work tells whoever runs it where it may be paused, and what memory it is about to take.

A server sets `PACER` for the work that it runs. Without one, these calls do nothing.
"""

from collections.abc import Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol


@dataclass(eq=False)
class Loop:
    unit: str  # What one round is called.
    total: int
    done: int = 0


class Pacer(Protocol):
    loops: list[Loop]  # Those under way, outermost first.

    def pause(self) -> None:
        """May block while other work runs, or raise to stop this work."""

    def need(self, size: int) -> None:
        """May raise, if that many bytes cannot be had."""


PACER: ContextVar[Pacer | None] = ContextVar("pacer", default=None)


def pause() -> None:
    if pacer := PACER.get():
        pacer.pause()


def need(size: float) -> None:
    """The step that follows takes about this many bytes at its peak."""
    if pacer := PACER.get():
        pacer.need(int(size))


def paced[T](items: Collection[T], unit: str) -> Iterator[T]:
    """The items, with a `pause` before each and a count of those that are done."""
    loops = pacer.loops if (pacer := PACER.get()) else []
    loops.append(loop := Loop(unit, len(items)))
    try:
        for item in items:
            pause()
            yield item
            loop.done += 1
    finally:
        loops.remove(loop)
