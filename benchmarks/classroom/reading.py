"""The page's wire format, read apart from the code that writes it, as the browser does."""

import json
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def last_line(reply: bytes) -> bytes:
    """The answer, which comes after any lines of status."""
    return reply.strip().rpartition(b"\n")[2]


def array_names(header: bytes) -> set[str]:
    names: set[str] = set()
    json.loads(header, object_hook=lambda x: names.add(x.get("$array", "")))
    return names - {""}


def sheet_from(header: bytes, message_of: Callable[[str], bytes]) -> Any:
    def resolved(x: dict[str, Any]) -> Any:
        if "$difference" in x:
            apart = np.subtract(*x["$difference"])
            return np.abs(apart) if x["absolute"] else apart
        return array_from(message_of(x["$array"])) if "$array" in x else x

    return json.loads(header, object_hook=resolved)


def array_from(message: bytes) -> NDArray[np.float64]:
    data = zlib.decompress(message)
    start = 4 + int.from_bytes(data[:4], "little")
    facts, planes = json.loads(data[4:start]), []
    height, width = facts["shape"][:2]
    for layout in facts["planes"]:
        folded = np.zeros((height, width), int)
        for byte in range(layout["bytes"]):
            part = np.frombuffer(data, np.uint8, height * width, start).reshape(height, width)
            folded, start = folded + 256**byte * part.astype(int), start + height * width
        plane = np.where(folded % 2, -(folded + 1) // 2, folded // 2)
        for axis in layout["axes"]:
            plane = plane.cumsum(axis)
        planes.append(plane)
    gaps = planes.pop() != 0 if facts["gaps"] else np.zeros((height, width), bool)
    levels = np.dstack(planes)
    if "components" in facts:
        components = np.reshape(facts["components"], (-1, facts["shape"][2]))
        weights, residual = np.split(levels.astype(np.int16), [len(components)], 2)
        values = facts["mean"] + weights @ components + facts["step"] * residual
    else:
        values = facts["low"] + facts["step"] * (levels.cumsum(2) % 2**16)
    values[gaps] = np.nan
    return values.reshape(facts["shape"])
