"""Whose turn it is on the cores: short work first, and visitors one after another.

As many pieces of work run as there are lanes, and each offers up its turn wherever it can pause.
Each is due at its arrival plus a multiple of its length and of its visitor's recent use, and the
earliest goes next. So equal work is first come, first served, and long work is put off but never
starved.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from cachetools import TTLCache

LIGHT_SECONDS = 0.05  # What is expected of work that says nothing of itself.

_STRETCH = 4  # Seconds that work is put off, for each second that it or its visitor uses.
_HALF_LIFE = 10  # Of a visitor's recent use.
_USUAL_TURN, _SHORT, _LONGEST_TURN = 0.5, 2.5, 3.0
# Short work starts beside work that has not paused for this long, such as a host's own function.
_PATIENCE, _MOST_BESIDE = 0.1, 3
_OFFER_SECONDS = 0.01  # Pauses that come sooner than this are passed over.


@dataclass(eq=False)
class Ticket:
    visitors: tuple[str, ...]  # Those who want the work.
    arrived: float
    first: bool = False  # Nothing may run before it or beside it.
    expected: float = LIGHT_SECONDS
    used: float = 0.0
    due: float | None = None  # Fixed while it has `allowed` seconds left, so equals never swap.
    allowed: float = 0.0
    since: float = 0.0  # When `used` was last brought up to date.
    granted: threading.Event = field(default_factory=threading.Event)

    @property
    def length(self) -> float:
        return max(self.used, min(2 * self.expected, _LONGEST_TURN))


class Turns:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock, self.lanes = clock, 1
        self.running: list[Ticket] = []
        self.waiting: list[Ticket] = []
        self._use: TTLCache[str, tuple[float, float]] = TTLCache(10_000, 10 * _HALF_LIFE)
        self._lock = threading.RLock()

    def ask(self, ticket: Ticket, expected: float | None = None) -> None:
        """Queue, giving up any turn that the ticket has. `expected` begins a new stage of it."""
        with self._lock:
            self._remove(ticket)
            if expected is not None:
                ticket.expected, ticket.due = expected, None
            self.waiting.append(ticket)
            self.review()

    def offer(self, ticket: Ticket) -> None:
        if self.clock() - ticket.since >= _OFFER_SECONDS:
            self.ask(ticket)

    def leave(self, ticket: Ticket) -> None:
        with self._lock:
            self._remove(ticket)
            self.review()

    def used_by(self, ticket: Ticket) -> float:
        return ticket.used + (self.clock() - ticket.since) * ticket.granted.is_set()

    def ahead_of(self, ticket: Ticket) -> int:
        """In the order that the last turn was granted by."""
        with self._lock:
            return self.waiting.index(ticket) if ticket in self.waiting else 0

    def review(self) -> None:
        """Grant any turns that are free. Those who wait call this now and then."""
        with self._lock:
            while ticket := self._next():
                if ticket.due is None:
                    ticket.due = self._due(ticket)
                    ticket.allowed = min(ticket.length, max(2 * ticket.expected, _USUAL_TURN))
                self.waiting.remove(ticket)
                self.running.append(ticket)
                ticket.since = self.clock()
                ticket.granted.set()

    def _next(self) -> Ticket | None:
        prompt = sum(self.clock() - each.since < _PATIENCE for each in self.running)
        full = prompt >= self.lanes or len(self.running) >= self.lanes + _MOST_BESIDE
        if full or any(each.first for each in self.running):
            return None
        self.waiting.sort(key=self._due)
        free = len(self.running) < self.lanes
        return next((each for each in self.waiting if free or each.length <= _SHORT), None)

    def _remove(self, ticket: Ticket) -> None:
        if ticket in self.waiting:
            self.waiting.remove(ticket)
        if ticket in self.running:
            self.running.remove(ticket)
            ticket.granted.clear()
            spent = self.clock() - ticket.since
            ticket.used += spent
            ticket.allowed -= spent
            if ticket.allowed <= 0:
                ticket.due = None
            for visitor in (sharing := ticket.visitors):
                self._use[visitor] = (self._recent(visitor) + spent / len(sharing), self.clock())

    def _recent(self, visitor: str) -> float:
        seconds, then = self._use.get(visitor, (0, 0))
        return seconds and seconds * 0.5 ** ((self.clock() - then) / _HALF_LIFE)

    def _due(self, ticket: Ticket) -> float:
        if ticket.first or ticket.due is not None:
            return ticket.due or -math.inf
        recent = min(map(self._recent, ticket.visitors), default=0)
        return ticket.arrived + _STRETCH * (ticket.length + recent)


turns = Turns()
