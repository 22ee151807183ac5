"""The camera as an operator: reflectance × light × three sensitivities, summed over the bands."""

import math
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from freqcore import InputError
from m3sr.physics.colorimetry import BANDS, D65, OBSERVER, XYZ_TO_CONES, XYZ_TO_SRGB, encode_srgb

_SRGB_WHITE = 0.99


class Camera:
    """Takes reflectance (..., 31) to linear RGB (..., 3).

    Args:
        sensitivity: (31, 3), from 400 to 700 nm, at any scale.
        light: The power in each band, (31,), at any scale.
        white: What a perfect white gives in its strongest channel. There is no white balance.
    """

    def __init__(self, sensitivity: ArrayLike, light: ArrayLike, white: float = 1.0) -> None:
        sensitivity, light = np.asarray(sensitivity, float), np.asarray(light, float)
        if (sensitivity.shape, light.shape) != ((BANDS, 3), (BANDS,)):
            raise InputError(
                f"A camera needs a sensitivity of ({BANDS}, 3) and a light of ({BANDS},), "
                f"not {sensitivity.shape} and {light.shape}."
            )
        matrix = light[:, None] * sensitivity
        if not (np.isfinite(matrix).all() and matrix.sum(0).max() > 0):
            raise InputError("The sensitivity and the light must be finite, and see something.")
        self.response = torch.tensor(white * matrix / matrix.sum(0).max(), dtype=torch.float32)

    @classmethod
    def srgb(cls, light: NDArray[np.floating] = D65, white_balance: bool = True) -> Self:
        """The standard observer in sRGB's primaries. Under D65, CAVE's pictures are its work.

        White balance adapts the cones, as an eye does. Scaling sRGB's own channels would give
        false colours under a lamp with almost no blue. Without it, only the exposure adapts.
        """
        cones, luminance = OBSERVER @ XYZ_TO_CONES.T, OBSERVER[:, 1]
        gains = (
            (D65 @ cones) / (light @ cones)
            if white_balance
            else (D65 @ luminance) / (light @ luminance)
        )
        primaries = (cones * gains) @ np.linalg.inv(XYZ_TO_CONES).T @ XYZ_TO_SRGB.T
        sensitivity = _SRGB_WHITE * primaries / (D65 @ OBSERVER @ XYZ_TO_SRGB.T)
        return cls(sensitivity, light, (light @ sensitivity).max())

    def forward(self, spectra: Tensor) -> Tensor:
        return spectra @ self.response.to(spectra)

    def adjoint(self, linear: Tensor) -> Tensor:
        return linear @ self.response.to(linear).T

    def consistent(self, spectra: Tensor, linear: Tensor) -> Tensor:
        """Data consistency: tint positive spectra (..., 31) until they give `linear` (..., 3).

        The tint is exp(response λ), which is smooth and keeps the spectra positive, and Newton's
        method finds λ for each pixel.
        """
        response, shape = self.response.to(spectra), spectra.shape
        spectra, linear = spectra.reshape(-1, BANDS), linear.reshape(-1, 3).T.contiguous()
        for _ in range(2):
            spectra = _newton_step(spectra, linear, response)
        # Two steps settle all but the most vivid colours.
        vivid = (_colour_error(spectra, linear, response).abs().amax(0) > 2e-4).nonzero()[:, 0]
        if len(vivid):
            rest, linear = spectra[vivid], linear[:, vivid]
            for _ in range(6):
                rest = _newton_step(rest, linear, response)
            spectra = spectra.index_put((vivid,), rest)
        return spectra.view(shape)


SRGB = Camera.srgb()


def render(cube: ArrayLike, camera: Camera = SRGB) -> NDArray[np.float32]:
    """Reflectances (..., 31) to a picture (..., 3) in [0, 1], with sRGB's encoding."""
    spectra = np.asarray(cube, np.float32)
    if spectra.shape[-1:] != (BANDS,):
        raise InputError(
            f"A cube's last axis must hold {BANDS} bands, but its shape is {spectra.shape}."
        )
    return encode_srgb(torch.from_numpy(spectra @ camera.response.numpy())).numpy()


def _colour_error(spectra: Tensor, linear: Tensor, response: Tensor) -> Tensor:
    """(3, pixels), like `linear`. A channel at 0 or 1 may have been clipped, so is only a bound."""
    error = linear - response.T @ spectra.T
    return torch.where((linear <= 0) & (error > 0) | (linear >= 1) & (error < 0), 0, error)


def _newton_step(spectra: Tensor, linear: Tensor, response: Tensor) -> Tensor:
    jacobian = (response[:, :, None] * response[:, None]).flatten(1).T @ spectra.T  # (9, pixels)
    size = jacobian[0] + jacobian[4] + jacobian[8]
    tint = _solve_symmetric(jacobian / size, _colour_error(spectra, linear, response) / size)
    # exp2 is four times faster than exp on some CPUs.
    return spectra * (tint.T @ (response.T / math.log(2))).clamp(-4.33, 2.16).exp2()


def _solve_symmetric(matrix: Tensor, vector: Tensor) -> Tensor:
    """Cramer's rule for many small systems: (9, n) of trace 1, and (3, n). LAPACK is far slower."""
    a, b, c, _, d, e, _, _, f = matrix
    a, d, f = a + 1e-4, d + 1e-4, f + 1e-4  # A single spike of a spectrum has no inverse.
    x, y, z = vector

    first, second, third = d * f - e * e, c * e - b * f, b * e - c * d
    solution = [
        first * x + second * y + third * z,
        second * x + (a * f - c * c) * y + (b * c - a * e) * z,
        third * x + (b * c - a * e) * y + (a * d - b * b) * z,
    ]
    return torch.stack(solution) / (a * first + b * second + c * third)
