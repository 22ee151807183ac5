"""Layers for channels-last features, (batch, height, width, channels), as both networks use."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.strips import joined, strips

# Intermediate results by name. A caller passes one in to have a network fill it.
Trace = dict[str, Tensor]

_HAS_ONEDNN = torch.backends.mkldnn.is_available()


class Conv(nn.Conv2d):
    """A convolution that keeps the size, or divides it by the stride."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, *, stride: int = 1, groups: int = 1,
        bias: bool = True,
    ) -> None:  # fmt: skip
        padding = (kernel - stride) // 2
        super().__init__(inputs, outputs, kernel, stride, padding, groups=groups, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """F.linear. In float32 on an AMD CPU, oneDNN's convolution does it twice as fast as MKL."""
    plain_cpu = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not (plain_cpu and _HAS_ONEDNN):
        return F.linear(x.contiguous(), weight, bias)  # Or the bias is added in a slow pass.
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # Asked by name, since on one thread F.conv2d would choose MKL after all.
    result = torch.mkldnn_convolution(
        image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1
    )
    return result.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    """A 1×1 convolution."""

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def halves(self, input: Tensor) -> tuple[Tensor, Tensor]:
        """The output cut in two. Made apart they are contiguous, and far faster to work on."""
        weights = self.weight.chunk(2)
        biases = (None, None) if self.bias is None else self.bias.chunk(2)
        return linear(input, weights[0], biases[0]), linear(input, weights[1], biases[1])


class GroupNorm(nn.GroupNorm):
    """GroupNorm as a scale and a shift, so that it can be applied to a strip at a time."""

    def between(
        self, before: Callable[[Tensor], Tensor], after: Callable[[Tensor, Tensor], Tensor],
        x: Tensor, *, halo: int = 0, channels: int = 0,
    ) -> Tensor:  # fmt: skip
        """after(norm(before(x)), x). `before` makes a temporary, and `strips` explains the rest."""
        kept, sums = [], []
        for rows, strip in strips(before, x, halo=halo, channels=channels):
            groups = strip.flatten(1, 2).unflatten(2, (self.num_groups, -1)).float()
            power = torch.linalg.vector_norm(groups, dim=-1).square()
            sums.append(torch.stack([groups.sum(-1).sum(1), power.sum(1)]))
            kept.append((rows, strip))
        count = x.shape[1] * x.shape[2] * self.num_channels // self.num_groups
        scale, shift = self.scale_and_shift(*torch.stack(sums).sum(0) / count)

        def normed(y: Tensor) -> Tensor:
            return torch.addcmul(shift, y, scale, out=None if torch.is_grad_enabled() else y)

        return joined(((at, after(normed(y), x[:, at])) for at, y in kept), x.shape[1])

    def scale_and_shift(self, mean: Tensor, mean_square: Tensor) -> tuple[Tensor, Tensor]:
        """From two of (batch, groups) to two of (batch, 1, 1, channels)."""
        size = self.num_channels // self.num_groups
        mean, mean_square = (x.float().repeat_interleave(size, 1) for x in (mean, mean_square))
        scale = self.weight * torch.rsqrt((mean_square - mean**2).clamp(min=0) + self.eps)
        return scale[:, None, None], (self.bias - mean * scale)[:, None, None]


def gelu_(x: Tensor) -> Tensor:
    """GELU of a temporary, in place unless autograd needs it."""
    return F.gelu(x) if x.requires_grad else torch.ops.aten.gelu_(x)


def silu_(x: Tensor) -> Tensor:
    """Likewise for SiLU."""
    return F.silu(x, inplace=not x.requires_grad)


def gated_(x: Tensor, gate: Tensor) -> Tensor:
    """Likewise for x SiLU(gate)."""
    return x * F.silu(gate) if torch.is_grad_enabled() else silu_(gate).mul_(x)


class ScanParameters(nn.Module):
    """Mamba's learned A and D, and the projection from a low rank to the step sizes."""

    def __init__(self, channels: int, state: int, rank: int) -> None:
        super().__init__()
        self.log_rate = nn.Parameter(torch.arange(1.0, state + 1).log().repeat(channels, 1))
        self.skip = nn.Parameter(torch.ones(channels))
        self.to_step = Linear(rank, channels)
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
    return x.unflatten(2, (-1, size)).unflatten(1, (-1, size)).transpose(2, 3).flatten(3)


def unpatchify(x: Tensor, size: int) -> Tensor:
    """Undo `patchify`, leaving any padding on."""
    return x.unflatten(3, (size, size, -1)).transpose(2, 3).flatten(3, 4).flatten(1, 2)


def resize(x: Tensor, size: tuple[int, int], *, antialias: bool = False) -> Tensor:
    """Bilinear resampling to (height, width)."""
    resized = F.interpolate(x.permute(0, 3, 1, 2), size, mode="bilinear", antialias=antialias)
    return resized.permute(0, 2, 3, 1)


def record(trace: Trace | None, prefix: str, values: Trace) -> None:
    if trace is not None:
        trace.update({f"{prefix}.{name}": value for name, value in values.items()})
