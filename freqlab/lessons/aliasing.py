"""Skipping lines of k-space lays copies of the image over one another. Coils can part them."""

import numpy as np
import torch
from einops import rearrange

import hifi
from freqlab.lessons import Array
from hifi.physics.simulation import complex_noise


def skip_columns(image: Array, keep_every: int, centre: int = 0) -> tuple[Array, Array]:
    """The k-space that is kept, and its inverse transform; all are (H, W).

    The columns within `centre` of zero frequency are all kept.
    """
    encoding = hifi.Encoding(_columns(image.shape[1], keep_every, centre))
    kspace = encoding.forward(torch.tensor(image, dtype=torch.complex64))
    return kspace[0].numpy(), encoding.adjoint(kspace).real.numpy()  # The mask is symmetric.


def unfold(image: Array, keep_every: int, coils: int, noise: float) -> tuple[Array, Array, Array]:
    """What simulated coils see and what they record, (coils, H, W), and SENSE's image from that.

    Each recorded pixel is a sum of `keep_every` true ones, which every coil weighs differently.
    So there is one small system of equations for each, solved by least squares.
    """
    maps = hifi.simulated_maps(coils, image.shape)
    encoding = hifi.Encoding(_columns(image.shape[1], keep_every), maps)
    seen = encoding.expand(torch.tensor(image, dtype=torch.complex64))
    hiss = torch.from_numpy(noise * complex_noise(tuple(seen.shape), np.random.default_rng(0)))
    folded = encoding.acquired(seen + hiss)

    weights = rearrange(maps, "coil h (copy w) -> h w coil copy", copy=keep_every) / keep_every
    sums = rearrange(folded[..., : weights.shape[1]], "coil h w -> h w coil 1")
    normal = weights.mH @ weights + 1e-6 * torch.eye(keep_every)  # Few coils leave it singular.
    pixels = torch.linalg.solve(normal, weights.mH @ sums)
    return seen.numpy(), folded.numpy(), rearrange(pixels, "h w copy 1 -> h (copy w)").numpy()


def _columns(width: int, keep_every: int, centre: int = 0) -> torch.Tensor:
    offsets = torch.arange(width) - width // 2
    return (offsets % keep_every == 0) | (offsets.abs() <= centre)
