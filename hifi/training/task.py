"""What the training loop needs to train HiFi-Mamba."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from freqcore.training import Recipe
from hifi.evaluation import evaluate
from hifi.network.compact import HiFiMamba
from hifi.physics.simulation import Image
from hifi.training.samples import paper_batch, varied_batch

_PAPER_RECIPE = Recipe(
    "adamw", 1e-3, 0.01, batch_size=4, warmup=0.05, decay="cosine", bfloat16=False
)
RECIPES = {
    "shipped": Recipe("soap", 4e-3, 0.02, batch_size=4),
    "p1": _PAPER_RECIPE,
    "p2": _PAPER_RECIPE,
}

_VALIDATION_SLICES = 12


class MriTask:
    """Trains for every mask or, given an acceleration, as the paper does for that one alone."""

    def __init__(
        self,
        train: Sequence[Sequence[Image]],
        val: Sequence[Sequence[Image]],
        batch_size: int,
        acceleration: float | None = None,
    ) -> None:
        """`train` and `val` are lists of volumes, whose slices lie in [0, 1]."""
        self.slices = [image for volume in train for image in volume]
        # Neighbouring slices are alike, so a long volume counts for less than its length.
        weights = np.array([len(volume) ** -0.5 for volume in train for _ in volume])
        self.chances = weights / weights.sum()
        held_out = [image for volume in val for image in volume]
        self.held_out = held_out[:: -(-len(held_out) // _VALIDATION_SLICES)]
        self.batch_size, self.acceleration = batch_size, acceleration
        self.description = {
            "volumes": len(train),
            "slices": len(self.slices),
            "acceleration": acceleration,
        }

    def loss(self, network: nn.Module, rng: np.random.Generator, device: torch.device) -> Tensor:
        slices = [
            self.slices[i] for i in rng.choice(len(self.slices), self.batch_size, p=self.chances)
        ]
        with torch.autocast("cpu", enabled=False):
            scan, truth = (
                paper_batch(slices, self.acceleration, rng)
                if self.acceleration
                else varied_batch(slices, rng)
            )
        estimate, truth = network(scan.to(device)), truth.to(device)
        if self.acceleration:
            return torch.view_as_real(estimate - truth).abs().mean()
        error = 0.7 * (estimate.abs() - truth.abs()).abs() + 0.3 * (estimate - truth).abs()
        typical = (error.mean((1, 2)) + (error.square().mean((1, 2)) + 1e-12).sqrt()) / 2
        # As in PSNR, the log makes a tenth less error worth as much at 2× as at 16×.
        return (typical + 0.001).log().mean()

    def validate(self, network: HiFiMamba) -> dict[str, float]:
        cases = {"4x": (4.0, False), "8x": (8.0, False), "4x_phase": (4.0, True)}
        if self.acceleration:
            cases = {f"{self.acceleration:g}x": (self.acceleration, False)}
        scores = {
            name: evaluate(self.held_out, acceleration, phase=phase, method=network).psnr
            for name, (acceleration, phase) in cases.items()
        }
        return {"psnr": float(np.mean(list(scores.values()))), **scores}
