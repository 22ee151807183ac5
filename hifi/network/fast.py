"""HiFi-Mamba's modules for the speed layer. Each gives what the plain class it extends gives."""

import torch
from torch import Tensor, nn

from freqcore import selective_scan
from freqcore.speed.layers import around_norm, convolve, linear, scale_and_shift
from freqcore.speed.strips import in_strips
from hifi.network.blocks import CRM, DSFA, DenseCRM, Gate, Guidance, HiFiMambaBlock, MambaUnit


class FastMambaUnit(MambaUnit):
    """DSFA's weights go into the mixing layer's, so the streams are never laid side by side."""

    def fuse(self, features: Tensor, low: Tensor, high: Tensor) -> Tensor:
        if len(low) > 1 or not isinstance(self.dsfa, DSFA):
            return super().fuse(features, low, high)
        weights = self.dsfa.weights(torch.cat([x.mean(1).mean(1) for x in (low, high)], dim=-1))
        if not isinstance(self.mix, nn.Linear):
            return torch.cat([low, high], dim=-1).mul_(weights).add_(features)
        for_low, for_high = (half.contiguous() for half in (self.mix.weight * weights).chunk(2, 1))
        return linear(high, for_high, self.mix.bias, plus=linear(low, for_low, plus=features))


class FastHiFiMambaBlock(HiFiMambaBlock):
    """Products made apart are contiguous, and far faster to work on than slices of one."""

    def forward(self, low: Tensor, guide: Tensor | None) -> tuple[Tensor, Tensor]:
        normed, (for_x, for_z) = self.norm(low), self.widen.weight.chunk(2)
        x = convolve(linear(normed, for_x), self.local.weight, self.local.bias, "swish")
        selection = self.select(x)
        if self.guidance is not None and guide is not None:
            parts = selection.split(self.sizes, dim=-1)[1:]
            for part, term in zip(parts, self.guidance(guide), strict=True):
                part += term
        step, B, C = self.refine(selection.flatten(1, 2)).split(self.sizes, dim=-1)
        delta, A, D = self.scan(step)
        y = selective_scan(x.flatten(1, 2), delta, A, B, C, D, softplus=True).view(x.shape)
        return self.narrow(y.mul_(linear(normed, for_z, then="swish"))), delta.view(x.shape)


class FastGuidance(Guidance):
    def fold(self) -> None:
        first, second = (self.project[i].get_parameter("weight") for i in (1, 2))
        self.halves = (second @ first).chunk(2)

    def forward(self, guide: Tensor) -> tuple[Tensor, Tensor]:
        normed = self.project[0](guide)
        B, C = (linear(normed, half) for half in self.halves)
        return self.gate_b(B), self.gate_c(C)


class FastGate(Gate):
    def forward(self, x: Tensor) -> Tensor:
        def gate(x: Tensor) -> Tensor:
            return self.narrow(linear(x, *first, then="gelu").mul_(linear(x, *second)))

        first, second = zip(self.widen.weight.chunk(2), self.widen.bias.chunk(2), strict=True)
        return in_strips(gate, x, channels=self.widen.out_features)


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
    def forward(self, input: Tensor) -> Tensor:
        widen, narrow = (tuple(self[i].parameters()) for i in (0, 2))
        x = input.contiguous()
        return linear(convolve(x, widen[0], widen[1], "relu"), narrow[0], narrow[1], plus=x)


FAST = (FastMambaUnit, FastHiFiMambaBlock, FastGuidance, FastGate, FastCRM, FastDenseCRM)
