"""What surrounds the Mamba units, in the published network and in ours."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.layers import Trace, patchify, record, unpatchify
from freqcore.network import Network
from hifi.network.blocks import MambaUnit
from hifi.network.config import Config
from hifi.physics.measurement import Measurement

_DAMPING = 0.1  # How firmly data consistency holds to an estimate of unit doubt.


class MriNetwork(Network[Config]):
    """`forward(measurement, trace, silence)` gives complex (b, H, W) images, on the input's scale.

    `trace` receives "groupG.estimate" and, under "groupG.unitU.", each unit's features. `silence`
    names parts to switch off: "guidance", the "low" or "high" stream's share of each unit's
    output, or data "consistency".
    """

    name = "hifi-mamba"

    def starting_from(self, measurement: Measurement) -> Measurement:
        if measurement.coils > 1:
            return measurement.with_centre()
        if self.config.remove_phase:
            return measurement
        # The paper leaves the phase in the image.
        return measurement.with_maps(torch.ones_like(measurement.encoding.maps))


class Embedding(nn.Module):
    """Equation 1: planes, (b, H, W, planes), to a token for each patch, `onto` any features."""

    def __init__(self, config: Config, planes: int, norm: bool = False) -> None:
        super().__init__()
        self.patch = config.patch
        self.project = nn.Linear(planes * config.patch**2, config.width)
        self.norm = nn.LayerNorm(config.width) if norm else nn.Identity()

    def forward(self, planes: Tensor, onto: Tensor | None = None) -> Tensor:
        tokens = self.norm(self.project(patchify(planes, self.patch)))
        return tokens if onto is None else onto + tokens


class Group(nn.ModuleList):
    """Mamba units, one after another."""

    def __init__(self, config: Config, number: int) -> None:
        super().__init__(MambaUnit(config) for _ in range(config.units))
        self.label = f"group{number}"

    def forward(self, features: Tensor, trace: Trace | None, silence: Collection[str]) -> Tensor:
        for number, unit in enumerate(self, 1):
            features, inside = unit(features, silence)
            if trace is not None:
                inside["delta"] = F.softplus(inside["delta"])
                record(trace, f"{self.label}.unit{number}", inside)
        return features


class Readout(nn.Module):
    """Tokens to real planes, (b, 1, H, W, planes), the size of `like`."""

    def __init__(self, config: Config, planes: int = 2) -> None:
        super().__init__()
        self.patch = config.patch
        self.project = nn.Linear(config.width, planes * config.patch**2)

    def forward(self, features: Tensor, like: Tensor) -> Tensor:
        planes = unpatchify(self.project(features).float(), self.patch)
        return planes[:, None, : like.shape[-2], : like.shape[-1]].contiguous()


class DataConsistency(nn.Module):
    """The change that makes an estimate agree with the acquired k-space, and the residual before.

    One coil's samples are simply put back. Several coils are reconciled by `steps` of conjugate
    gradients. Given `doubt`, (b, layers, H, W, 2), the change goes mostly where that is large.
    """

    def forward(
        self, measurement: Measurement, estimate: Tensor, doubt: Tensor | None = None,
        steps: int = 3,
    ) -> tuple[Tensor, Tensor]:  # fmt: skip
        encoding, residual = measurement.encoding, measurement.residual(estimate)
        wanted = encoding.combine(residual)
        if measurement.coils > 1:
            return encoding.solve(wanted, _DAMPING, steps, 1 if doubt is None else doubt), residual
        if doubt is None:
            return wanted, residual
        placed = encoding.solve(wanted, _DAMPING, 2, doubt)
        return placed + wanted - encoding.normal(placed), residual
