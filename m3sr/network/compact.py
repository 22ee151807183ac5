"""M3SR: a U-Net of MPF blocks, from sRGB to 31 bands."""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.checkpoint import Network
from freqcore.layers import Conv, Linear, Trace, record, resize
from freqcore.strips import in_strips
from m3sr.network.blocks import MPF
from m3sr.network.config import Config
from m3sr.network.head import COLOUR_FEATURES, PixelHead, colour_features
from m3sr.physics.colorimetry import BANDS, decode_srgb, encode_srgb

_MULTIPLE = 8  # Two halvings, then a Haar level.
_CONTEXT_PIXELS = 256 * 256  # The most that the U-Net sees when it only gives context.
_HIGHLIGHTS, _MOST_GAIN = 0.98, 4.0  # A quantile of the pixels, and two stops.


class Up(nn.Module):
    """Doubles the size and merges the skip connection."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.enlarge = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.merge = Linear(2 * width, width, bias=False)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        enlarged = self.enlarge(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.merge(torch.cat([enlarged, skip], dim=-1))


class UNet(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        d = config.width
        self.enter, self.leave = Conv(d, d, 3, bias=False), Conv(d, d, 3, bias=False)
        self.blocks = nn.ModuleList(MPF(width, config) for width in (d, 2 * d, 4 * d, 2 * d, d))
        self.downs = nn.ModuleList(Conv(w, 2 * w, 4, stride=2, bias=False) for w in (d, 2 * d))
        self.ups = nn.ModuleList(Up(width) for width in (2 * d, d))

    def forward(self, x: Tensor, trace: Trace | None, silence: Collection[str]) -> Tensor:
        def level(index: int, features: Tensor) -> Tensor:
            fused, inside = self.blocks[index](features, silence)
            record(trace, f"block{index + 1}", inside)
            return features + fused

        top = level(0, self.enter(x))
        middle = level(1, self.downs[0](top))
        bottom = level(2, self.downs[1](middle))
        middle = level(3, self.ups[0](bottom, middle))
        top = level(4, self.ups[1](middle, top))
        return x + self.leave(top)


class M3SR(Network):
    name = "m3sr"
    config_type = Config

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        if not config.head_width and config.width != BANDS:
            raise ValueError(f"Without a per-pixel head, the width must be {BANDS}.")
        self.head = PixelHead(config.width, config.head_width) if config.head_width else None
        if not config.width:
            return
        self.embed = Conv(COLOUR_FEATURES if config.head_width else 3, config.width, 3, bias=False)
        self.unet = UNet(config)
        self.project = Conv(config.width, config.width, 3, bias=False)
        if self.head is not None:
            nn.init.zeros_(self.project.weight)  # Start from colour alone.

    def forward(
        self, rgb: Tensor, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        """sRGB (batch, H, W, 3) in [0, 1] to reflectance (batch, H, W, 31).

        `trace` receives, under "blockB.", each branch's output, their weights, and the frequency
        branch's subbands before and after its scan. The branches named in `silence` are left
        out of every block's sum.
        """
        if self.head is not None and not self.config.width:
            return self.head(rgb, rgb, None)
        height, width = rgb.shape[1:3]
        if self.head is None:
            x = self.embed(_pad(rgb))
            return (x + self.project(self.unet(x, trace, silence)))[:, :height, :width].float()
        zoom = min(0.5, math.sqrt(_CONTEXT_PIXELS / (height * width)))
        rows, columns = math.ceil(height * zoom), math.ceil(width * zoom)
        seen, small = rgb, resize(rgb, (rows, columns), antialias=True)
        # A training crop is too small to tell its scene's exposure.
        if self.config.brighten_to and not self.training:
            seen, small = _brightened(rgb, small, self.config.brighten_to)
        x = self.embed(_pad(colour_features(small)))
        context = self.project(self.unet(x, trace, silence))[:, :rows, :columns].tanh()
        return self.head(rgb, seen, context)


def _brightened(rgb: Tensor, small: Tensor, level: float) -> tuple[Tensor, Tensor]:
    """A photo and its small copy, exposed so that its highlights reach `level` if they fall short.

    Dark and bright materials of one hue differ, so an underexposed photo would mislead.
    """
    highlights = decode_srgb(small.amax(-1).flatten(1).quantile(_HIGHLIGHTS, dim=1))
    gain = (level / highlights).clamp(1, _MOST_GAIN).view(-1, 1, 1, 1)
    if (gain == 1).all():
        return rgb, small

    def brighten(x: Tensor) -> Tensor:
        return encode_srgb(gain * decode_srgb(x))

    return in_strips(brighten, rgb), brighten(small)


def _pad(x: Tensor) -> Tensor:
    height, width = x.shape[1:3]
    mode = "reflect" if min(height, width) >= _MULTIPLE else "replicate"
    padding = (0, -width % _MULTIPLE, 0, -height % _MULTIPLE)
    return F.pad(x.permute(0, 3, 1, 2), padding, mode).permute(0, 2, 3, 1).contiguous()
