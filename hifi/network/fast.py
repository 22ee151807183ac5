"""HiFi-Mamba's modules for the speed layer. Together they give what the plain ones give."""

import math
from collections.abc import Iterator
from dataclasses import replace

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from freqcore import selective_scan
from freqcore.pacing import paced
from freqcore.simd import LANES
from freqcore.speed.layers import around_norm, convolve, linear, scale_and_shift
from freqcore.speed.strips import in_strips
from freqcore.speed.winograd import ResidualPair
from hifi.network.blocks import CRM, DSFA, DenseCRM, Guidance, HiFiMambaBlock, MambaUnit
from hifi.network.compact import CompactHiFiMamba
from hifi.network.parts import Embedding
from hifi.network.published import HiFiMamba
from hifi.physics.fast import FastEncoding
from hifi.physics.measurement import Measurement


class FastMambaUnit(MambaUnit):
    """DSFA's weights go into the mixing layer's, so the streams are never laid side by side."""

    def fuse(self, features: Tensor, low: Tensor, high: Tensor) -> Tensor:
        if len(low) > 1 or not isinstance(self.dsfa, DSFA):
            return super().fuse(features, low, high)
        weights = self.dsfa.weights(torch.cat([x.mean(1).mean(1) for x in (low, high)], dim=-1))
        if not isinstance(self.mix, nn.Linear):
            return torch.cat([low, high], dim=-1).mul_(weights).add_(features)
        for_low, for_high = (half.contiguous() for half in (self.mix.weight * weights).chunk(2, 1))
        bias = self.mix.bias

        def mixed(features: Tensor, low: Tensor, high: Tensor) -> Tensor:
            return linear(high, for_high, bias, plus=linear(low, for_low, plus=features))

        return in_strips(mixed, features, low, high)


class FastHiFiMambaBlock(HiFiMambaBlock):
    """Products made apart are contiguous, and far faster to work on than slices of one."""

    def forward(self, low: Tensor, guide: Tensor | None) -> tuple[Tensor, Tensor]:
        normed, (for_x, for_z) = self.norm(low), self.widen.weight.chunk(2)
        x = convolve(linear(normed, for_x), self.local.weight, self.local.bias, "swish")
        terms = None if self.guidance is None or guide is None else self.guidance(guide)
        selection = linear(x, self.select.weight, plus=terms)
        step, B, C = self.refine(selection.flatten(1, 2)).split(self.sizes, dim=-1)
        delta, A, D = self.scan(step)
        y = selective_scan(x.flatten(1, 2), delta, A, B, C, D, softplus=True).view(x.shape)
        return self.narrow(y.mul_(linear(normed, for_z, then="swish"))), delta.view(x.shape)


class FastGuidance(Guidance):
    """Both gates at once, with their terms already in place beside Δ's, which get none."""

    def fold(self) -> None:
        first, second = (self.project[i].get_parameter("weight") for i in (1, 2))
        self.projection, rank = second @ first, math.ceil(first.shape[1] / 16)
        b, c = (dict(gate.named_parameters()) for gate in (self.gate_b, self.gate_c))
        weights, biases = (
            zip(b[k].chunk(2), c[k].chunk(2), strict=True) for k in ("widen.weight", "widen.bias")
        )
        self.halves = [
            (torch.block_diag(*w), torch.cat(x)) for w, x in zip(weights, biases, strict=True)
        ]
        self.narrow = (
            F.pad(torch.block_diag(b["narrow.weight"], c["narrow.weight"]), (0, 0, rank, 0)),
            F.pad(torch.cat([b["narrow.bias"], c["narrow.bias"]]), (rank, 0)),
        )

    def forward(self, guide: Tensor) -> Tensor:  # type: ignore[override]
        def terms(guide: Tensor) -> Tensor:
            x = linear(self.project[0](guide), self.projection)
            gated = linear(x, *self.halves[0], then="gelu").mul_(linear(x, *self.halves[1]))
            return linear(gated, *self.narrow)

        return in_strips(terms, guide, channels=self.narrow[0].shape[1])


class FastCRM(CRM):
    def forward(self, x: Tensor) -> Tensor:
        def first_half(x: Tensor) -> Tensor:
            return self.local(linear(x, folded, shift.flatten(), "gelu"))

        def second_half(local: Tensor, x: Tensor) -> Tensor:
            return linear(torch.ops.aten.gelu_(local), self.narrow.weight, then="gelu").add_(x)

        if len(x) > 1:
            return torch.cat([self(each) for each in x.split(1)])
        # A linear layer's moments follow from its input's, so the norm folds into its weights.
        weight, x = self.widen.weight, x.contiguous()
        mean = x.mean(1).mean(1) @ weight.mean(0)
        power = (linear(x, weight.T @ weight / len(weight)) * x).sum(-1).mean((1, 2))
        scale, shift = scale_and_shift(self.wide_norm, mean[:, None], power[:, None])
        folded = scale.view(-1, 1) * weight
        return around_norm(
            first_half, self.local_norm, second_half, x, halo=1, channels=len(weight)
        )


class FastDenseCRM(DenseCRM):
    def fold(self) -> None:
        weights = list(self.parameters())
        fits = weights[0].is_cpu and weights[0].shape[1] % LANES == 0
        self.kernel = ResidualPair(*weights) if fits else None

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input) if self.kernel is None else self.kernel(input)


class FastEmbedding(Embedding):
    """A row of a patch is already contiguous, so a strided convolution needs no copy."""

    def forward(self, planes: Tensor, onto: Tensor | None = None) -> Tensor:
        p = self.patch
        if onto is None or not isinstance(self.norm, nn.Identity):
            return super().forward(planes, onto)
        if planes.shape[1] % p or planes.shape[2] % p:
            planes = F.pad(planes, (0, 0, 0, -planes.shape[2] % p, 0, -planes.shape[1] % p))
        weight = rearrange(self.project.weight, "out (p qc) -> out qc p 1", p=p)

        def embed(onto: Tensor, rows: Tensor) -> Tensor:
            return convolve(rows.flatten(1, 2), weight, self.project.bias, plus=onto, stride=(p, 1))

        return in_strips(
            embed, onto, rearrange(planes, "b (h p) (w q) c -> b h p w (q c)", p=p, q=p)
        )


class PacedGroups(nn.ModuleList):
    def __iter__(self) -> Iterator[nn.Module]:
        return paced(self._modules.values(), "Group")


class FastHiFiMamba(HiFiMamba):
    def fold(self) -> None:
        self.groups.__class__ = PacedGroups


class FastCompactHiFiMamba(CompactHiFiMamba):
    fold = FastHiFiMamba.fold

    def starting_from(self, measurement: Measurement) -> Measurement:
        measurement = super().starting_from(measurement)
        if measurement.coils == 1 or not measurement.zero_filled.is_cpu:
            return measurement
        return replace(measurement, encoding=FastEncoding(**vars(measurement.encoding)))


FAST = (
    FastMambaUnit, FastHiFiMambaBlock, FastGuidance, FastCRM, FastDenseCRM, FastEmbedding,
    FastHiFiMamba, FastCompactHiFiMamba,
)  # fmt: skip
