"""Forward passes that keep their intermediate results, and gradients back through them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from freqcore.layers import Trace
from freqlab.page import served
from freqlab.page.cache import remembered
from freqlab.page.panels import Array
from freqlab.page.photos import SceneSettings, scene_of
from freqlab.page.scans import ScanSettings, acquisition_of
from freqlab.page.workers import in_turn
from hifi.acquisition import Acquisition
from hifi.methods import prepare
from hifi.physics.measurement import Measurement

Position = tuple[float, float]  # Down and across, from 0 to 1.

_LONGEST_SIDE = 384  # Every unit's features are kept, which a larger slice would make too costly.


@dataclass(frozen=True)
class MriPass:
    scan: Acquisition  # One coil.
    measurement: Measurement
    trace: Trace
    zero_filled: Array
    estimates: dict[str, Array]  # Magnitudes, by group.
    image: Array
    notes: str


@dataclass(frozen=True)
class SpectralPass:
    trace: Trace
    cube: Array


@remembered(megabytes=400)
def mri_pass(settings: ScanSettings, silence: frozenset[str]) -> MriPass:
    scan, notes = _one_small_coil(settings)
    measurement, turned = prepare(scan.kspace[0], scan.mask, scan.noise)
    if turned:
        reference = None if scan.reference is None else scan.reference.T
        scan = Acquisition(scan.kspace.swapaxes(1, 2), scan.mask.T, scan.noise, reference, None)
        notes.append("The mask keeps whole rows, so the network sees the image transposed.")
    trace, image = _traced(served.hifi_mamba(), measurement.to(served.device()), silence)
    estimates = {
        name.partition(".")[0]: x[0].abs().numpy()
        for name, x in trace.items()
        if name.endswith("estimate")
    }
    zero_filled = (measurement.zero_filled * measurement.scale)[0].abs().numpy()
    return MriPass(
        scan, measurement, trace, zero_filled, estimates, image.abs().numpy(), " ".join(notes)
    )


@remembered(megabytes=300)
def spectral_pass(settings: SceneSettings, silence: frozenset[str]) -> SpectralPass:
    rgb = torch.from_numpy(scene_of(settings).rgb)[None].to(served.device())
    trace, cube = _traced(served.m3sr(), rgb, silence)
    return SpectralPass(trace, cube.clamp(min=0).numpy())


def mri_influence(
    run: MriPass, unit: str, silence: frozenset[str], at: Position
) -> tuple[Array, Array]:
    """What one token of a unit's scan depends on, and what one pixel of the result does."""
    network, scan = served.hifi_mamba(), run.measurement.to(served.device())
    group, number = (int(word) - 1 for word in unit.removeprefix("group").split(".unit"))
    block = network.get_submodule(f"groups.{group}.{number}.mamba")
    guide = None if "guidance" in silence else run.trace[f"{unit}.guidance"].to(served.device())

    def whole(planes: Tensor) -> Tensor:
        return network(
            scan._replace(zero_filled=torch.view_as_complex(planes)), None, silence
        ).abs()[..., None]

    alone = _influence(lambda low: block(low, guide)[0], run.trace[f"{unit}.low"], at)
    return alone, _influence(whole, torch.view_as_real(scan.zero_filled), at)


def spectral_influence(
    run: SpectralPass, rgb: Array, block: int, silence: frozenset[str], at: Position
) -> tuple[Array, Array]:
    """The same for a block's spatial branch, and for one pixel's spectrum."""
    network = served.m3sr()
    branch = network.get_submodule(f"unet.blocks.{block - 1}.branches.spatial")
    alone = _influence(lambda x: branch(x)[0], run.trace[f"block{block}.input"], at)
    return alone, _influence(lambda x: network(x, None, silence), torch.from_numpy(rgb)[None], at)


def _traced(network: torch.nn.Module, x: Any, silence: frozenset[str]) -> tuple[Trace, Tensor]:
    trace: Trace = {}
    output = in_turn(lambda: network(x, trace, silence))
    return {name: value.cpu() for name, value in trace.items()}, output[0].cpu()


def _influence(function: Callable[[Tensor], Tensor], x: Tensor, at: Position) -> Array:
    """How one place of the output changes with each place of x. Both are (1, H, W, channels)."""

    def gradient() -> Array:
        source = x.to(served.device(), copy=True).requires_grad_()
        output = function(source)[0]
        row, column = (
            min(int(share * side), side - 1) for share, side in zip(at, output.shape, strict=False)
        )
        return (
            torch.autograd.grad(output[row, column].norm(), source)[0][0].norm(dim=-1).cpu().numpy()
        )

    return in_turn(gradient)


def _one_small_coil(settings: ScanSettings) -> tuple[Acquisition, list[str]]:
    scan = acquisition_of(settings)
    notes: list[str] = []
    coils, height, width = scan.kspace.shape
    size = (min(height, _LONGEST_SIDE), min(width, _LONGEST_SIDE))
    if coils == 1 and size == (height, width) and scan.crop is None:
        return scan, notes
    coil = int(np.abs(scan.kspace).sum((1, 2)).argmax())
    if coils > 1:
        notes.append(f"This is the strongest of the {coils} coils.")
    if size != (height, width):
        notes.append(f"This is the middle {size[0]} × {size[1]} of k-space.")
    middle = tuple(
        slice(side // 2 - kept // 2, side // 2 - kept // 2 + kept)
        for side, kept in zip((height, width), size, strict=True)
    )
    if scan.reference is not None:
        notes.append("It is not the whole of the MRI tab's picture, so it is not scored.")
    return Acquisition(
        scan.kspace[coil][middle][None], scan.mask[middle], scan.noise, None, None
    ), notes
