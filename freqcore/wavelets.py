"""The networks' Haar transform, on channels-last tensors."""

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from freqcore.layers import channels_first, channels_last


def haar(x: Tensor) -> Tensor:
    """One orthonormal Haar level.

    (batch, height, width, channels) -> (batch, height/2, width/2, 4, channels), the subbands in
    PyWavelets' order: LL, horizontal, vertical, diagonal. An odd side repeats its last line.
    """
    blocks = _blocks(x)
    corners = (blocks[:, :, row, :, column] for row in (0, 1) for column in (0, 1))
    return torch.stack(_butterfly(*corners), dim=3)


def haar_ll(x: Tensor) -> Tensor:
    """The LL subband of `haar` alone, which is twice the mean of each 2×2 block."""
    pooled = F.avg_pool2d(channels_first(x), 2, ceil_mode=True)
    return 2 * channels_last(pooled)


def inverse_haar(subbands: Tensor, size: tuple[int, int] | None = None) -> Tensor:
    """Undo `haar`. Give the original (height, width) as `size` if either was odd."""
    batch, rows, columns, _, channels = subbands.shape
    a, b, c, d = _butterfly(*subbands.unbind(3))
    blocks = torch.stack([torch.stack([a, b], dim=3), torch.stack([c, d], dim=3)], dim=2)
    x = blocks.reshape(batch, 2 * rows, 2 * columns, channels)
    return x if size is None else x[:, : size[0], : size[1]]


def _blocks(x: Tensor) -> Tensor:
    """View as (batch, rows, 2, columns, 2, channels)."""
    if x.shape[1] % 2:
        x = torch.cat([x, x[:, -1:]], dim=1)
    if x.shape[2] % 2:
        x = torch.cat([x, x[:, :, -1:]], dim=2)
    return rearrange(x, "b (h row) (w column) c -> b h row w column c", row=2, column=2)


def _butterfly(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The Haar transform of the block [[a, b], [c, d]]. It is its own inverse."""
    top, bottom, top_step, bottom_step = (a + b) / 2, (c + d) / 2, (a - b) / 2, (c - d) / 2
    return top + bottom, top - bottom, top_step + bottom_step, top_step - bottom_step
