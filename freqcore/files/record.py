"""What travels with every export: the settings, and which weights were used."""

import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from freqcore.atomic import atomic_path
from freqcore.pacing import pause

Record = dict[str, Any]

_PIECE_BYTES, _WORTH_CACHING_BYTES = 2**24, 2**27


def write_values(file: BinaryIO, array: NDArray[Any]) -> None:
    """A large array passes through the system's cache, since filling that is slower than a disk."""
    values = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start in range(0, len(values), _PIECE_BYTES):
        pause()
        file.write(values[start : start + _PIECE_BYTES].data)
        if len(values) > _WORTH_CACHING_BYTES and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_npy(path: Path, array: NDArray[Any], record: Record) -> list[Path]:
    """A .npy file has no room for the record, so it goes in NAME.npy.json."""
    sidecar = path.with_name(path.name + ".json")
    with (
        atomic_path(path) as draft,
        atomic_path(sidecar) as sidecar_draft,
        draft.open("wb") as file,
    ):
        array = np.ascontiguousarray(array)
        npy.write_array_header_1_0(file, npy.header_data_from_array_1_0(array))
        write_values(file, array)
        sidecar_draft.write_text(json.dumps(record, indent=1) + "\n")
    return [path, sidecar]
