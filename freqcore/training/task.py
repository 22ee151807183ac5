"""What a training run is given: the task, the recipe and the budget."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from freqcore.config import Checked
from freqcore.errors import InputError
from freqcore.training.soap import Soap


class Task(Protocol):
    """A network's data and objective."""

    description: dict[str, Any]  # Names the data in the checkpoint. It holds no paths.

    def loss(self, network: nn.Module, rng: np.random.Generator, device: torch.device) -> Tensor:
        """Draw a batch, using no randomness but `rng`, and score the network on it."""

    def validate(self, network: nn.Module) -> dict[str, float]:
        """Scores on held-out data. "psnr" decides which weights are kept."""


class Recipe(Checked):
    optimizer: Literal["soap", "adamw"]
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    batch_size: PositiveInt  # For each process.
    warmup: float = Field(default=0.02, ge=0, lt=1)  # Share of the budget.
    decay: Literal["linear", "cosine"] = "linear"
    clip: PositiveFloat = 1.0  # Largest gradient norm.
    bfloat16: bool = True  # Where the hardware has it.

    def make_optimizer(self, network: nn.Module) -> torch.optim.Optimizer:
        groups: list[dict[str, Any]] = [{"params": []}, {"params": [], "weight_decay": 0.0}]
        for name, parameter in network.named_parameters():
            decays = parameter.ndim > 1 and name.endswith("weight")
            groups[0 if decays else 1]["params"].append(parameter)
        kind = Soap if self.optimizer == "soap" else torch.optim.AdamW
        return kind(groups, lr=self.learning_rate, weight_decay=self.weight_decay)

    def rate_at(self, progress: float) -> float:
        """The learning rate once this share of the budget is spent."""
        if progress < self.warmup:
            return self.learning_rate * max(progress / self.warmup, 0.01)
        left = (1 - progress) / (1 - self.warmup)
        return self.learning_rate * (
            left if self.decay == "linear" else math.sin(left * math.pi / 2) ** 2
        )


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. Validation and saving are not counted."""

    minutes: float | None = None
    steps: int | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.minutes, self.steps) if limit is not None]
        if not limits or not all(0 < limit < math.inf for limit in limits):
            raise InputError("Training needs a positive number of minutes or of steps.")

    def spent(self, steps: int, seconds: float) -> float:
        return min(
            1.0, max(steps / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf))
        )
