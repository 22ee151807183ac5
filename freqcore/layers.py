"""Layers for channels-last features, (batch, height, width, channels), as both networks use."""

import math

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

# Intermediate results by name. A caller passes one in to have a network fill it.
Trace = dict[str, Tensor]


def channels_first(x: Tensor) -> Tensor:
    return rearrange(x, "b h w c -> b c h w")


def channels_last(x: Tensor) -> Tensor:
    return rearrange(x, "b c h w -> b h w c")


class Conv(nn.Conv2d):
    """A convolution that keeps the size, or divides it by the stride."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, *, stride: int = 1, groups: int = 1,
        bias: bool = True,
    ) -> None:  # fmt: skip
        padding = (kernel - stride) // 2
        super().__init__(inputs, outputs, kernel, stride, padding, groups=groups, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return channels_last(super().forward(channels_first(input)))


class SequenceConv(nn.Conv2d):
    """Filters each channel along (sequences, tokens, channels), padded `before` and `after`."""

    def __init__(self, channels: int, kernel: int, dilation: int, before: int, after: int) -> None:
        super().__init__(channels, channels, (1, kernel), dilation=(1, dilation), groups=channels)
        self.margins = (0, 0, before, after)

    def forward(self, input: Tensor) -> Tensor:
        rows = rearrange(F.pad(input, self.margins), "s t c -> 1 s t c")
        return rearrange(super().forward(channels_first(rows)), "1 c s t -> s t c")


class GroupNorm(nn.GroupNorm):
    def forward(self, input: Tensor) -> Tensor:
        return channels_last(super().forward(channels_first(input)))


class ScanParameters(nn.Module):
    """Mamba's learned A and D, and the projection from a low rank to the step sizes."""

    def __init__(self, channels: int, state: int, rank: int) -> None:
        super().__init__()
        self.log_rate = nn.Parameter(torch.arange(1.0, state + 1).log().repeat(channels, 1))
        self.skip = nn.Parameter(torch.ones(channels))
        self.to_step = nn.Linear(rank, channels)
        with torch.no_grad():
            self.to_step.bias.copy_(initial_step_bias(channels))

    def forward(self, low_rank_step: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(..., rank) -> delta before its softplus (..., channels), A (channels, state) and D."""
        return self.to_step(low_rank_step), -self.log_rate.exp(), self.skip


def initial_step_bias(*shape: int) -> Tensor:
    """Biases whose softplus is log-uniform in [0.001, 0.1]."""
    return torch.empty(shape).uniform_(math.log(1e-3), math.log(1e-1)).exp().expm1().log()


def patchify(x: Tensor, size: int) -> Tensor:
    """(batch, H, W, C) -> (batch, H/size, W/size, size² C), zero-padding sides that fall short."""
    if x.shape[1] % size or x.shape[2] % size:
        x = F.pad(x, (0, 0, 0, -x.shape[2] % size, 0, -x.shape[1] % size))
    return rearrange(x, "b (h p) (w q) c -> b h w (p q c)", p=size, q=size)


def unpatchify(x: Tensor, size: int) -> Tensor:
    """Undo `patchify`, leaving any padding on."""
    return rearrange(x, "b h w (p q c) -> b (h p) (w q) c", p=size, q=size)


def resize(x: Tensor, size: tuple[int, int], *, antialias: bool = False) -> Tensor:
    """Bilinear resampling to (height, width)."""
    resized = F.interpolate(channels_first(x), size, mode="bilinear", antialias=antialias)
    return channels_last(resized)


def record(trace: Trace | None, prefix: str, values: Trace) -> None:
    if trace is not None:
        trace.update({f"{prefix}.{name}": value for name, value in values.items()})
