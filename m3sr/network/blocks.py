"""The multi-perceptual fusion (MPF) block and its branches.

Features are (batch, height, width, channels).
"""

import math
from collections.abc import Collection
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import directional_scan, haar, inverse_haar, selective_scan
from freqcore.layers import (
    Conv,
    GroupNorm,
    Linear,
    ScanParameters,
    Trace,
    gated_,
    initial_step_bias,
    linear,
    silu_,
)
from freqcore.strips import in_strips
from m3sr.network.config import Config

_DIRECTIONS = 4
_CAUSAL_KERNEL = 4


class SS2D(nn.Module):
    """Four scans of the image, summed. Each head has one step size and one decay rate."""

    def __init__(self, inner: int, heads: int, state: int) -> None:
        super().__init__()
        self.sizes = (heads, state, state)  # Of Δ, B and C, for each direction.
        self.select = Linear(inner, _DIRECTIONS * sum(self.sizes), bias=False)
        self.step_bias = nn.Parameter(initial_step_bias(_DIRECTIONS, heads))
        self.log_rate = nn.Parameter(torch.zeros(_DIRECTIONS, heads, 1))
        self.skip = nn.Parameter(torch.ones(_DIRECTIONS, inner))

    def forward(self, x: Tensor) -> Tensor:
        # Three products cost less than one whose parts must then be copied apart.
        weights = self.select.weight.unflatten(0, (_DIRECTIONS, -1)).split(self.sizes, dim=1)
        step, B, C = (in_strips(partial(_project, weight), x) for weight in weights)
        delta = F.softplus(step + self.step_bias)
        return directional_scan(x, delta, -self.log_rate.exp(), B, C, self.skip.sum(0))


def _project(weight: Tensor, x: Tensor) -> Tensor:
    """(directions, outputs, inner) and (..., inner) to (..., directions, outputs)."""
    return linear(x, weight.flatten(0, 1), None).unflatten(-1, weight.shape[:2])


class VSS(nn.Sequential):
    """x + VSS(LayerNorm(x)), the paper's equations 8, 9 and 11."""

    def __init__(self, width: int, config: Config) -> None:
        inner = config.expansion * width
        super().__init__(
            nn.LayerNorm(width),
            Linear(width, inner, bias=False),
            Conv(inner, inner, 3, groups=inner, bias=False),
            nn.SiLU(),
            SS2D(inner, math.ceil(width / 16), config.image_state),
            nn.LayerNorm(inner),
            Linear(inner, width, bias=False),
        )

    def forward(self, input: Tensor) -> Tensor:
        norm, widen, local, activate, scan, inner_norm, narrow = self
        inner = len(widen.get_parameter("weight"))
        x = in_strips(lambda x: activate(local(widen(norm(x)))), input, halo=1, channels=inner)
        return in_strips(lambda y, x: x + narrow(inner_norm(y)), scan(x), input)


class SpatialBranch(nn.Module):
    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.vss = VSS(width, config)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        return self.vss(x), {}


class FrequencyBranch(nn.Module):
    """Scans the four Haar subbands together, stacked as channels."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.vss = VSS(4 * width, config)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        # Strips are taken of pairs of rows. The network pads its input, so the height is even.
        before = in_strips(lambda pairs: haar(pairs.flatten(1, 2)), x.unflatten(1, (-1, 2)))
        after = self.vss(before.flatten(3)).view(before.shape)
        inside = {"subbands_before": before, "subbands_after": after}
        restored = in_strips(lambda rows: inverse_haar(rows).unflatten(1, (-1, 2)), after)
        return restored.flatten(1, 2), inside


class Mamba(nn.Module):
    """The standard Mamba block, on (sequences, tokens, width)."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        inner, state = config.expansion * width, config.spectral_state
        self.sizes = (math.ceil(width / 16), state, state)
        self.widen = Linear(width, 2 * inner, bias=False)
        self.causal = nn.Conv2d(inner, inner, (1, _CAUSAL_KERNEL), groups=inner)
        self.select = Linear(inner, sum(self.sizes), bias=False)
        self.scan = ScanParameters(inner, state, self.sizes[0])
        self.narrow = Linear(inner, width, bias=False)

    def enter(self, tokens: Tensor) -> Tensor:
        """The block's affine first part. Gives (2, sequences, tokens, inner), for `forward`."""
        x, gate = self.widen.halves(tokens)
        # One image with a row for each sequence convolves far faster than a batch of them.
        rows = F.pad(x, (0, 0, _CAUSAL_KERNEL - 1, 0))[None].permute(0, 3, 1, 2)
        return torch.stack([self.causal(rows).permute(0, 2, 3, 1).squeeze(0), gate])

    def forward(self, convolved: Tensor, gate: Tensor) -> Tensor:
        x = silu_(convolved)
        step, B, C = (linear(x, weight, None) for weight in self.select.weight.split(self.sizes))
        delta, A, D = self.scan(step)
        return self.narrow(gated_(selective_scan(x, delta, A, B, C, D, softplus=True), gate))


class SpectralBranch(nn.Module):
    """Scans along the channels: each pixel is a sequence of G tokens."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.widen = Linear(width, config.groups * width)
        self.mamba = Mamba(width, config)
        self.norm = GroupNorm(config.groups, config.groups * width)
        self.narrow = Linear(config.groups * width, width)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        def scan(x: Tensor) -> Tensor:
            entered = (linear(x, *each) for each in zip(weights, biases, strict=True))
            scanned = self.mamba(*(y.view(-1, groups, y.shape[-1] // groups) for y in entered))
            return scanned.view(*x.shape[:-1], -1)

        def merge(scanned: Tensor, x: Tensor) -> Tensor:
            return self.narrow(silu_(scanned)) + linear(x, *shortcut)

        # All that comes before Mamba's first activation is affine in the pixel, so what it makes
        # of zero and of each unit vector gives one matrix that does the same.
        groups, width = self.norm.num_groups, x.shape[-1]
        with torch.autocast("cuda" if x.is_cuda else "cpu", enabled=False):
            probes = F.pad(
                torch.eye(width, dtype=self.widen.weight.dtype, device=x.device), (0, 0, 1, 0)
            )
            answers = self.mamba.enter(self.widen(probes).view(-1, groups, width)).flatten(2)
            weights, biases = (answers[:, 1:] - answers[:, :1]).mT.contiguous(), answers[:, 0]
            shortcut = self.narrow.weight @ self.widen.weight, self.narrow.weight @ self.widen.bias
        return self.norm.between(scan, merge, x, channels=weights.shape[1]), {}


_BRANCHES = {"spatial": SpatialBranch, "frequency": FrequencyBranch, "spectral": SpectralBranch}


class MPF(nn.Module):
    """x plus its branches, weighted by a softmax over learned numbers."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.branches = nn.ModuleDict(
            {name: _BRANCHES[name](width, config) for name in config.branches}
        )
        self.logits = nn.Parameter(torch.zeros(len(self.branches)))

    def forward(self, x: Tensor, silence: Collection[str] = ()) -> tuple[Tensor, Trace]:
        inside, heard = {"input": x, "weights": self.logits.softmax(0)}, {}
        for (name, branch), weight in zip(self.branches.items(), inside["weights"], strict=True):
            inside[name], details = branch(x)
            inside |= details
            if name not in silence:
                heard[name] = weight

        def fuse(x: Tensor, *outputs: Tensor) -> Tensor:
            for weight, output in zip(heard.values(), outputs, strict=True):
                x = torch.addcmul(x, weight, output)
            return x

        fused = in_strips(fuse, x, *(inside[name] for name in heard))
        return fused, inside | {"output": fused}
