"""The shipped preset's last stage: each pixel's spectrum, from its colour and its context."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.layers import Linear, resize
from freqcore.memory import new_large
from m3sr.physics.colorimetry import BANDS, decode_srgb, match_colour

COLOUR_FEATURES = 8

_REACH = 2  # Pixels that the local filter sees on each side.
_BLACK = 1e-3  # Added to brightness, so that black has a defined hue.
_CPU_BLOCK_PIXELS = 2**14  # Rows are taken a few at a time, which bounds memory and fits the cache.
_GPU_BLOCK_PIXELS = 2**21


def colour_features(rgb: Tensor) -> Tensor:
    """sRGB (..., 3) to (..., 8): the colour, its hue apart from exposure, and its brightness."""
    linear = decode_srgb(rgb)
    brightness = _brightness(linear)
    hue = ((linear + _BLACK) / brightness).sqrt()
    return torch.cat([3 * rgb - 1, 3 * (hue - 1), brightness.log() / 2 + 1.5, brightness], dim=-1)


def _brightness(linear: Tensor) -> Tensor:
    return linear.mean(-1, keepdim=True) + _BLACK


class PixelHead(nn.Module):
    def __init__(self, context: int, width: int) -> None:
        super().__init__()
        self.local = nn.Conv2d(3, context, 2 * _REACH + 1, bias=False) if context else None
        self.layers = nn.Sequential(
            Linear(COLOUR_FEATURES + 2 * context, width),
            nn.SiLU(),
            Linear(width, width),
            nn.SiLU(),
            Linear(width, BANDS),
        )

    def forward(self, rgb: Tensor, seen: Tensor, context: Tensor | None) -> Tensor:
        """Spectra, (batch, H, W, 31), that render to `rgb`, (batch, H, W, 3).

        Their shapes come from `seen`, the photo at some exposure, and (batch, h, w, context).
        """
        batch, height, width, _ = rgb.shape
        if context is not None:
            context = resize(context.float(), (context.shape[1], width))
        block = max(1, (_CPU_BLOCK_PIXELS if rgb.is_cpu else _GPU_BLOCK_PIXELS) // width)
        cube = new_large(rgb, (batch, height, width, BANDS))
        for top in range(0, height, block):
            bottom, surroundings = min(top + block, height), []
            if context is not None and self.local is not None:
                surroundings.append(_texture(seen, self.local.weight, top, bottom))
                surroundings.append(_stretch_rows(context, top, bottom, height))
            features = torch.cat([colour_features(seen[:, top:bottom]), *surroundings], dim=-1)
            cube[:, top:bottom] = self._spectra(rgb[:, top:bottom], features)
        return cube

    def _spectra(self, rgb: Tensor, features: Tensor) -> Tensor:
        shape = self.layers(features)
        with torch.autocast(rgb.device.type, enabled=False):
            linear = decode_srgb(rgb)
            return match_colour(
                (F.softplus(shape.float() + 0.5) + 1e-3) * _brightness(linear), linear
            )


def _texture(rgb: Tensor, weight: Tensor, top: int, bottom: int) -> Tensor:
    """Filter rows top to bottom. The filter is made to sum to zero, so it sees no plain colour."""
    rows = torch.arange(top - _REACH, bottom + _REACH, device=rgb.device).clamp(0, rgb.shape[1] - 1)
    padded = F.pad(
        rgb.index_select(1, rows).permute(0, 3, 1, 2), (_REACH, _REACH, 0, 0), "replicate"
    )
    with torch.autocast(rgb.device.type, enabled=False):
        kernel = 4 * (weight - weight.mean((2, 3), keepdim=True))
        return F.conv2d(padded, kernel).permute(0, 2, 3, 1)


def _stretch_rows(x: Tensor, top: int, bottom: int, height: int) -> Tensor:
    """Rows top to bottom of x, had it been resized bilinearly to `height` rows."""
    last = x.shape[1] - 1
    position = (torch.arange(top, bottom, device=x.device) + 0.5) * (x.shape[1] / height) - 0.5
    position = position.clamp(0, last)
    above = position.long()
    upper, lower = (x.index_select(1, index) for index in (above, (above + 1).clamp(max=last)))
    return torch.lerp(upper, lower, position.frac()[:, None, None])
