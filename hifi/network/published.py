"""HiFi-Mamba as published (Section III-A). Only features pass from group to group."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.layers import Trace, record
from hifi.network.config import Config
from hifi.network.parts import DataConsistency, Embedding, Group, MriNetwork, Readout
from hifi.physics.measurement import Measurement


class HiFiMamba(MriNetwork):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.groups = nn.ModuleList(Group(config, i + 1) for i in range(config.groups))
        stages = range(config.groups + 1)
        self.embeddings = nn.ModuleList(Embedding(config, 2, norm=True) for _ in stages)
        self.readouts = nn.ModuleList(Readout(config) for _ in stages)
        self.norm = nn.LayerNorm(config.width)
        self.consistency = DataConsistency()

    def forward(
        self, measurement: Measurement, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        measurement = self.starting_from(measurement)
        trust = float("consistency" not in silence)
        image = measurement.first_estimate()  # Complex (b, 1, H, W)
        features = self.embeddings[0](torch.view_as_real(image[:, 0]))  # Eq. 1, (b, H/P, W/P, C)
        for index, group in enumerate(self.groups):
            features = group(features, trace, silence)
            image = torch.view_as_complex(self.readouts[index](features, image))
            image = image + trust * self.consistency(measurement, image)[0]
            planes = F.silu(torch.view_as_real(image[:, 0]))
            features = self.embeddings[index + 1](planes, onto=features)
            if trace is not None:
                record(trace, f"group{index + 1}", {"estimate": measurement.image(image, trust)})
        image = torch.view_as_complex(self.readouts[-1](self.norm(features), image))
        image = image + trust * self.consistency(measurement, image)[0]
        return measurement.image(image, trust)
