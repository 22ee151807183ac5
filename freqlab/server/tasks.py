"""A piece of work for visitors: it takes turns, claims memory, and stops when nobody wants it."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from freqcore import InputError
from freqcore.pacing import PACER, Loop
from freqlab.server import process
from freqlab.server.memory import EVERYONE, Claim, Postponed, memory
from freqlab.server.turns import Ticket, turns

_LOOK_SECONDS = 0.05


class Dropped(BaseException):
    """Not an Exception, which file readers would take for a damaged file."""


class Task:
    def __init__(self, visitor: str, owner: str = EVERYONE, first: bool = False) -> None:
        self.ticket = Ticket((visitor,), turns.clock(), first)
        self.owner = owner  # Of the results that it keeps.
        self.claim = Claim()
        self.loops: list[Loop] = []
        self.limit = math.inf  # Seconds of work.
        self.dropped = False
        self.is_wanted: Callable[[], bool] = lambda: not self.dropped
        self.followers: list[Task] = []  # They wait for a result that this is working on.
        self.leader: Task | None = None
        self.heavy = False  # It is in `in_turn`.
        self._state = "turn"

    def run[T](self, work: Callable[[], T]) -> T:
        """Once, in the calling thread. `work` starts over each time that it is postponed."""
        token, self.claim = PACER.set(self), memory.open()
        try:
            while True:
                try:
                    turns.ask(self.ticket)
                    self._wait_for_turn()
                    return work()
                except Postponed:
                    turns.leave(self.ticket)
                self._state = "memory"
                while not memory.wait_for_room(self.claim, 4 * _LOOK_SECONDS):
                    self._check()
        finally:
            PACER.reset(token)
            turns.leave(self.ticket)
            memory.close(self.claim)

    def pause(self) -> None:
        turns.offer(self.ticket)
        self._wait_for_turn()

    def need(self, size: int) -> None:
        self.pause()
        if size > self.claim.size:
            memory.resize(self.claim, size)
            process.make_way_for(size)

    def expect(self, seconds: float) -> None:
        """Queue again, for a stage of about this length."""
        turns.ask(self.ticket, seconds)
        self._wait_for_turn()

    def follow(self, leader: "Task", done: Callable[[float], bool]) -> None:
        """Stand aside until `done(timeout)`."""
        self.leader = leader
        leader.followers.append(self)
        try:
            with self.aside():
                while not done(4 * _LOOK_SECONDS):
                    self._check()
        finally:
            self.leader = None
            leader.followers.remove(self)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Give up the cores while waiting for something else."""
        turns.leave(self.ticket)
        yield
        turns.ask(self.ticket)
        self._wait_for_turn()

    def status(self) -> dict[str, Any]:
        """For whoever is waiting: static/status.js puts it in words."""
        if leader := self.leader:
            return leader.status()
        state = "working" if self.ticket.granted.is_set() else self._state
        status: dict[str, Any] = {"state": state, "ahead": turns.ahead_of(self.ticket)}
        if loops := list(self.loops):
            share = 0.0
            for loop in reversed(loops):
                share = (loop.done + share) / loop.total
            if named := next((loop for loop in loops if loop.total > 1), None):
                step = f"{named.unit} {min(named.done + 1, named.total)} of {named.total}"
                status |= {"share": share, "step": step}
        return status

    def _wait_for_turn(self) -> None:
        self._state = "turn"
        self._check()
        # A crowd looks less often, since each look takes the GIL from those at work.
        while not self.ticket.granted.wait(_LOOK_SECONDS * min(10, 1 + len(turns.waiting) // 3)):
            self._check()
            turns.review()
        process.use_cores(heavy=self.heavy)

    def _check(self) -> None:
        if not (self.is_wanted() or self.followers):
            raise Dropped
        if self.ticket.used > self.limit:
            raise InputError(
                f"This was stopped after {self.limit / 60:g} minutes of work, the most that this "
                "server gives one job. Use a smaller input, or run FreqLab on your own machine."
            )


def current() -> Task | None:
    return pacer if isinstance(pacer := PACER.get(), Task) else None


def clock() -> float:
    """Seconds, less those that the current task has spent waiting for others."""
    return turns.used_by(task.ticket) if (task := current()) else time.perf_counter()
