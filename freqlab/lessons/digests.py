"""All that is shown of a network's features. A whole trace can take a gigabyte."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from freqlab.lessons import Array
from freqlab.lessons.frequencies import spectrum

_CHANNELS = 3
_WITH_SPECTRA = ("low", "high", "guidance")


@dataclass(frozen=True)
class Digest:
    shape: tuple[int, ...]  # (H, W, ..., channels)
    activity: Array  # (H, W, ...): the RMS over channels, each less its mean, which is mostly bias.
    liveliest: dict[int, Array]  # The channels that vary most, each less its mean.
    spectrum: Array | None


def digest(name: str, x: Tensor) -> Digest | Array:
    """Of one entry in the trace of a batch of one. What is small already stays an array."""
    part = name.rpartition(".")[2]
    if part == "weights":
        return x.numpy()
    if part in ("estimate", "delta"):
        return (x.abs() if part == "estimate" else x.mean(-1))[0].numpy()
    centred = x[0] - x[0].flatten(0, 1).mean(0)
    power = centred.square()
    order = power.flatten(0, 1).sum(0).argsort(descending=True) if x.ndim == 4 else np.arange(0)
    liveliest = {i: centred[..., i].numpy().copy() for i in order[:_CHANNELS].tolist()}
    amplitudes = spectrum(centred.numpy()) if part in _WITH_SPECTRA else None
    return Digest(tuple(centred.shape), power.mean(-1).sqrt().numpy(), liveliest, amplitudes)
