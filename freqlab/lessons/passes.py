"""Forward passes that keep their intermediate results, and gradients back through them."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from freqcore import InputError
from freqcore.pacing import pause
from freqlab.lessons import Array
from freqlab.lessons.digests import digest
from hifi.acquisition import Acquisition
from hifi.network.blocks import CRM, HiFiMambaBlock, MambaUnit
from hifi.network.parts import DataConsistency
from hifi.physics.fourier import crop_centre
from m3sr.network.blocks import MPF, VSS, SpectralBranch

Position = tuple[float, float]  # Down and across, from 0 to 1.
Keep = Callable[[str, Tensor], Any]  # What to keep of an entry in a trace, if anything.

NO_SUCH_PART = "The weights that this server runs have no such part."

_RECOMPUTED = (MambaUnit, CRM, HiFiMambaBlock, DataConsistency, MPF, VSS, SpectralBranch)


@dataclass(frozen=True)
class Pass:
    kept: dict[str, Any]
    output: Array

    def __getitem__(self, name: str) -> Any:
        if name not in self.kept:
            raise InputError(NO_SUCH_PART)
        return self.kept[name]


class _Sieve(dict[str, Any]):
    """A trace that lets go of each result as soon as the network has handed it over."""

    def __init__(self, keep: Keep) -> None:
        self.keep = keep

    def update(self, values: Any) -> None:  # type: ignore[override]
        for name, x in values.items():
            if (kept := self.keep(name, x.cpu())) is not None:
                self[name] = kept


def traced(
    network: nn.Module, x: Any, silence: frozenset[str] = frozenset(), keep: Keep = digest
) -> Pass:
    """Run a network on a batch of one, with the parts in `silence` switched off."""
    with torch.no_grad():
        output = network(x, trace := _Sieve(keep), silence)[0].cpu().numpy()
    return Pass(dict(trace), output)


def unit_of(network: nn.Module, name: str) -> nn.Module:
    """The module that a trace calls "groupG.unitU" or "blockB"."""
    try:
        if name.startswith("block"):
            return network.get_submodule(f"unet.blocks.{int(name.removeprefix('block')) - 1}")
        group, number = (int(word) - 1 for word in name.removeprefix("group").split(".unit"))
        return network.get_submodule(f"groups.{group}.{number}")
    except (AttributeError, ValueError):
        raise InputError(NO_SUCH_PART) from None


def mri_influence(
    network: nn.Module, measurement: Any, silence: frozenset[str], unit: str, at: Position
) -> tuple[Array, Array]:
    """What one token of a unit's scan depends on, and what one pixel of the result does."""
    zero_filled, network = torch.view_as_real(measurement.zero_filled), _frugal(network)
    start = rearrange(zero_filled, "b c h w part -> b h w (c part)")
    block, streams = unit_of(network, unit).get_submodule("mamba"), _Sieve(_within(unit))

    def whole(planes: Tensor) -> Tensor:
        coils = rearrange(planes, "b h w (c part) -> b c h w part", part=2).contiguous()
        changed = measurement.with_input(torch.view_as_complex(coils))
        return network(changed, streams, silence).abs()[..., None]

    of_whole = influence(whole, start, at)
    low, guide = (streams[f"{unit}.{name}"].to(start.device) for name in ("low", "guidance"))
    heard = None if "guidance" in silence else guide
    return influence(lambda x: block(x, heard)[0], low, at), of_whole


def spectral_influence(
    network: nn.Module, rgb: Tensor, silence: frozenset[str], block: str, at: Position
) -> tuple[Array, Array]:
    """The same for a block's spatial branch, and for one pixel's spectrum."""
    network, inside = _frugal(network), _Sieve(_within(block))
    branches: Any = unit_of(network, block).get_submodule("branches")
    if "spatial" not in branches:
        raise InputError(NO_SUCH_PART)
    of_whole = influence(lambda x: network(x, inside, silence), rgb, at)
    start = inside[f"{block}.input"].to(rgb.device)
    return influence(lambda x: branches["spatial"](x)[0], start, at), of_whole


def _within(unit: str) -> Keep:
    return lambda name, x: x.detach() if name.startswith(f"{unit}.") else None


def _frugal(network: nn.Module) -> nn.Module:
    """A copy whose backward pass works each block out again, and so holds one at a time."""
    network = deepcopy(network)
    for module in network.modules():
        if isinstance(module, _RECOMPUTED):
            module.forward = partial(_recomputed, module.forward)  # type: ignore[method-assign]
    return network


def _recomputed(forward: Callable[..., Any], *inputs: Any) -> Any:
    def after_a_pause(*inputs: Any) -> Any:
        pause()
        return forward(*inputs)

    return checkpoint(after_a_pause, *inputs, use_reentrant=False)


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
