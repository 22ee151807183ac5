"""Networks that a checkpoint can rebuild."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Final

import torch
from torch import nn

from freqcore.checkpoint import Checkpoint, current
from freqcore.config import Checked
from freqcore.errors import InputError
from freqcore.speed import Swaps, faster


class Network[Config: Checked](nn.Module):
    name: ClassVar[str]  # Its family's, as checkpoints record it.

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config: Final = config

    def to_checkpoint(self, training: list[dict[str, Any]]) -> Checkpoint:
        return Checkpoint(self.name, self.config.plain(), training, self.state_dict())


@dataclass(frozen=True, eq=False)
class Family[Config: Checked, Built: "Network[Checked]"]:
    """The networks that one kind of config describes."""

    name: str
    config_type: type[Config]
    build: Callable[[Config], Built]
    swaps: Swaps  # For the speed layer.

    def load(self, weights: str | Path | Checkpoint, device: torch.device | str = "cpu") -> Built:
        """A plain, trainable network of the caller's own."""
        checkpoint = current(weights, self.name)
        if checkpoint.network != self.name:
            raise InputError(f"{checkpoint.name} holds {checkpoint.network} weights.")
        try:
            with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's seed alone.
                network = self.build(self.config_type(**checkpoint.config))
            network.load_state_dict(checkpoint.tensors)
        except (InputError, TypeError, RuntimeError) as error:
            raise InputError(f"{checkpoint.name}: the weights do not fit their config.") from error
        return network.to(device).eval()

    def shared(
        self, weights: str | Path | Checkpoint, device: torch.device, fast: bool = True
    ) -> Built:
        """One frozen copy for all callers. The `fast` one has no gradients, and skips hooks."""
        return _frozen(self, current(weights, self.name), device, fast)


class Trainable(nn.Module):
    """What `load` returns: a plain network, with the conventions of a PyTorch training loop."""

    def __init__(
        self, family: Family[Any, Any], weights: Path | Checkpoint, device: torch.device
    ) -> None:
        super().__init__()
        checkpoint = current(weights, family.name)
        self.network: Network[Any] = family.load(checkpoint, device)
        self._history = checkpoint.training
        self.eval()

    def save(self, path: str | Path) -> None:
        """Write a checkpoint that `load`, `reconstruct`, the commands and the page all take."""
        self.network.to_checkpoint([*self._history, {"trained_elsewhere": True}]).write(Path(path))


@lru_cache(maxsize=12)
@torch.inference_mode(False)
def _frozen(family: Family[Any, Any], weights: Checkpoint, device: torch.device, fast: bool) -> Any:
    network = family.load(weights, device).requires_grad_(False)
    return faster(network, family.swaps) if fast else network
