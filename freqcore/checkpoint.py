"""Checkpoints: a safetensors file whose metadata says what it is and how it was trained."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from freqcore.atomic import atomic_path
from freqcore.bundled import bundled
from freqcore.errors import InputError
from freqcore.memory import keep_freed_memory

FORMAT_VERSION = 1


def shipped(method: str) -> Path:
    """The weights that come with FreqLab."""
    return bundled("checkpoints") / f"{method}.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    network: str
    config: dict[str, Any]
    training: list[dict[str, Any]]  # One record for each run behind these weights, oldest first.
    tensors: dict[str, Tensor]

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
    def read(cls, path: Path, network: str) -> Self:
        """Read a checkpoint of the named network. Nothing in the file is ever executed."""
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                # Cloned, so that overwriting the file cannot change a loaded network.
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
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
        if found != network:
            raise InputError(f"{path.name} holds {found} weights, where {network} is needed.")
        return cls(network, config, training, tensors)


class Network(nn.Module):
    """A module built from one dataclass, so that a checkpoint can rebuild it."""

    name: ClassVar[str]
    config_type: ClassVar[Callable[..., Any]]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config
        keep_freed_memory()

    def to_checkpoint(self, training: list[dict[str, Any]]) -> Checkpoint:
        return Checkpoint(self.name, asdict(self.config), training, self.state_dict())

    @classmethod
    def load(cls, path: str | Path, device: torch.device | str = "cpu") -> Self:
        """Build a fresh copy of the network in a checkpoint."""
        checkpoint = Checkpoint.read(Path(path), cls.name)
        try:
            with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's seed alone.
                network = cls(cls.config_type(**checkpoint.config))
            network.load_state_dict(checkpoint.tensors)
        except (TypeError, RuntimeError) as error:
            raise InputError(f"{Path(path).name}: the weights do not fit their config.") from error
        return network.to(device).eval()

    @classmethod
    def shared(cls, checkpoint: str | Path, device: torch.device) -> Self:
        """One frozen copy of a checkpoint for all callers."""
        path = Path(checkpoint).resolve()
        stamp = path.stat().st_mtime_ns if path.exists() else None
        return _frozen(cls.load, path, device, stamp)


@lru_cache(maxsize=8)
@torch.inference_mode(False)
def _frozen(load: Callable[..., Any], path: Path, device: torch.device, stamp: int | None) -> Any:
    """`stamp` is part of the key, so that a retrained file is read again."""
    return load(path, device).requires_grad_(False)
