"""Our network's last stage: each pixel's spectrum, from its colour and its context."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.layers import channels_first, channels_last, resize
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import BANDS, decode_srgb, encode_srgb

COLOUR_FEATURES = 8
REACH = 2  # Pixels that the texture filter sees on each side.

_BLACK = 1e-3  # Added to brightness, so that black has a defined hue.


class PixelHead(nn.Module):
    def __init__(self, context: int, width: int) -> None:
        super().__init__()
        self.local = TextureFilter(3, context, 2 * REACH + 1, bias=False) if context else None
        self.layers = SiluLayers(
            nn.Linear(COLOUR_FEATURES + 2 * context, width),
            nn.SiLU(),
            nn.Linear(width, width),
            nn.SiLU(),
            nn.Linear(width, BANDS),
        )

    def forward(self, rgb: Tensor, gain: Tensor | None, context: Tensor | None) -> Tensor:
        """Spectra, (b, H, W, 31), that render to `rgb`, (b, H, W, 3).

        Their shapes come from the photo, brightened by `gain`, and from (b, h, w, context).
        """
        seen = brightened(rgb, gain)
        features = [colour_features(seen)]
        if self.local is not None and context is not None:
            features += [self.local(seen), resize(context.float(), (rgb.shape[1], rgb.shape[2]))]
        return spectra(self.layers(torch.cat(features, dim=-1)), rgb)


class SiluLayers(nn.Sequential):
    """Linear layers, each but perhaps the last followed by a SiLU."""


class TextureFilter(nn.Conv2d):
    """Its kernels are made to sum to zero, so that it sees no plain colour."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast(input.device.type, enabled=False):
            kernel = 4 * (self.weight - self.weight.mean((2, 3), keepdim=True))
            image = F.pad(channels_first(input), 4 * [REACH], "replicate")
            return channels_last(F.conv2d(image, kernel))


def colour_features(rgb: Tensor) -> Tensor:
    """sRGB (..., 3) to (..., 8): the colour, its hue apart from exposure, and its brightness."""
    linear = decode_srgb(rgb)
    brightness = _brightness(linear)
    hue = ((linear + _BLACK) / brightness).sqrt()
    return torch.cat([3 * rgb - 1, 3 * (hue - 1), brightness.log() / 2 + 1.5, brightness], dim=-1)


def brightened(rgb: Tensor, gain: Tensor | None) -> Tensor:
    return rgb if gain is None else encode_srgb(gain * decode_srgb(rgb))


def spectra(shape: Tensor, rgb: Tensor) -> Tensor:
    """Make the layers' output positive, as bright as its pixel, and of exactly that colour."""
    with torch.autocast(rgb.device.type, enabled=False):
        linear = decode_srgb(rgb)
        positive = F.softplus(shape.float() + 0.5) + 1e-3
        return SRGB.consistent(positive * _brightness(linear), linear)


def _brightness(linear: Tensor) -> Tensor:
    return linear.mean(-1, keepdim=True) + _BLACK
