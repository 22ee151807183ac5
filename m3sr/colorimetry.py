"""The camera model: how a reflectance spectrum becomes an sRGB colour.

Reflectance × D65 × the CIE 1964 10° observer, balanced so that a perfect white gives 0.99 in each
linear channel. That is how CAVE's own RGB pictures relate to its cubes.
"""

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


def match_colour(spectra: Tensor, linear: Tensor, rounds: int = 2) -> Tensor:
    """Tint positive spectra (..., 31) so that they render to linear RGB (..., 3).

    This is data consistency for colour. Each round is a Newton step towards the tint
    exp(RESPONSE λ), which is smooth and keeps the spectra positive. A channel at 0 or 1 may have
    been clipped, so it is only a bound.
    """
    camera = RESPONSE.to(spectra.device)
    products = (camera[:, :, None] * camera[:, None]).flatten(1)  # (31, 9)
    shape, spectra, linear = spectra.shape, spectra.reshape(-1, BANDS), linear.reshape(-1, 3).T
    for _ in range(rounds):
        colour = camera.T @ spectra.T  # (3, pixels): channels first, so that pixels vectorise.
        target = torch.where(linear <= 0, colour.clamp(max=0), linear)
        target = torch.where(linear >= 1, colour.clamp(min=1), target)
        jacobian = products.T @ spectra.T
        size = jacobian[0] + jacobian[4] + jacobian[8]
        tint = _solve_symmetric(jacobian / size, (target - colour) / size)
        spectra = spectra * (tint.T @ camera.T).clamp(-3, 1.5).exp()
    return spectra.view(shape)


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
