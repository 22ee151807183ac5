"""The Mamba unit and its parts, in the order of the paper's equations 2 to 19.

Features are (b, h, w, c): a batch of images, with one token for each patch.
"""

import math
from collections.abc import Collection

import torch
from einops import rearrange, reduce
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import selective_scan
from freqcore.layers import Conv, GroupNorm, ScanParameters, SequenceConv, Trace, resize
from freqcore.wavelets import haar_ll
from hifi.network.config import Config


class MambaUnit(nn.Module):
    """Splits the features by frequency, treats each stream its own way, and fuses them."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        crm = DenseCRM if config.dense_crm else CRM
        self.split = config.split
        self.before_split = crm(config)
        self.to_guide = crm(config) if config.crm else nn.Identity()
        self.to_high = crm(config) if config.crm else nn.Identity()
        self.mamba = HiFiMambaBlock(config)
        self.dsfa = DSFA(config.width) if config.dsfa else nn.Identity()
        self.mix = nn.Linear(config.width, config.width) if config.mix else nn.Identity()

    def forward(self, features: Tensor, silence: Collection[str] = ()) -> tuple[Tensor, Trace]:
        first, high = features.chunk(2, dim=-1)  # F1 and F2, each (b, h, w, C/2)
        low = self.before_split(first)  # Eq. 9
        if self.split:
            low, detail = w_laplacian(low)  # Eq. 2
            high = high + detail  # Eq. 3
        guide = self.to_guide(high)  # Eq. 4
        refined = self.to_high(guide)  # Eq. 5
        scanned, delta = self.mamba(low, None if "guidance" in silence else guide)  # Eq. 6
        heard = [0 * x if k in silence else x for k, x in (("low", scanned), ("high", refined))]
        output = self.fuse(features, *heard)
        inside = {"input": features, "low": low, "high": high, "guidance": guide, "delta": delta}
        return output, inside | {"scanned": scanned, "refined": refined, "output": output}

    def fuse(self, features: Tensor, low: Tensor, high: Tensor) -> Tensor:
        fused = self.dsfa(torch.cat([low, high], dim=-1))  # Eq. 7, (b, h, w, C)
        return features + self.mix(fused)  # Eq. 8. The paper has no `mix`.


def w_laplacian(x: Tensor) -> tuple[Tensor, Tensor]:
    """Split x into low and high frequencies that sum to it."""
    _, height, width, _ = x.shape
    ll = haar_ll(x)  # Eq. 10, (b, h/2, w/2, c). The other three subbands are never used.
    # LL is twice the local mean. Unhalved, it would leave every low frequency in `high`, negated.
    low = resize(ll / 2, (2 * ll.shape[1], 2 * ll.shape[2]))[:, :height, :width]  # Eq. 11
    return low, x - low  # Eq. 12


class HiFiMambaBlock(nn.Module):
    """One scan of the low stream in row order, guided by the high stream."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        stream, inner, reach = config.width // 2, config.inner, config.refine_kernel - 1
        self.sizes = (math.ceil(stream / 16), config.state, config.state)  # Of Δ, B and C.
        self.norm = nn.LayerNorm(stream)
        self.widen = nn.Linear(stream, 2 * inner, bias=False)
        self.local = Conv(inner, inner, 3, groups=inner)
        self.select = nn.Linear(inner, sum(self.sizes), bias=False)
        self.guidance = Guidance(config) if config.guidance else None
        self.refine = SequenceConv(sum(self.sizes), config.refine_kernel, 2, reach, reach)
        self.scan = ScanParameters(inner, config.state, self.sizes[0])
        self.narrow = nn.Linear(inner, stream, bias=False)

    def forward(self, low: Tensor, guide: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the new low stream, and each token's and inner channel's Δ before softplus."""
        x, z = self.widen(self.norm(low)).chunk(2, dim=-1)  # Eq. 13, each (b, h, w, inner)
        x = F.silu(self.local(x))  # Eq. 14
        step, B, C = self.select(x).split(self.sizes, dim=-1)  # Eq. 15
        if self.guidance is not None and guide is not None:
            B_high, C_high = self.guidance(guide)  # Eq. 16, each (b, h, w, state)
            B, C = B + B_high, C + C_high  # Eq. 17
        selection = rearrange(torch.cat([step, B, C], dim=-1), "b h w c -> b (h w) c")
        step, B, C = self.refine(selection).split(self.sizes, dim=-1)  # Spatially-aware refinement
        delta, A, D = self.scan(step)
        tokens = rearrange(x, "b h w c -> b (h w) c")
        y = selective_scan(tokens, delta, A, B, C, D, softplus=True)  # Eq. 18
        y, delta = (rearrange(t, "b (h w) c -> b h w c", h=low.shape[1]) for t in (y, delta))
        return self.narrow(y * F.silu(z)), delta  # Eq. 19


class Guidance(nn.Module):
    """Turns the high stream into terms that are added to the scan's B and C."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.LayerNorm(config.width // 2),
            nn.Linear(config.width // 2, config.inner, bias=False),
            nn.Linear(config.inner, 2 * config.state, bias=False),
        )
        self.gate_b, self.gate_c = Gate(config), Gate(config)

    def forward(self, guide: Tensor) -> tuple[Tensor, Tensor]:
        B, C = self.project(guide).chunk(2, dim=-1)  # B' and C', each (b, h, w, state)
        return self.gate_b(B), self.gate_c(C)


class Gate(nn.Module):
    """Equation 16, and a projection back to the size of the state."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.widen = nn.Linear(config.state, 2 * config.gate_expansion * config.state)
        self.narrow = nn.Linear(config.gate_expansion * config.state, config.state)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.widen(x).chunk(2, dim=-1)
        return self.narrow(F.gelu(first) * second)


class CRM(nn.Module):
    """Condition Refinement Module (Figure 2c): widens, filters each channel, and narrows."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        stream, hidden = config.width // 2, config.width // 2 * config.crm_expansion
        self.widen, self.wide_norm = nn.Linear(stream, hidden, bias=False), GroupNorm(1, hidden)
        self.local = Conv(hidden, hidden, 3, groups=hidden, bias=False)
        self.local_norm, self.narrow = GroupNorm(1, hidden), nn.Linear(hidden, stream, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        wide = F.gelu(self.wide_norm(self.widen(x)))  # (b, h, w, hidden)
        local = F.gelu(self.local_norm(self.local(wide)))
        return x + F.gelu(self.narrow(local))


class DenseCRM(nn.Sequential):
    """Our CRM. One full 3×3 convolution learns more in a CPU's second than the paper's."""

    def __init__(self, config: Config) -> None:
        stream, hidden = config.width // 2, config.width // 2 * config.crm_expansion
        super().__init__(Conv(stream, hidden, 3), nn.ReLU(), nn.Linear(hidden, stream))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class DSFA(nn.Module):
    """Dual-Stream Fusion Attention (Figure 2f): weighs each channel by the whole image's mean."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Linear(width, width)
        self.gain = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weights(reduce(x, "b h w c -> b 1 1 c", "mean"))

    def weights(self, means: Tensor) -> Tensor:
        return torch.sigmoid(F.gelu(self.mix(means)) * self.gain + self.bias).to(means.dtype)
