"""The Mamba unit and its parts. Equation numbers are the paper's.

Features are (batch, height, width, channels), one token for each patch of the image.
"""

import math
from collections.abc import Collection
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import selective_scan
from freqcore.layers import (
    Conv,
    GroupNorm,
    Linear,
    ScanParameters,
    Trace,
    gated_,
    gelu_,
    linear,
    resize,
    silu_,
)
from freqcore.strips import in_strips
from freqcore.wavelets import haar_ll
from hifi.network.config import Config


class CRM(nn.Module):
    """Condition Refinement Module: x + f(x), where f widens, filters each channel, and narrows."""

    def __init__(self, stream: int, hidden: int) -> None:
        super().__init__()
        self.widen, self.wide_norm = Linear(stream, hidden, bias=False), GroupNorm(1, hidden)
        self.local = Conv(hidden, hidden, 3, groups=hidden, bias=False)
        self.local_norm, self.narrow = GroupNorm(1, hidden), Linear(hidden, stream, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        def first_half(x: Tensor) -> Tensor:
            wide = [
                linear(*each) for each in zip(x.split(1), weights, shift.flatten(1), strict=True)
            ]
            return self.local(gelu_(torch.cat(wide) if len(wide) > 1 else wide[0]))

        def second_half(local: Tensor, x: Tensor) -> Tensor:
            return x + gelu_(self.narrow(gelu_(local)))

        # A linear layer's moments follow from its input's, so the norm folds into its weights.
        weight = self.widen.weight
        mean = x.mean(1).mean(1) @ weight.mean(0)
        power = (linear(x, weight.T @ weight / len(weight), None) * x).sum(-1).mean((1, 2))
        scale, shift = self.wide_norm.scale_and_shift(mean[:, None], power[:, None])
        weights = scale.flatten(1)[:, :, None] * weight  # (batch, hidden, stream)
        return self.local_norm.between(first_half, second_half, x, halo=1, channels=len(weight))


class DenseCRM(nn.Sequential):
    """The shipped CRM. One full 3×3 convolution learns more in a CPU's second than the paper's."""

    def __init__(self, stream: int, hidden: int) -> None:
        super().__init__(Conv(stream, hidden, 3), nn.ReLU(), Linear(hidden, stream))

    def forward(self, input: Tensor) -> Tensor:
        widen, _, narrow = self

        def refine(x: Tensor) -> Tensor:
            return x + narrow(F.relu(widen(x), inplace=not torch.is_grad_enabled()))

        return in_strips(refine, input, halo=1)


def w_laplacian(x: Tensor) -> tuple[Tensor, Tensor]:
    """Split x into low and high frequencies that sum to x (equations 10 to 12)."""
    # LL is twice the local mean. Unhalved, it would leave every low frequency in `high`, negated.
    mean = haar_ll(x) / 2
    low = resize(mean, (2 * mean.shape[1], 2 * mean.shape[2]))[:, : x.shape[1], : x.shape[2]]
    return low, x - low


class Gate(nn.Module):
    """Equation 16, and a projection back to the size of the state."""

    def __init__(self, state: int, expansion: int) -> None:
        super().__init__()
        self.widen = Linear(state, 2 * expansion * state)
        self.narrow = Linear(expansion * state, state)

    def forward(self, x: Tensor) -> Tensor:
        gate, value = self.widen.halves(x)
        return self.narrow(gelu_(gate) * value)


class Guidance(nn.Module):
    """Turns the high stream into terms that are added to the scan's B and C."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.LayerNorm(config.width // 2),
            Linear(config.width // 2, config.inner, bias=False),
            Linear(config.inner, 2 * config.state, bias=False),
        )
        self.gate_b = Gate(config.state, config.gate_expansion)
        self.gate_c = Gate(config.state, config.gate_expansion)

    def forward(self, guide: Tensor) -> Tensor:
        def terms(guide: Tensor) -> Tensor:
            normed = norm(guide)
            B, C = (linear(normed, half, None) for half in weight.chunk(2))
            return torch.cat([self.gate_b(B), self.gate_c(C)], dim=-1)

        norm, widen, narrow = self.project
        weight = narrow.get_parameter("weight") @ widen.get_parameter("weight")
        return in_strips(terms, guide, channels=self.gate_b.widen.out_features)


class HiFiMambaBlock(nn.Module):
    """One scan of the low stream in row order, guided by the high stream (equations 13 to 19)."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        stream, inner = config.width // 2, config.inner
        self.sizes = (math.ceil(stream / 16), config.state, config.state)  # Of Δ, B and C.
        selection = sum(self.sizes)
        self.norm = nn.LayerNorm(stream)
        self.widen = Linear(stream, 2 * inner, bias=False)
        self.local = Conv(inner, inner, 3, groups=inner)
        self.select = Linear(inner, selection, bias=False)
        self.guidance = Guidance(config) if config.guidance else None
        self.refine = nn.Conv2d(
            selection,
            selection,
            (1, config.refine_kernel),
            padding=(0, config.refine_kernel - 1),
            dilation=(1, 2),
            groups=selection,
        )
        self.scan = ScanParameters(inner, config.state, self.sizes[0])
        self.narrow = Linear(inner, stream, bias=False)

    def forward(self, low: Tensor, guide: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the new low stream, and each token's and inner channel's Δ before softplus."""
        x, gate = self.widen.halves(self.norm(low))
        x = silu_(self.local(x))
        selection = self.select(x)
        if self.guidance is not None and guide is not None:
            selection = selection + F.pad(self.guidance(guide), (self.sizes[0], 0))
        # The refinement runs along the sequence, so the rows are laid end to end.
        sequence = selection.flatten(1, 2)[:, None].permute(0, 3, 1, 2)
        step, B, C = self.refine(sequence).permute(0, 2, 3, 1)[:, 0].split(self.sizes, dim=-1)
        delta, A, D = self.scan(step)
        y = selective_scan(x.flatten(1, 2), delta, A, B, C, D, softplus=True)
        return self.narrow(gated_(y.view(x.shape), gate)), delta.view(x.shape)


class DSFA(nn.Module):
    """Dual-Stream Fusion Attention: weighs each channel by the mean of the whole image."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = Linear(width, width)
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, *streams: Tensor) -> Tensor:
        """The weights, (batch, 1, 1, width), for the streams laid side by side."""
        means = torch.cat([x.mean((1, 2), keepdim=True) for x in streams], dim=-1)
        return torch.sigmoid(F.gelu(self.mix(means)) * self.gain + self.bias).to(means.dtype)


class MambaUnit(nn.Module):
    """Splits the features by frequency, treats each stream its own way, and fuses them."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.split = config.split
        stream = config.width // 2
        crm = partial(DenseCRM if config.dense_crm else CRM, stream, stream * config.crm_expansion)
        self.before_split = crm()
        self.to_guide = crm() if config.crm else nn.Identity()
        self.to_high = crm() if config.crm else nn.Identity()
        self.mamba = HiFiMambaBlock(config)
        self.dsfa = DSFA(config.width) if config.dsfa else None
        self.mix = Linear(config.width, config.width) if config.mix else nn.Identity()

    def forward(self, features: Tensor, silence: Collection[str] = ()) -> tuple[Tensor, Trace]:
        first, high = features.chunk(2, dim=-1)
        low = self.before_split(first)
        if self.split:
            low, detail = w_laplacian(low)
            high = high + detail
        guide = self.to_guide(high)
        scanned, delta = self.mamba(low, None if "guidance" in silence else guide)
        streams = {"low": scanned, "high": self.to_high(guide)}
        heard = [0 * x if name in silence else x for name, x in streams.items()]
        weights = 1 if self.dsfa is None else self.dsfa(*heard)
        output = in_strips(
            lambda x, *both: x + self.mix(torch.cat(both, -1) * weights), features, *heard
        )
        inside = {"input": features, "low": low, "high": high, "guidance": guide, "delta": delta}
        return output, inside | {"scanned": scanned, "refined": streams["high"], "output": output}
