"""What travels with every export: the settings, and which weights were used."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.atomic import atomic_path

Record = dict[str, Any]


def write_npy(path: Path, array: NDArray[Any], record: Record) -> list[Path]:
    """A .npy file has no room for the record, so it goes in NAME.npy.json."""
    sidecar = path.with_name(path.name + ".json")
    with (
        atomic_path(path) as draft,
        atomic_path(sidecar) as sidecar_draft,
        draft.open("wb") as file,
    ):
        np.save(file, array)
        sidecar_draft.write_text(json.dumps(record, indent=1) + "\n")
    return [path, sidecar]
