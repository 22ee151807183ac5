"""M3SR's modules for the speed layer. Each gives what the plain class it extends gives."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from freqcore import directional_scan, haar, inverse_haar, selective_scan
from freqcore.layers import Trace, resize
from freqcore.pacing import paced
from freqcore.speed.layers import around_norm, convolve, linear
from freqcore.speed.strips import in_strips, joined
from m3sr.network import head
from m3sr.network.blocks import DIRECTIONS, SS2D, VSS, FrequencyBranch, SpectralBranch

_CPU_BLOCK_PIXELS, _GPU_BLOCK_PIXELS = 2**14, 2**21


class FastVSS(VSS):
    def forward(self, input: Tensor) -> Tensor:
        norm, widen, local, _, ss2d, inner_norm, narrow = self

        def before(x: Tensor) -> Tensor:
            return convolve(widen(norm(x)), local.get_parameter("weight"), then="swish")

        def after(y: Tensor, x: Tensor) -> Tensor:
            return linear(inner_norm(y), narrow.get_parameter("weight"), plus=x)

        inner = len(widen.get_parameter("weight"))
        return in_strips(after, ss2d(in_strips(before, input, halo=1, channels=inner)), input)


class FastSS2D(SS2D):
    """Three products cost less than one whose parts must then be copied apart."""

    def fold(self) -> None:
        parts = self.select.weight.unflatten(0, (DIRECTIONS, -1)).split(self.sizes, dim=1)
        self.parts = [part.flatten(0, 1).contiguous() for part in parts]

    def forward(self, x: Tensor) -> Tensor:
        step, B, C = (
            in_strips(partial(linear, weight=part), x).unflatten(-1, (DIRECTIONS, -1))
            for part in self.parts
        )
        delta, A = F.softplus(step + self.step_bias), -self.log_rate.exp()
        return directional_scan(x, delta, A, B, C, self.skip.sum(0))


class FastFrequencyBranch(FrequencyBranch):
    """Strips are taken of pairs of rows. The network pads its input, so the height is even."""

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        before = in_strips(lambda pairs: haar(pairs.flatten(1, 2)), x.unflatten(1, (-1, 2)))
        after = self.vss(before.flatten(3)).view(before.shape)
        restored = in_strips(lambda rows: inverse_haar(rows).unflatten(1, (-1, 2)), after)
        return restored.flatten(1, 2), {"subbands_before": before, "subbands_after": after}


class FastSpectralBranch(SpectralBranch):
    def fold(self) -> None:
        """All that comes before Mamba's first activation is affine in the pixel, so what it makes
        of zero and of each unit vector gives one matrix that does the same."""
        width, like = self.widen.in_features, self.widen.weight
        probes = F.pad(torch.eye(width, device=like.device), (0, 0, 1, 0))
        x, gate = self.mamba.widen(self.widen(probes).unflatten(1, (-1, width))).chunk(2, dim=-1)
        answers = (self.mamba.causal(x).flatten(1), gate.flatten(1))
        self.entries = [((y[1:] - y[0]).T.contiguous(), y[0].clone()) for y in answers]
        self.shortcut = (self.narrow.weight @ like, self.narrow(self.widen.bias))

    def forward(self, x: Tensor) -> tuple[Tensor, Trace]:
        mamba, groups = self.mamba, self.norm.num_groups

        def scan(x: Tensor) -> Tensor:
            u, gate = (
                linear(x, *entry, then="swish").view(-1, groups, mamba.select.in_features)
                for entry in self.entries
            )
            step, B, C = (linear(u, part) for part in mamba.select.weight.split(mamba.sizes))
            delta, A, D = mamba.scan(step)
            y = selective_scan(u, delta, A, B, C, D, softplus=True)
            return mamba.narrow(y.mul_(gate)).view(*x.shape[:-1], -1)

        def merge(y: Tensor, x: Tensor) -> Tensor:
            shortcut = linear(x, *self.shortcut)
            return linear(F.silu(y, inplace=True), self.narrow.weight, plus=shortcut)

        return around_norm(scan, self.norm, merge, x, channels=len(self.entries[0][0])), {}


class FastSiluLayers(head.SiluLayers):
    def forward(self, input: Tensor) -> Tensor:
        for index in range(0, len(self), 2):
            weight, bias = self[index].parameters()
            input = linear(input, weight, bias, "swish" if index + 1 < len(self) else "none")
        return input


class FastPixelHead(head.PixelHead):
    """Rows are taken a few at a time, which bounds memory and fits the cache."""

    def forward(self, rgb: Tensor, gain: Tensor | None, context: Tensor | None) -> Tensor:
        height, width = rgb.shape[1:3]

        def part(rows: slice) -> tuple[slice, Tensor]:
            above = min(rows.start, head.REACH)
            seen = head.brightened(rgb[:, rows.start - above : rows.stop + head.REACH], gain)
            own = slice(above, above + rows.stop - rows.start)
            features = [head.colour_features(seen[:, own])]
            if self.local is not None and context is not None:
                around = resize(_stretched(context, rows, height), (own.stop - own.start, width))
                features += [self.local(seen)[:, own], around]
            return rows, head.spectra(self.layers(torch.cat(features, dim=-1)), rgb[:, rows])

        block = max(1, (_CPU_BLOCK_PIXELS if rgb.is_cpu else _GPU_BLOCK_PIXELS) // width)
        blocks = [slice(top, min(top + block, height)) for top in range(0, height, block)]
        return joined(map(part, paced(blocks, "Strip")), height)


def _stretched(x: Tensor, rows: slice, height: int) -> Tensor:
    """These rows of x, had it been resized bilinearly to `height` rows."""
    last, centres = x.shape[1] - 1, torch.arange(rows.start, rows.stop, device=x.device) + 0.5
    position = (centres * (x.shape[1] / height) - 0.5).clamp(0, last)
    above = position.long()
    upper, lower = (x.index_select(1, index) for index in (above, (above + 1).clamp(max=last)))
    return torch.lerp(upper, lower, position.frac()[:, None, None])


FAST = (FastVSS, FastSS2D, FastFrequencyBranch, FastSpectralBranch, FastSiluLayers, FastPixelHead)
