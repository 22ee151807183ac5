"""The published networks, narrowed, each with one part left out."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from torch import Tensor, nn
from torch.nn import functional as F

import hifi.network
import m3sr.network
from freqcore.layers import Conv, SequenceConv
from freqcore.network import Network
from hifi.network.blocks import MambaUnit
from m3sr.network.blocks import VSS, SpectralBranch

_KERNEL = 7


class Variant(NamedTuple):
    label: str
    build: Callable[[], Network[Any]]


class GuidedConvolution(nn.Module):
    """`HiFiMambaBlock` with a depth-wise convolution for its scan. The guide scales its input."""

    def __init__(self, config: hifi.network.Config) -> None:
        super().__init__()
        stream, inner = config.width // 2, config.inner
        self.norm, self.widen = nn.LayerNorm(stream), nn.Linear(stream, 2 * inner, bias=False)
        self.local = Conv(inner, inner, 3, groups=inner)
        self.guidance = nn.Sequential(nn.LayerNorm(stream), nn.Linear(stream, inner))
        self.wide = Conv(inner, inner, _KERNEL, groups=inner)
        self.narrow = nn.Linear(inner, stream, bias=False)

    def forward(self, low: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        x, z = self.widen(self.norm(low)).chunk(2, dim=-1)
        x = F.silu(self.local(x))
        y = x + self.wide(x * self.guidance(guide).sigmoid())
        return self.narrow(y * F.silu(z)), y.new_zeros(())


class GatedConvolution(nn.Module):
    """M3SR's `Mamba` without its scan. Its causal convolution already spans a pixel's tokens."""

    def __init__(self, width: int, config: m3sr.network.Config) -> None:
        super().__init__()
        inner = config.expansion * width
        self.widen = nn.Linear(width, 2 * inner, bias=False)
        self.causal = SequenceConv(inner, config.groups, 1, config.groups - 1, 0)
        self.narrow = nn.Linear(inner, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x, gate = self.widen(tokens).chunk(2, dim=-1)
        return self.narrow(F.silu(gate) * F.silu(self.causal(x)))


def _hifi(**changes: Any) -> hifi.network.MriNetwork:
    return hifi.network.build(hifi.network.PRESETS["narrow"].changed(**changes))


def _convolutional_hifi() -> hifi.network.MriNetwork:
    network = _hifi()
    for unit in [x for x in network.modules() if isinstance(x, MambaUnit)]:
        unit.register_module("mamba", GuidedConvolution(network.config))
    return network


def _m3sr(without: str = "") -> m3sr.network.SpectralNetwork:
    config = m3sr.network.PRESETS["narrow"]
    return m3sr.network.build(config.changed(branches=[x for x in config.branches if x != without]))


def _convolutional_m3sr() -> m3sr.network.SpectralNetwork:
    network = _m3sr()
    for part in list(network.modules()):
        if isinstance(part, VSS):
            inner = len(part[1].get_parameter("weight"))
            part[4] = Conv(inner, inner, _KERNEL, groups=inner)
        elif isinstance(part, SpectralBranch):
            part.register_module("mamba", GatedConvolution(part.widen.in_features, network.config))
    return network


VARIANTS = {
    "mri": {
        "full": Variant("As published", _hifi),
        "one-stream": Variant("No decoupling", partial(_hifi, split=False, guidance=False)),
        "no-split": Variant("No W-Laplacian split", partial(_hifi, split=False)),
        "no-guidance": Variant("No guidance", partial(_hifi, guidance=False)),
        "no-dsfa": Variant("No DSFA", partial(_hifi, dsfa=False)),
        "convolution": Variant("Convolutions for the scan", _convolutional_hifi),
    },
    "spectral": {
        "full": Variant("As published", _m3sr),
        "no-spatial": Variant("No spatial branch", partial(_m3sr, "spatial")),
        "no-frequency": Variant("No frequency branch", partial(_m3sr, "frequency")),
        "no-spectral": Variant("No spectral branch", partial(_m3sr, "spectral")),
        "convolution": Variant("Convolutions for the scans", _convolutional_m3sr),
    },
}
