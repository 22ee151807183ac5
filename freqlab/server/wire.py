"""A sheet as the browser gets it: JSON that names each array by its content.

The browser then fetches only the arrays that it lacks. They are as fine as their pictures need,
and the server keeps the exact values, for the numbers that a visitor reads off them.
"""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from freqcore.pacing import need, pause
from freqlab.server import codec
from freqlab.server.codec import Array
from freqlab.server.memory import EVERYONE
from freqlab.server.sheet import Difference, Panel, Scale, Sheet, Stack
from freqlab.tables import strict

COLOURS = 256  # In a colour map.

_FORMAT = 1  # Browsers keep arrays for good, so a change to codec.py must change their names.
_SECRET = secrets.token_hex()
_WORKING_BYTES = 24  # For each value, while it is packed.


@dataclass(frozen=True, eq=False)
class Packed:
    exact: Array  # float32
    message: bytes
    owner: str


@dataclass(frozen=True)
class Packet:
    header: bytes
    arrays: tuple[Packed, ...]  # They can be fetched for as long as this is kept.


arrays: WeakValueDictionary[str, Packed] = WeakValueDictionary()


def pack(sheet: Sheet, owner: str = EVERYONE) -> Packet:
    """The names of an upload's arrays cannot be worked out, even by someone with the same file."""
    errors: dict[int, float] = {}
    for array, error in _errors_allowed(sheet):
        errors[id(array)] = min(error, errors.get(id(array), error))
    named: dict[int, str] = {}
    used = []

    def name(array: Array, encode: Callable[..., bytes], *error: float) -> dict[str, str]:
        if id(array) not in named:
            need(_WORKING_BYTES * array.size)
            exact = np.require(array, np.float32, "C")
            salt = (_FORMAT, encode.__name__, exact.shape, error, owner and owner + _SECRET)
            digest = hashlib.sha256(repr(salt).encode())
            digest.update(exact.data)
            named[id(array)] = key = digest.hexdigest()[:32]
            pause()
            packed = arrays.get(key) or Packed(exact, encode(exact, *error), owner)
            used.append(arrays.setdefault(key, packed))
        return {"$array": named[id(array)]}

    def plain(value: Any) -> Any:
        if isinstance(value, Stack):
            return name(value.values, codec.stack, _error(value.scale, 1 / 2))
        if isinstance(value, Difference):
            return {"$difference": [value.first, value.second], "absolute": value.absolute}
        if is_dataclass(value):
            return vars(value)
        if not isinstance(value, np.ndarray) or id(value) not in errors:
            return value.tolist()
        return (
            name(value, codec.colour)
            if value.ndim == 3
            else name(value, codec.grey, errors[id(value)])
        )

    return Packet(json.dumps(strict(sheet, plain), separators=(",", ":")).encode(), tuple(used))


def finer(packed: Packed, plane: int, error: float) -> bytes:
    """A picture, or one plane of a stack, for a window that is narrower than its scale."""
    values = np.atleast_3d(packed.exact)[..., plane]
    need(_WORKING_BYTES * values.size)
    return codec.grey(values, error)


def _error(scale: Scale | None, colours: float) -> float:
    return colours * float(abs(scale.high - scale.low)) / COLOURS if scale else 0


def _errors_allowed(value: Any) -> Iterator[tuple[Array, float]]:
    """A quarter of a colour, so that a difference of two is still within half of one."""
    if isinstance(value, Panel):
        shown = value.values
        for array in (shown.first, shown.second) if isinstance(shown, Difference) else (shown,):
            if array is not None:
                yield array, _error(value.scale, 1 / 4)
    elif isinstance(value, Sheet | dict | list | tuple):
        parts = vars(value) if isinstance(value, Sheet) else value
        for part in parts.values() if isinstance(parts, dict) else parts:
            yield from _errors_allowed(part)
