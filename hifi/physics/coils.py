"""Receive coils: simulating an array, and mixing its channels. Coils are the third-last axis."""

import numpy as np
import torch
from torch import Tensor

_SPARE_ENERGY, _MOST_COILS = 2e-4, 16  # What compression may set aside, and what it may keep.


def power(x: Tensor) -> Tensor:
    """|x|², without the slow square root of `abs`."""
    return torch.addcmul(x.real.square(), x.imag, x.imag)


def root_sum_of_squares(coil_images: Tensor) -> Tensor:
    return power(coil_images).sum(-3).sqrt()


def normalised(maps: Tensor) -> Tensor:
    """Scaled so that the root sum of squares is 1, wherever it is not 0."""
    return maps * (power(maps).sum(-3, keepdim=True) + 1e-30).rsqrt().to(maps.dtype)


def mixed(matrix: Tensor, coil_images: Tensor) -> Tensor:
    """(batch, new, old) applied to (batch, old, H, W)."""
    return (matrix @ coil_images.flatten(2)).unflatten(2, coil_images.shape[2:])


def principal_coils(coil_images: Tensor) -> tuple[Tensor, Tensor]:
    """Virtual coils, strongest first: energies (batch, coils), and weights as rows of a matrix."""
    samples = coil_images.flatten(2)
    energies, vectors = torch.linalg.eigh((samples @ samples.mH).to(torch.complex128))
    largest = vectors.gather(1, vectors.abs().argmax(1, keepdim=True))  # Fixes each one's phase.
    return energies.flip(1), (vectors * largest.sgn().conj()).flip(2).mH.to(coil_images.dtype)


def compression(coil_images: Tensor) -> Tensor:
    """The fewest virtual coils that hold nearly all of the signal: (batch, kept, coils)."""
    energies, weights = principal_coils(coil_images)
    left = energies.flip(1).cumsum(1).flip(1) > _SPARE_ENERGY * energies.sum(1, keepdim=True)
    return weights[:, : int(left.sum(1).max().clamp(2, _MOST_COILS))]


def colouring(noise_scan: Tensor) -> Tensor:
    """The matrix that makes white noise like this (coils, samples), at the same mean power."""
    noise = noise_scan.to(torch.complex128)
    covariance = noise @ noise.mH
    covariance = covariance / covariance.diagonal().real.mean()
    # A dead channel, or too few samples, must not be amplified without limit.
    return torch.linalg.cholesky(covariance + 1e-2 * torch.eye(len(noise))).to(noise_scan.dtype)


def simulated_maps(
    coils: int, shape: tuple[int, ...], rng: np.random.Generator | None = None,
    rows: slice = slice(None),
) -> Tensor:  # fmt: skip
    """Maps (coils, H, W) of loops that face the middle, each taken for a softened dipole.

    They stand evenly in a ring or, given `rng`, as unevenly as real arrays do.
    """

    def uneven(spread: float, size: int | None = coils) -> Tensor:
        return torch.tensor(0 if rng is None else rng.uniform(-spread, spread, size)).float()

    angle = (torch.arange(coils) + 0.5 + uneven(0.4)) * 2 * torch.pi / coils + uneven(4, None)
    radius = 1.25 + uneven(0.25, None) + uneven(0.1)
    axis = torch.stack([angle.sin(), angle.cos(), 0 * angle + uneven(0.6) * uneven(1.5, None)])
    y, x = torch.linspace(-1, 1, shape[0])[rows, None], torch.linspace(-1, 1, shape[1])
    dy, dx, dz = (
        at - place[:, None, None] for at, place in zip((y, x, 0), radius * axis, strict=True)
    )
    ny, nx, nz = (axis / axis.norm(dim=0))[..., None, None]
    distance2 = dy**2 + dx**2 + dz**2
    loop2, along = (0.65 + uneven(0.3, None)) ** 2, 3 * (ny * dy + nx * dx + nz * dz)
    back = distance2 - 2 * loop2
    field = torch.complex(along * dx - back * nx, back * ny - along * dy)
    # At high field the wave's own travel turns the phase too.
    delay = (0.8 + uneven(0.8, None)) * distance2.sqrt() + uneven(4).view(-1, 1, 1)
    gain = uneven(0.4).exp().view(-1, 1, 1) * (distance2 + loop2) ** -2.5
    return normalised(field * torch.polar(gain, delay))
