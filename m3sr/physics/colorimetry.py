"""The camera model: how a reflectance spectrum becomes an sRGB colour.

Reflectance × D65 × the CIE 1964 10° observer, balanced so that a perfect white gives 0.99 in each
linear channel. That is how CAVE's own RGB pictures relate to its cubes.
"""

import math
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from freqcore import InputError

_TABLE = np.loadtxt(Path(__file__).with_name("cie.csv"), delimiter=",")
_XYZ_TO_SRGB = np.array(
    [[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]]
)
_D65, _SENSITIVITY = _TABLE[:, 1], _TABLE[:, 2:] @ _XYZ_TO_SRGB.T
_WHITE = 0.99

WAVELENGTHS = _TABLE[:, 0].astype(int)  # 400 to 700 nm.
BANDS = len(WAVELENGTHS)


def response(illuminant: NDArray[np.floating] = _D65, white_balance: bool = True) -> Tensor:
    """The (31, 3) matrix from reflectance to linear RGB under a light with this spectrum.

    Without `white_balance` the camera stays set for D65, and only its exposure adapts.
    """
    luminance = _TABLE[:, 3]
    balanced_for = (
        illuminant if white_balance else _D65 * (illuminant @ luminance) / (_D65 @ luminance)
    )
    matrix = _WHITE * illuminant[:, None] * _SENSITIVITY / (balanced_for @ _SENSITIVITY)
    return torch.tensor(matrix, dtype=torch.float32)


RESPONSE = response()


def decode_srgb(encoded: Tensor) -> Tensor:
    """sRGB in [0, 1] to linear light."""
    return torch.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode_srgb(linear: Tensor) -> Tensor:
    """Linear light, clipped to [0, 1], to sRGB."""
    linear = linear.clamp(0, 1)
    return torch.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)


def render(cube: ArrayLike, camera: Tensor = RESPONSE) -> NDArray[np.float32]:
    """Reflectances (..., 31) to sRGB (..., 3) in [0, 1]. `camera` is a `response`."""
    spectra = np.asarray(cube, np.float32)
    if spectra.shape[-1:] != (BANDS,):
        raise InputError(
            f"A cube's last axis must hold {BANDS} bands, but its shape is {spectra.shape}."
        )
    return encode_srgb(torch.from_numpy(spectra @ camera.numpy())).numpy()


def match_colour(spectra: Tensor, linear: Tensor) -> Tensor:
    """Tint positive spectra (..., 31) so that they render to linear RGB (..., 3).

    This is data consistency for colour. The tint is exp(RESPONSE λ), which is smooth and keeps
    the spectra positive, and Newton's method finds λ for each pixel.
    """
    camera, shape = RESPONSE.to(spectra.device), spectra.shape
    spectra, linear = spectra.reshape(-1, BANDS), linear.reshape(-1, 3).T.contiguous()
    for _ in range(2):
        spectra = _newton_step(spectra, linear, camera)
    # Two steps settle all but the most vivid colours.
    vivid = (_colour_error(spectra, linear, camera).abs().amax(0) > 2e-4).nonzero()[:, 0]
    if len(vivid):
        rest, linear = spectra[vivid], linear[:, vivid]
        for _ in range(6):
            rest = _newton_step(rest, linear, camera)
        spectra = spectra.index_put((vivid,), rest)
    return spectra.view(shape)


def _colour_error(spectra: Tensor, linear: Tensor, camera: Tensor) -> Tensor:
    """(3, pixels), like `linear`. A channel at 0 or 1 may have been clipped, so is only a bound."""
    error = linear - camera.T @ spectra.T
    return torch.where((linear <= 0) & (error > 0) | (linear >= 1) & (error < 0), 0, error)


def _newton_step(spectra: Tensor, linear: Tensor, camera: Tensor) -> Tensor:
    jacobian = (camera[:, :, None] * camera[:, None]).flatten(1).T @ spectra.T  # (9, pixels)
    size = jacobian[0] + jacobian[4] + jacobian[8]
    tint = _solve_symmetric(jacobian / size, _colour_error(spectra, linear, camera) / size)
    # exp2 is four times faster than exp on some CPUs.
    return spectra * (tint.T @ (camera.T / math.log(2))).clamp(-4.33, 2.16).exp2()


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
