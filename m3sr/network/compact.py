"""Our M3SR. The U-Net sees a small copy of the photo, and gives context to a per-pixel head."""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn

from freqcore.layers import Conv, Trace, resize
from m3sr.network.config import Config
from m3sr.network.head import COLOUR_FEATURES, PixelHead, brightened, colour_features
from m3sr.network.unet import SpectralNetwork, UNet, padded
from m3sr.physics.colorimetry import decode_srgb

_CONTEXT_PIXELS = 256 * 256  # The most that the U-Net sees.
_HIGHLIGHTS, _MOST_GAIN = 0.98, 4.0  # A quantile of the pixels, and two stops.


class CompactM3SR(SpectralNetwork):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.head = PixelHead(config.width, config.head_width)
        self.embed = Conv(COLOUR_FEATURES, config.width, 3, bias=False)
        self.unet = UNet(config, config.width)
        self.project = Conv(config.width, config.width, 3, bias=False)
        nn.init.zeros_(self.project.weight)  # Start from colour alone.

    def forward(
        self, rgb: Tensor, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        _, height, width, _ = rgb.shape
        zoom = min(0.5, math.sqrt(_CONTEXT_PIXELS / (height * width)))
        rows, columns = math.ceil(height * zoom), math.ceil(width * zoom)
        small = resize(rgb, (rows, columns), antialias=True)
        # A training crop is too small to tell its scene's exposure.
        gain = None if self.training else _gain(small, self.config.brighten_to)
        x = self.embed(padded(colour_features(brightened(small, gain))))  # (b, rows, columns, d)
        context = self.project(self.unet(x, trace, silence))[:, :rows, :columns].tanh()
        return self.head(rgb, gain, context)


class PerPixel(SpectralNetwork):
    """The baseline: the head alone, which sees no other pixel."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.head = PixelHead(0, config.head_width)

    def forward(
        self, rgb: Tensor, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        return self.head(rgb, None, None)


def _gain(photo: Tensor, level: float) -> Tensor | None:
    """What raises each photo's highlights to `level`, (b, 1, 1, 1), if any of them falls short.

    Dark and bright materials of one hue differ, so an underexposed photo would mislead.
    """
    highlights = decode_srgb(photo.amax(-1).flatten(1).float().quantile(_HIGHLIGHTS, dim=1))
    gain = (level / highlights.clamp(min=1e-6)).clamp(1, _MOST_GAIN)
    return gain.view(-1, 1, 1, 1) if torch.any(gain > 1) else None
