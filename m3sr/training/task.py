"""What the training loop needs to train M3SR."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from freqcore.training import Recipe
from m3sr.metrics import score
from m3sr.physics.camera import Camera
from m3sr.reconstruction import reconstruct
from m3sr.scene import Pair
from m3sr.training.samples import paper_batch, remixed_batch

RECIPES = {
    "shipped": Recipe(optimizer="soap", learning_rate=4e-3, weight_decay=0.1, batch_size=8),
    "quick": Recipe(optimizer="soap", learning_rate=2e-3, weight_decay=0.1, batch_size=4),
    "paper": Recipe(
        optimizer="adamw", learning_rate=4e-4, weight_decay=0, batch_size=32, warmup=0,
        decay="cosine", bfloat16=False,
    ),
}  # fmt: skip

_ANGLE_WEIGHT = 0.1


class SpectralTask:
    """Trains on remixed scenes or, `as_published`, on plain crops with the paper's L1 loss.

    With a `camera`, the scenes' photos are its linear response. The paper's recipe learns from them
    as they are; ours renders sRGB from the cubes, and is validated through the camera.
    """

    def __init__(
        self,
        train: Sequence[Pair],
        val: Sequence[Pair],
        batch_size: int,
        as_published: bool = False,
        camera: Camera | None = None,
    ) -> None:
        self.camera = None if as_published else camera
        self.scenes, self.held_out = train, val
        self.batch_size, self.as_published = batch_size, as_published
        self.description = {"scenes": len(train), "as_published": as_published}

    def loss(self, network: nn.Module, rng: np.random.Generator, device: torch.device) -> Tensor:
        draw = paper_batch if self.as_published else remixed_batch
        with torch.autocast("cpu", enabled=False):
            rgb, truth = (x.to(device) for x in draw(self.scenes, self.batch_size, rng))
        estimate = network(rgb)
        error = estimate - truth
        if self.as_published:
            return error.abs().mean()
        rms = (error.square().mean((1, 2, 3)) + 1e-10).sqrt().mean()
        # The chord between unit spectra is the angle, near enough, and is smooth at zero.
        chord = (_direction(estimate) - _direction(truth)).norm(dim=-1).mean()
        return rms + 0.5 * error.abs().mean() + _ANGLE_WEIGHT * chord

    def validate(self, network: nn.Module) -> dict[str, float]:
        estimate = partial(reconstruct, method=network, camera=self.camera)
        scores = [score(estimate(rgb), cube) for rgb, cube in self.held_out]
        return dict(zip(scores[0]._fields, np.mean(scores, axis=0).tolist(), strict=True))


def _direction(spectra: Tensor) -> Tensor:
    return spectra / (spectra.norm(dim=-1, keepdim=True) + 1e-3)
