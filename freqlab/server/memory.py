"""One budget for the program, the work under way and the results that are kept.

Work claims what it is about to take, and kept results make way for it. Work never waits for memory
while it holds some, which could deadlock: it is postponed, lets go of everything, and starts again.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import torch

from freqcore import InputError

MB = 10**6
DEFAULT_GIGABYTES, LEAST_GIGABYTES = 4, 2
LIFETIME_SECONDS = 3600
EVERYONE = ""  # The owner of results that come from no upload.

# Python, its libraries and the networks, at rest. pip gives Linux the CUDA build of PyTorch.
_PROGRAM = (1050 if torch.version.cuda else 800) * MB
_SMALL, _LEFT_FOR_SMALL = 150 * MB, 300 * MB  # So that a slider never waits for a large file.
# Each owner's latest results are the last to go, so large uploads cannot push them out.
_SPARED_FOR_EVERYONE, _SPARED_FOR_AN_UPLOAD = 250 * MB, 100 * MB


class Postponed(BaseException):
    """Not an Exception, which file readers would take for a damaged file."""


@dataclass(eq=False)
class Kept:
    value: Any
    size: int
    owner: str
    used: float = 0.0


@dataclass(eq=False)
class Claim:
    size: int = 0
    reading: set[Kept] = field(default_factory=set)  # These stay until the work ends.
    wanted: int = 0  # All that it needed when it was last postponed.


class Memory:
    def __init__(self, gigabytes: float = DEFAULT_GIGABYTES) -> None:
        self.set_budget(gigabytes)
        self._kept: dict[Hashable, Kept] = {}  # The least recently used comes first.
        self._claims: list[Claim] = []  # The oldest comes first.
        self._changed = threading.Condition()

    def set_budget(self, gigabytes: float) -> None:
        if not LEAST_GIGABYTES <= gigabytes < math.inf:
            raise InputError(f"The page needs a memory budget of {LEAST_GIGABYTES} GB or more.")
        self.budget = int(1000 * MB * gigabytes)

    @property
    def most(self) -> int:
        """The most that one piece of work may have, and all large ones together."""
        return self.budget - _PROGRAM - _SPARED_FOR_EVERYONE - _LEFT_FOR_SMALL

    def open(self) -> Claim:
        with self._changed:
            self._claims.append(claim := Claim())
        return claim

    def close(self, claim: Claim) -> None:
        with self._changed:
            self._claims.remove(claim)
            claim.reading = set()  # Its task may linger, and would keep these alive uncounted.
            self._make_room()
            self._changed.notify_all()

    def resize(self, claim: Claim, size: int) -> None:
        with self._changed:
            if size > claim.size:
                whole = size + sum(kept.size for kept in claim.reading)
                if whole > self.most:
                    raise InputError(
                        f"This needs about {whole / 1e9:.1f} GB of memory, and this server gives "
                        f"one job {self.most / 1e9:.1f} GB. Use a smaller input, or run FreqLab on "
                        "your own machine, where `--memory` raises the limit."
                    )
                if not self._admits(claim, size, whole):
                    claim.wanted = max(claim.wanted, whole)
                    raise Postponed
            claim.size = size
            self._make_room()

    def wait_for_room(self, claim: Claim, seconds: float) -> bool:
        """Let go of all that a postponed claim holds; whether what it wanted is free now."""
        with self._changed:
            if claim.size or claim.reading:
                claim.size, claim.reading = 0, set()
                self._changed.notify_all()
            wanted = claim.wanted
            return self._changed.wait_for(lambda: self._admits(claim, wanted, wanted), seconds)

    def get(self, key: Hashable, claim: Claim | None = None) -> Kept | None:
        with self._changed:
            if kept := self._kept.pop(key, None):
                self._kept[key], kept.used = kept, time.monotonic()
                if claim:
                    claim.reading.add(kept)
            return kept

    def keep(self, key: Hashable, kept: Kept, claim: Claim | None = None, size: int = 0) -> None:
        """`claim` goes on reading the result, and shrinks to `size` in the same step."""
        with self._changed:
            self._kept[key] = kept
            self.get(key, claim)
            if claim:
                claim.size = size
            self._make_room()

    def forget(self, lifetime: float = LIFETIME_SECONDS) -> None:
        with self._changed:
            since = time.monotonic() - lifetime
            self._kept = {key: kept for key, kept in self._kept.items() if kept.used > since}

    def shed(self, size: int) -> None:
        """Drop this much, but leave room for the examples' latest results."""
        with self._changed:
            self._drop(min(size, sum(x.size for x in self._kept.values()) - _SPARED_FOR_EVERYONE))

    def _admits(self, claim: Claim, size: int, whole: int) -> bool:
        others = [x for x in self._claims if x is not claim]
        after = Claim(size, claim.reading)
        if _held([after, *others]) > self.most + _LEFT_FOR_SMALL:
            return False
        if whole <= _SMALL:
            return True
        # Room is held for older work that was postponed, or a stream of newer would starve it.
        older = self._claims[: self._claims.index(claim)]
        promised = sum(max(0, x.wanted - _held([x])) for x in older if x.wanted > _SMALL)
        return _held([after, *(x for x in others if _held([x]) > _SMALL)]) + promised <= self.most

    def _make_room(self) -> None:
        room = self.budget - _PROGRAM
        # Half at most: the allocator cannot give back every hole between results.
        unclaimed = room - _LEFT_FOR_SMALL - sum(claim.size for claim in self._claims)
        allowed = min(room // 2, max(unclaimed, _SPARED_FOR_EVERYONE))
        self._drop(sum(kept.size for kept in self._kept.values()) - allowed)

    def _drop(self, excess: int) -> None:
        if excess <= 0:
            return
        in_use = {kept for claim in self._claims for kept in claim.reading}
        for key in self._most_dispensable_first():
            if excess > 0 and self._kept[key] not in in_use:
                excess -= self._kept.pop(key).size

    def _most_dispensable_first(self) -> list[Hashable]:
        spared: Counter[str] = Counter()
        rank = dict.fromkeys(self._kept, 0)
        for key, kept in reversed(self._kept.items()):
            shared = kept.owner == EVERYONE
            share = _SPARED_FOR_EVERYONE if shared else _SPARED_FOR_AN_UPLOAD
            if spared[kept.owner] + kept.size <= share:
                spared[kept.owner] += kept.size
                rank[key] = 1 + shared
        return sorted(rank, key=rank.__getitem__)


def _held(claims: Iterable[Claim]) -> int:
    claims = list(claims)
    read = {kept for claim in claims for kept in claim.reading}
    return sum(claim.size for claim in claims) + sum(kept.size for kept in read)


memory = Memory()
