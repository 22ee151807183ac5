"""Spikes: stray samples, from a spark or a loose contact, that draw stripes over the image."""

import torch
from torch import Tensor

from hifi.physics.coils import power

_SHARE = 1e-4  # Of all the energy. A weaker spike does no harm.
_PROMINENCE = 16  # In power, over the strongest sample nearby.
_REACH, _WIDTH = (5, 12), 1  # Of "nearby", in rows and columns, and of the spike itself.
_CENTRE, _MOST = 4, 1024  # Zero frequency is meant to stand out.


def without_spikes(kspace: Tensor) -> Tensor:
    """(coils, H, W), zero where not acquired, with any spikes zeroed too."""
    energy = power(kspace.detach()).sum(0)
    height, width = energy.shape
    y, x = (energy > _SHARE * energy.sum()).nonzero().T
    outer = ((y - height // 2).abs() > _CENTRE) | ((x - width // 2).abs() > _CENTRE)
    y, x = y[outer][:_MOST, None, None], x[outer][:_MOST, None, None]
    dy, dx = (torch.arange(-reach, reach + 1, device=kspace.device) for reach in _REACH)
    ring = (dy[:, None].abs() > _WIDTH) | (dx.abs() > _WIDTH)
    nearby = (energy[(y + dy[:, None]) % height, (x + dx) % width] * ring).amax((1, 2), True)
    found = energy[y, x] > _PROMINENCE * nearby
    if not found.any():
        return kspace
    kspace = kspace.clone()
    kspace[:, y[found], x[found]] = 0
    return kspace
