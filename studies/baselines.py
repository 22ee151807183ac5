"""Networks without Mamba, given HiFi-Mamba's samples, loss, optimiser and phase estimate."""

import sys
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from freqcore.config import Checked
from freqcore.layers import Conv, patchify, resize
from freqcore.network import Family, Network
from freqcore.training import Budget, is_first_process, resume_path_for, train
from freqlab.tables import Row
from hifi.evaluation import subjects
from hifi.files.dataset import read_split
from hifi.network import PRESETS, CompactHiFiMamba
from hifi.network import Config as MambaConfig
from hifi.network.parts import DataConsistency, Readout
from hifi.physics.measurement import Measurement
from hifi.training.task import RECIPES, MriTask


class Config(Checked):
    widths: tuple[int, ...] = (48, 64, 80, 96)  # About as many weights as the shipped HiFi-Mamba.


class Block(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.enter = nn.Linear(inputs, width)
        self.refine = nn.Sequential(Conv(width, width, 3), nn.ReLU(), Conv(width, width, 3))

    def forward(self, x: Tensor, *_: object) -> Tensor:
        x = self.enter(x)
        return x + self.refine(x)


class UNet(Network[Config]):
    """Corrects the complex zero-filled image, then puts back the acquired k-space."""

    name = "u-net"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        widths = config.widths
        self.downs = nn.ModuleList(Block(4 * a, b) for a, b in pairwise((2, *widths)))
        self.ups = nn.ModuleList(Block(a + b, b) for a, b in pairwise(widths[::-1]))
        self.readout = Readout(MambaConfig(width=widths[0], patch=2))
        self.consistency = DataConsistency()
        nn.init.zeros_(self.readout.project.weight)

    def forward(self, measurement: Measurement) -> Tensor:
        image, skips = measurement.first_estimate(), []
        x = torch.view_as_real(image[:, 0])
        for down in self.downs:
            skips.append(x := down(patchify(x, 2)))
        for up, skip in zip(self.ups, skips[-2::-1], strict=True):
            x = up(torch.cat([resize(x, skip.shape[1:3]), skip], dim=-1))
        image = image + 0.25 * torch.view_as_complex(self.readout(x, image))
        return measurement.image(image + self.consistency(measurement, image)[0])


class Convolutional(CompactHiFiMamba):
    """HiFi-Mamba with a plain residual block, of about as many weights, in place of each group."""

    name = "convolutional"

    def __init__(self, config: MambaConfig) -> None:
        super().__init__(config)
        self.groups = nn.ModuleList(Block(config.width, config.width) for _ in self.groups)


def unet(data: Path, weights: Path, steps: int) -> Iterator[Row]:
    """Train a U-Net into `weights`, unless that is done, and score it on the test split."""
    return _train_and_score(UNet, Config(), data, weights, steps)


def convolutional(data: Path, weights: Path, steps: int) -> Iterator[Row]:
    """Train and score HiFi-Mamba with convolutions in place of its Mamba units."""
    return _train_and_score(Convolutional, PRESETS["shipped"], data, weights, steps)


def _train_and_score(
    kind: type[Network[Any]], config: Checked, data: Path, weights: Path, steps: int
) -> Iterator[Row]:
    if not weights.exists() or resume_path_for(weights).exists():
        torch.manual_seed(0)
        recipe = RECIPES["shipped"]
        training, validation = ([*read_split(data, split).values()] for split in ("train", "val"))
        task = MriTask(training, validation, recipe.batch_size)
        train(kind(config), task, recipe, Budget(steps=steps), weights)
    if not is_first_process():
        sys.exit()
    network = Family(kind.name, type(config), kind, ()).load(weights)
    for (about, score), acceleration in product(subjects(data, "test"), (4, 8)):
        scores = score(acceleration, mask="equispaced", method=network, device="cpu")
        yield about | {"acceleration": acceleration} | scores._asdict()
