"""The multi-perceptual fusion (MPF) block and its parts, in the order of equations 8 to 19.

Features are (b, h, w, d): a batch of images with d channels.
"""

import math
from collections.abc import Collection

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import directional_scan, haar, inverse_haar, selective_scan
from freqcore.layers import Conv, GroupNorm, ScanParameters, SequenceConv, Trace, initial_step_bias
from m3sr.network.config import Config

DIRECTIONS = 4
_CAUSAL_KERNEL = 4


class VSS(nn.Sequential):
    """x + VSS(LN(x)). The paper writes this sum as "Concat"; the authors' code adds."""

    def __init__(self, width: int, config: Config) -> None:
        inner = config.expansion * width
        super().__init__(
            nn.LayerNorm(width),
            nn.Linear(width, inner, bias=False),
            Conv(inner, inner, 3, groups=inner, bias=False),
            nn.SiLU(),
            SS2D(inner, math.ceil(width / 16), config.image_state),
            nn.LayerNorm(inner),
            nn.Linear(inner, width, bias=False),
        )

    def forward(self, input: Tensor) -> Tensor:
        norm, widen, local, silu, ss2d, inner_norm, narrow = self
        x = silu(local(widen(norm(input))))  # Eq. 9, (b, h, w, inner)
        return input + narrow(inner_norm(ss2d(x)))  # Eq. 8


class SS2D(nn.Module):
    """Four scans of the image, summed. Each head has one step size and one decay rate."""

    def __init__(self, inner: int, heads: int, state: int) -> None:
        super().__init__()
        self.sizes = (heads, state, state)  # Of Δ, B and C, for each direction.
        self.select = nn.Linear(inner, DIRECTIONS * sum(self.sizes), bias=False)
        self.step_bias = nn.Parameter(initial_step_bias(DIRECTIONS, heads))
        self.log_rate = nn.Parameter(torch.zeros(DIRECTIONS, heads, 1))
        self.skip = nn.Parameter(torch.ones(DIRECTIONS, inner))

    def forward(self, x: Tensor) -> Tensor:
        selection = rearrange(self.select(x), "b h w (k s) -> b h w k s", k=DIRECTIONS)
        step, B, C = selection.split(self.sizes, dim=-1)
        delta, A = F.softplus(step + self.step_bias), -self.log_rate.exp()
        return directional_scan(x, delta, A, B, C, self.skip.sum(0))  # Eq. 4 and 5


class SpatialBranch(nn.Module):
    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.vss = VSS(width, config)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        return self.vss(x), {}  # Eq. 11. Eq. 10 puts the channels last, where ours already are.


class FrequencyBranch(nn.Module):
    """Scans the four Haar subbands together, stacked as channels."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.vss = VSS(4 * width, config)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        before = haar(x)  # Eq. 12, (b, h/2, w/2, 4, d)
        scanned = self.vss(rearrange(before, "b h w band d -> b h w (band d)"))
        after = rearrange(scanned, "b h w (band d) -> b h w band d", band=4)
        return inverse_haar(after), {"subbands_before": before, "subbands_after": after}  # Eq. 13


class Mamba(nn.Module):
    """The standard Mamba block, on (sequences, tokens, d)."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        inner, state = config.expansion * width, config.spectral_state
        self.sizes = (math.ceil(width / 16), state, state)  # Of Δ, B and C.
        self.widen = nn.Linear(width, 2 * inner, bias=False)
        self.causal = SequenceConv(inner, _CAUSAL_KERNEL, 1, _CAUSAL_KERNEL - 1, 0)
        self.select = nn.Linear(inner, sum(self.sizes), bias=False)
        self.scan = ScanParameters(inner, state, self.sizes[0])
        self.narrow = nn.Linear(inner, width, bias=False)

    def forward(self, tokens: Tensor) -> Tensor:
        x, gate = self.widen(tokens).chunk(2, dim=-1)  # Each (sequences, tokens, inner)
        gate = F.silu(gate)  # Eq. 15
        x = F.silu(self.causal(x))
        step, B, C = self.select(x).split(self.sizes, dim=-1)
        delta, A, D = self.scan(step)
        y = selective_scan(x, delta, A, B, C, D, softplus=True)  # Eq. 16
        return self.narrow(gate * y)  # Eq. 14. The paper adds; the authors' code multiplies.


class SpectralBranch(nn.Module):
    """Scans along the channels: each pixel is a sequence of G tokens."""

    def __init__(self, width: int, config: Config) -> None:
        super().__init__()
        self.widen = nn.Linear(width, config.groups * width)
        self.mamba = Mamba(width, config)
        self.norm = GroupNorm(config.groups, config.groups * width)
        self.narrow = nn.Linear(config.groups * width, width)

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        b, h, w, d = x.shape
        wide = self.widen(x)  # (b, h, w, G d)
        scanned = self.mamba(rearrange(wide, "b h w (g d) -> (b h w) g d", d=d))  # Eq. 17
        scanned = rearrange(scanned, "(b h w) g d -> b h w (g d)", b=b, h=h, w=w)
        return self.narrow(wide + F.silu(self.norm(scanned))), {}  # Eq. 18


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
        fused, inside = x, {"input": x, "weights": self.logits.softmax(0)}
        for (name, branch), weight in zip(self.branches.items(), inside["weights"], strict=True):
            inside[name], details = branch(x)
            inside |= details
            if name not in silence:
                fused = torch.addcmul(fused, weight, inside[name])  # Eq. 19
        return fused, inside | {"output": fused}
