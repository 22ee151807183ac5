"""Forward passes that keep their intermediate results, and gradients back through them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn

from freqcore import InputError
from freqcore.layers import Trace
from freqlab.lessons import Array
from hifi.acquisition import Acquisition
from hifi.physics.fourier import crop_centre

Position = tuple[float, float]  # Down and across, from 0 to 1.


@dataclass(frozen=True)
class Pass:
    input: Any
    silence: frozenset[str]
    trace: Trace
    output: Array

    def features(self, name: str) -> Array:
        """(H, W, ..., channels)"""
        if name not in self.trace:
            raise InputError("The weights that this server runs have no such part.")
        return self.trace[name][0].numpy()


def traced(network: nn.Module, x: Any, silence: frozenset[str] = frozenset()) -> Pass:
    """Run a network on a batch of one, with the parts in `silence` switched off."""
    trace: Trace = {}
    output = network(x, trace, silence)[0].cpu()
    return Pass(x, silence, {name: y.cpu() for name, y in trace.items()}, output.numpy())


def mri_influence(network: nn.Module, run: Pass, unit: str, at: Position) -> tuple[Array, Array]:
    """What one token of a unit's scan depends on, and what one pixel of the result does."""
    start = rearrange(torch.view_as_real(run.input.zero_filled), "b c h w part -> b h w (c part)")
    low, guide = (torch.tensor(run.features(f"{unit}.{x}"))[None] for x in ("low", "guidance"))
    group, number = (int(word) - 1 for word in unit.removeprefix("group").split(".unit"))
    block = network.get_submodule(f"groups.{group}.{number}.mamba")
    heard = None if "guidance" in run.silence else guide.to(start.device)

    def whole(planes: Tensor) -> Tensor:
        coils = rearrange(planes, "b h w (c part) -> b c h w part", part=2).contiguous()
        measurement = run.input.with_input(torch.view_as_complex(coils))
        return network(measurement, None, run.silence).abs()[..., None]

    alone = influence(lambda x: block(x, heard)[0], low.to(start.device), at)
    return alone, influence(whole, start, at)


def spectral_influence(
    network: nn.Module, run: Pass, block: int, at: Position
) -> tuple[Array, Array]:
    """The same for a block's spatial branch, and for one pixel's spectrum."""
    run.features(f"block{block}.spatial")
    branch = network.get_submodule(f"unet.blocks.{block - 1}.branches.spatial")
    start = run.trace[f"block{block}.input"].to(run.input.device)
    whole = influence(lambda x: network(x, None, run.silence), run.input, at)
    return influence(lambda x: branch(x)[0], start, at), whole


def influence(function: Callable[[Tensor], Tensor], x: Tensor, at: Position) -> Array:
    """How one place of the output changes with each place of x. Both are (1, H, W, channels)."""
    source = x.clone().requires_grad_()
    output = function(source)[0]
    (gradient,) = torch.autograd.grad(output[_place(at, output.shape)].norm(), source)
    return gradient[0].norm(dim=-1).cpu().numpy()


def heard_after(influence: Array, at: Position, least: float) -> tuple[float, int]:
    """The share that comes after `at` in row order, and how many rows below it `least` is met."""
    row, column = _place(at, influence.shape)
    later = influence[row, column + 1 :].sum() + influence[row + 1 :].sum()
    reach = np.flatnonzero((influence[row:] >= least).any(1)).max(initial=0)
    return float(later / (influence.sum() or 1)), int(reach)


def _place(at: Position, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(min(int(share * side), side - 1) for share, side in zip(at, shape, strict=False))


def middle_of_kspace(acquired: Acquisition, side: int) -> Acquisition:
    """Every coil at a lower resolution, if that is needed to fit `side`. It has no reference."""
    height, width = acquired.mask.shape
    if max(height, width) <= side:
        return acquired
    size, known = (min(height, side), min(width, side)), dict(acquired.known)
    if "calibration" in known:
        known["calibration"] = crop_centre(known["calibration"], size)
    kspace, mask = crop_centre(acquired.kspace, size), crop_centre(acquired.mask, size)
    return Acquisition(kspace, mask, acquired.noise, None, None, known)
