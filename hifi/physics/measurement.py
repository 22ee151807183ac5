"""A scan as the network takes it: on a standard scale, with an estimate of its phase."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from freqcore.layers import resize
from hifi.physics.fourier import acquired_part, ifft2c

_WIDEST_PHASE_WINDOW = 1 / 8  # Cycles per pixel. Finer phase would mostly be noise.
_REFINING_BLUR = 16  # Pixels.
_FAINT = 0.02  # Where the image is darker than this, refining leaves its phase much as it was.


class Measurement(NamedTuple):
    zero_filled: Tensor  # Complex (batch, H, W), divided by `scale`.
    mask: Tensor  # Boolean (batch, H, W), or (batch, 1, W) for whole columns.
    phase: Tensor  # Complex (batch, H, W) of modulus 1.
    noise: Tensor  # (batch, 1, 1), the standard deviation of a sample, divided by `scale`.
    scale: Tensor  # (batch, 1, 1)

    def to(self, device: torch.device) -> "Measurement":
        return Measurement(*(x.to(device) for x in self))

    def disagreement(self, image: Tensor) -> Tensor:
        """F^H M (y - F x). Adding it to the image puts back the acquired k-space."""
        return self.zero_filled - acquired_part(image, self.mask)


def measure(kspace: Tensor, mask: Tensor, noise: float = 0.0) -> Measurement:
    """Prepare a batch of one from complex (H, W) k-space and an (H, W) or (1, W) mask."""
    acquired = torch.where(mask, kspace, 0)
    energy = torch.view_as_real(acquired).double().square().sum() / acquired.numel()
    scale = (2 * energy.sqrt()).clamp_min(1e-30).float()
    acquired = acquired / scale
    phase = estimate_phase(acquired, mask.expand(acquired.shape))
    levels = (x.view(1, 1, 1) for x in (noise / scale, scale))
    return Measurement(ifft2c(acquired)[None], mask[None], phase[None], *levels)


def estimate_phase(kspace: Tensor, mask: Tensor) -> Tensor:
    """The image's smooth phase, from the fully sampled centre of (H, W) k-space."""
    if not mask[mask.shape[0] // 2, mask.shape[1] // 2]:
        return torch.ones_like(kspace)
    rows, columns = map(_bohman_window, mask.shape, _centre_reach(mask))
    blurred = ifft2c(kspace * (rows[:, None] * columns).to(kspace.device))
    # Where there is no signal, lean on the overall phase and not on rounding errors.
    size = blurred.abs()
    phase = (blurred + 1e-3 * size.max() * (blurred * size).sum().sgn()).sgn()
    return torch.where(phase == 0, 1, phase)


@torch.no_grad()
def refined_phase(image: Tensor, phase: Tensor) -> Tensor:
    """Correct a phase estimate by the smooth phase that it leaves in complex (batch, H, W) images.

    This blur does not wrap round, so unlike one in k-space it follows the phase to the edges.
    """
    height, width = image.shape[1:]
    coarse = (-(-height // _REFINING_BLUR), -(-width // _REFINING_BLUR))
    blurred = resize(torch.view_as_real(image * phase.conj()), coarse, antialias=True)
    left_over = torch.view_as_complex(resize(blurred, (height, width)).contiguous())
    return phase * (left_over + _FAINT).sgn()


def _centre_reach(mask: Tensor) -> list[int]:
    """Half the height and width of a fully sampled box about zero frequency, grown evenly."""
    sampled = mask.cpu().numpy()
    y, x = (side // 2 for side in mask.shape)
    reach, growing = [0, 0], [0, 1]
    while growing:
        for axis in tuple(growing):
            dy, dx = trial = [r + (i == axis) for i, r in enumerate(reach)]
            fits = trial[axis] <= _WIDEST_PHASE_WINDOW * mask.shape[axis]
            if fits and sampled[y - dy : y + dy + 1, x - dx : x + dx + 1].all():
                reach = trial
            else:
                growing.remove(axis)
    return reach


def _bohman_window(side: int, reach: int) -> Tensor:
    """Its blur is never negative, so a real, positive image gets a phase of exactly zero."""
    x = (torch.arange(side) - side // 2).abs() / (reach + 1)
    return torch.where(
        x < 1, (1 - x) * torch.cos(math.pi * x) + torch.sin(math.pi * x) / math.pi, 0
    )
