"""The U-Net of MPF blocks (Figure 3a), which the published network and ours share."""

from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.layers import Conv, Trace, channels_first, channels_last, record
from freqcore.network import Network
from m3sr.network.blocks import MPF
from m3sr.network.config import Config

_MULTIPLE = 8  # Two halvings, then a Haar level.


class SpectralNetwork(Network[Config]):
    """`forward(rgb, trace, silence)` takes sRGB (b, H, W, 3) in [0, 1] to spectra (b, H, W, 31).

    `trace` receives, under "blockB.", each branch's output, their weights, and the frequency
    branch's subbands before and after its scan. The branches named in `silence` are left out of
    every block's sum.
    """

    name = "m3sr"


class UNet(nn.Module):
    def __init__(self, config: Config, channels: int) -> None:
        super().__init__()
        d = config.width
        self.enter, self.leave = Conv(channels, d, 3, bias=False), Conv(d, channels, 3, bias=False)
        self.blocks = nn.ModuleList(MPF(width, config) for width in (d, 2 * d, 4 * d, 2 * d, d))
        self.downs = nn.ModuleList(Conv(w, 2 * w, 4, stride=2, bias=False) for w in (d, 2 * d))
        self.ups = nn.ModuleList(Up(width) for width in (2 * d, d))

    def forward(self, x: Tensor, trace: Trace | None, silence: Collection[str]) -> Tensor:
        def level(index: int, features: Tensor) -> Tensor:
            fused, inside = self.blocks[index](features, silence)
            record(trace, f"block{index + 1}", inside)
            return features + fused

        top = level(0, self.enter(x))  # (b, H, W, d)
        middle = level(1, self.downs[0](top))  # (b, H/2, W/2, 2d)
        bottom = level(2, self.downs[1](middle))  # (b, H/4, W/4, 4d)
        middle = level(3, self.ups[0](bottom, middle))
        top = level(4, self.ups[1](middle, top))
        return x + self.leave(top)


class Up(nn.Module):
    """Doubles the size and merges the skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.merge = nn.Linear(2 * width, width, bias=False)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.merge(torch.cat([channels_last(self.enlarge(channels_first(x))), skip], dim=-1))


def padded(x: Tensor) -> Tensor:
    """To a size that the U-Net can halve."""
    height, width = x.shape[1:3]
    mode = "reflect" if min(height, width) >= _MULTIPLE else "replicate"
    padding = (0, -width % _MULTIPLE, 0, -height % _MULTIPLE)
    return channels_last(F.pad(channels_first(x), padding, mode)).contiguous()
