"""Layers with what follows them fused in. They take (..., channels), and have no gradients."""

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore.speed.strips import joined, strips

Activation = Literal["none", "gelu", "swish"]

_PLAIN = {"none": lambda x: x, "gelu": F.gelu, "swish": F.silu}
_HAS_ONEDNN = torch.backends.mkldnn.is_available()


def convolve(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, then: Activation = "none",
    plus: Tensor | None = None, stride: tuple[int, int] = (1, 1),
) -> Tensor:  # fmt: skip
    """then(conv(x)) + plus, on (batch, height, width, channels), padded as `Conv`."""
    image, groups = x.permute(0, 3, 1, 2), x.shape[-1] // weight.shape[1]
    padding = [(side - step) // 2 for side, step in zip(weight.shape[2:], stride, strict=True)]
    layout = (padding, stride, [1, 1], groups)
    if x.is_cpu and _HAS_ONEDNN:
        fused = torch.ops.mkldnn._convolution_pointwise.default  # As torch.compile calls it.
        y = fused(image, weight, bias, *layout, then, [], "none" if then == "gelu" else "")
    else:
        y = _PLAIN[then](F.conv2d(image, weight, bias, stride, padding, 1, groups))
    y = y.permute(0, 2, 3, 1)
    return y if plus is None else y.add_(plus)


def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, then: Activation = "none",
    plus: Tensor | None = None,
) -> Tensor:  # fmt: skip
    """As a 1×1 convolution, which on an AMD CPU takes oneDNN half the time that it takes MKL."""
    row, plus = (y if y is None else y.reshape(1, 1, -1, y.shape[-1]) for y in (x, plus))
    return convolve(row, weight[:, :, None, None], bias, then, plus).view(*x.shape[:-1], -1)  # type: ignore[arg-type]


class FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


def around_norm(
    before: Callable[[Tensor], Tensor], norm: nn.GroupNorm,
    after: Callable[[Tensor, Tensor], Tensor], x: Tensor, *, halo: int = 0, channels: int = 0,
) -> Tensor:  # fmt: skip
    """after(norm(before(x)), x), in `strips`. The norm's sums are taken on the way."""
    kept, sums = [], []
    for rows, strip in strips(before, x, halo=halo, channels=channels):
        groups = strip.flatten(1, 2).unflatten(2, (norm.num_groups, -1))
        power = torch.linalg.vector_norm(groups, dim=-1).square()
        sums.append(torch.stack([groups.sum(-1).sum(1), power.sum(1)]))
        kept.append((rows, strip))
    count = x.shape[1] * x.shape[2] * norm.num_channels // norm.num_groups
    scale, shift = scale_and_shift(norm, *torch.stack(sums).sum(0) / count)
    normed = ((rows, torch.addcmul(shift, y, scale, out=y)) for rows, y in kept)
    return joined(((rows, after(y, x[:, rows])) for rows, y in normed), x.shape[1])


def scale_and_shift(norm: nn.GroupNorm, mean: Tensor, power: Tensor) -> tuple[Tensor, Tensor]:
    """From two moments, (batch, groups), to two of (batch, 1, 1, channels)."""
    size = norm.num_channels // norm.num_groups
    mean, power = (x.repeat_interleave(size, 1) for x in (mean, power))
    scale = norm.weight * torch.rsqrt((power - mean**2).clamp(min=0) + norm.eps)
    return scale[:, None, None], (norm.bias - mean * scale)[:, None, None]
