"""A recipe that gets the published HiFi-Mamba somewhere on a CPU, in minutes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from freqcore import InputError
from freqcore.layers import Trace
from hifi.network import HiFiMamba
from hifi.training.samples import thin_batch
from hifi.training.task import MriTask, Slices

_GROUP_WEIGHT = 0.05


@torch.no_grad()
def start_from_zero_filling(network: nn.Module) -> None:
    """Set the published network's fresh weights so that training has no noise to unlearn."""
    if isinstance(network, HiFiMamba):
        for name, weights in network.embeddings.named_parameters():
            if ".project." in name:  # A large bias keeps LayerNorm from erasing the brightness.
                weights.normal_(0, 1 if name.endswith("bias") else 0.2)
        for weights in network.readouts.parameters():
            weights.zero_()


class QuickTask(MriTask):
    """Thin strips of magnitude pictures, with a loss after every group.

    It trains for every mask of columns or, given `accelerations`, for those equispaced ones.
    """

    def __init__(
        self, train: Sequence[Slices], val: Sequence[Slices], batch_size: int,
        accelerations: Sequence[float] = (),
    ) -> None:  # fmt: skip
        train, val = ([volume for volume in x if volume[0].ndim == 2] for x in (train, val))
        super().__init__(train, val, batch_size)
        if not (self.pictures and self.held_out):
            raise InputError("The quick recipe needs magnitude images, to train and to validate.")
        self.accelerations = accelerations
        self.description["acceleration"] = list(accelerations) or None

    def loss(self, network: nn.Module, rng: np.random.Generator, device: torch.device) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            measurement, truth = thin_batch(self.some_pictures(rng), self.accelerations, rng)
        trace: Trace = {}
        result, truth = network(measurement.to(device), trace), truth.to(device)
        groups = [_log_error(x, truth) for name, x in trace.items() if name.endswith("estimate")]
        return _log_error(result, truth) + _GROUP_WEIGHT * sum(groups)


def _log_error(estimate: Tensor, truth: Tensor) -> Tensor:
    error = 0.7 * (estimate.abs() - truth.abs()).abs() + 0.3 * (estimate - truth).abs()
    typical = (error.mean((1, 2)) + (error.square().mean((1, 2)) + 1e-12).sqrt()) / 2
    return (typical + 0.001).log().mean()
