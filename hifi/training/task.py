"""What the training loop needs to train HiFi-Mamba."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from freqcore.training import Recipe
from hifi.evaluation import evaluate
from hifi.training import samples

Slices = Sequence[NDArray[Any]]  # Magnitudes (H, W), or complex coil images (coils, H, W).

RECIPES = {
    "shipped": Recipe(optimizer="soap", learning_rate=4e-3, weight_decay=0.02, batch_size=4),
    "quick": Recipe(optimizer="soap", learning_rate=1.5e-3, weight_decay=0.02, batch_size=2),
    "paper": Recipe(
        optimizer="adamw", learning_rate=1e-3, weight_decay=0.01, batch_size=4, warmup=0.05,
        decay="cosine", bfloat16=False,
    ),
}  # fmt: skip

_PICTURES, _ONE_COIL = 0.3, 0.52  # Shares of the simulated batches. The rest have several coils.
_LEAST_MEASURED = 0.05  # Share of the batches for real k-space, however little there is.
_VALIDATION_SLICES = 12


class MriTask:
    """Trains for every mask or, given an acceleration, as the paper does for that one alone."""

    def __init__(
        self, train: Sequence[Slices], val: Sequence[Slices], batch_size: int,
        acceleration: float | None = None,
    ) -> None:  # fmt: skip
        """`train` and `val` are lists of volumes, whose slices have a peak of 1."""
        self.measured = [volume for volume in train if volume[0].ndim == 3]
        pictures = [volume for volume in train if volume[0].ndim == 2]
        self.pictures = [image for volume in pictures for image in volume]
        # Neighbouring slices are alike, so a long volume counts for less than its length.
        weights = np.array([len(volume) ** -0.5 for volume in pictures for _ in volume])
        self.chances = weights / (weights.sum() or 1)
        share = sum(len(volume) ** 0.5 for volume in self.measured)
        self.measured_share = share and max(_LEAST_MEASURED, share / (share + weights.sum()))
        self.held_out = _some([image for volume in val for image in volume if image.ndim == 2])
        self.held_out_measured = _some([v[len(v) // 2] for v in val if v[0].ndim == 3])
        self.batch_size, self.acceleration = batch_size, acceleration
        self.description: dict[str, Any] = {
            "volumes": len(train),
            "slices": sum(map(len, train)),
            "acceleration": acceleration,
        }

    def some_pictures(self, rng: np.random.Generator) -> Slices:
        chosen = rng.choice(len(self.pictures), self.batch_size, p=self.chances)
        return [self.pictures[i] for i in chosen]

    def batch(self, rng: np.random.Generator) -> samples.Batch:
        if measured := rng.random() < self.measured_share:
            volume = self.measured[rng.integers(len(self.measured))]
            slices: Slices = [volume[i] for i in rng.integers(len(volume), size=self.batch_size)]
        else:
            slices = self.some_pictures(rng)
        if self.acceleration:
            return samples.paper_batch(slices, self.acceleration, rng)
        if measured:
            return samples.measured_batch(slices, rng)
        if (draw := rng.random()) < _PICTURES:
            return samples.picture_batch(slices, rng)
        return samples.scanner_batch(slices, rng, several_coils=draw > _PICTURES + _ONE_COIL)

    def loss(self, network: nn.Module, rng: np.random.Generator, device: torch.device) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            measurement, truth = self.batch(rng)
        estimate, truth = network(measurement.to(device)), truth.to(device)
        if self.acceleration:
            return torch.view_as_real(estimate - truth).abs().mean()
        # Where there is only noise, phase means nothing.
        has_phase = truth.abs() > 0.2 * measurement.scale[:, 0]
        error = 0.88 * (estimate.abs() - truth.abs()).abs()
        error = error + 0.12 * has_phase * (estimate - truth).abs()
        typical = 0.3 * error.mean((1, 2)) + 0.7 * (error.square().mean((1, 2)) + 1e-12).sqrt()
        # As in PSNR, the log makes a tenth less error worth as much at 2× as at 16×.
        return (typical + 0.001).log().mean()

    def validate(self, network: nn.Module) -> dict[str, float]:
        groups = {
            "": self.held_out,
            "_one_coil": [x for x in self.held_out_measured if len(x) == 1],
            "_coils": [x for x in self.held_out_measured if len(x) > 1],
        }
        scores = {
            f"{rate:g}x{name}": evaluate(slices, rate, method=network).psnr
            for name, slices in groups.items()
            for rate in ([self.acceleration] if self.acceleration else [4, 8])
            if slices
        }
        return {"psnr": float(np.mean(list(scores.values()))), **scores}


def _some(slices: Slices) -> Slices:
    return slices[:: -(-len(slices) // _VALIDATION_SLICES) or 1]
