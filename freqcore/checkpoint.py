"""Checkpoints: a safetensors file whose metadata says what it is and how it was trained."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open
from safetensors.torch import load, save
from torch import Tensor

from freqcore.atomic import atomic_path
from freqcore.errors import InputError

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Checkpoint:
    network: str
    config: dict[str, Any]
    training: list[dict[str, Any]]  # One record for each run behind these weights, oldest first.
    tensors: dict[str, Tensor]
    name: str = "The checkpoint"  # These two are of the file, as it was when it was read.
    sha256: str = ""

    def write(self, path: Path) -> None:
        metadata = {
            "format_version": str(FORMAT_VERSION),
            "network": self.network,
            "config": json.dumps(self.config),
            "training": json.dumps(self.training),
        }
        tensors = {name: x.detach().cpu().contiguous() for name, x in self.tensors.items()}
        with atomic_path(path) as draft:
            draft.write_bytes(save(tensors, metadata))

    @classmethod
    def read(cls, path: Path, network: str | None = None) -> Self:
        """Read a checkpoint, of the named network if given. Nothing in it is ever executed."""
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
            data = path.read_bytes()  # Read once, so that the hash is of these very weights.
            tensors = load(data)
        except OSError as error:
            raise InputError(f"Cannot open the checkpoint {path}.") from error
        except SafetensorError as error:
            raise InputError(
                f"{path.name} is damaged or is not a safetensors file. "
                "Pickled checkpoints (.pt, .pth, .ckpt) are never loaded."
            ) from error
        try:
            version = int(metadata["format_version"])
            if version <= FORMAT_VERSION:
                config, training = (json.loads(metadata[key]) for key in ("config", "training"))
                found = metadata["network"]
        except (KeyError, ValueError) as error:
            raise InputError(f"{path.name} was not written by FreqLab.") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path.name} has format version {version}. Upgrade FreqLab to open it."
            )
        if network not in (None, found):
            raise InputError(f"{path.name} holds {found} weights, where {network} is needed.")
        return cls(found, config, training, tensors, path.name, hashlib.sha256(data).hexdigest())


def current(weights: str | Path | Checkpoint, network: str | None = None) -> Checkpoint:
    """What a file holds now. All callers share one copy, until the file changes."""
    if isinstance(weights, Checkpoint):
        return weights
    path = Path(weights).resolve()
    status = path.stat() if path.exists() else None
    return _read(path, network, status and (status.st_mtime_ns, status.st_ino, status.st_size))


@lru_cache(maxsize=8)
def _read(path: Path, network: str | None, stamp: object) -> Checkpoint:
    return Checkpoint.read(path, network)
