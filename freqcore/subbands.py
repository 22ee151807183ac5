"""Multi-level wavelet analysis of an image, for display."""

from typing import NamedTuple

import numpy as np
import pywt
from numpy.typing import NDArray

from freqcore.errors import InputError

FAMILIES = {
    "haar": "Haar",
    "db2": "Daubechies 2",
    "db4": "Daubechies 4",
    "sym4": "Symlet 4",
    "coif1": "Coiflet 1",
}

# Periodic edges keep these transforms orthonormal, so the subbands' energies add up.
_MODE = "periodization"

Image = NDArray[np.floating]


class Subbands(NamedTuple):
    approximation: Image
    details: list[tuple[Image, ...]]  # Horizontal, vertical and diagonal; coarsest level first.

    def energy_shares(self) -> list[float]:
        """The approximation's share, then each detail's in order."""
        bands = [self.approximation, *(band for level in self.details for band in level)]
        energies = np.array([np.square(band, dtype=float).sum() for band in bands])
        return (energies / (energies.sum() or 1)).tolist()


def analyse(image: Image, family: str, levels: int) -> Subbands:
    """Decompose (H, W) to as many of `levels` as its size allows."""
    if family not in FAMILIES:
        raise InputError(f"Unknown wavelet {family!r}. Choose from {', '.join(FAMILIES)}.")
    levels = min(levels, pywt.dwtn_max_level(image.shape, family))
    if levels < 1:
        raise InputError(f"The image is too small for the {FAMILIES[family]} wavelet.")
    approximation, *details = pywt.wavedec2(image, family, _MODE, levels)
    return Subbands(approximation, details)


def synthesise(subbands: Subbands, family: str, shape: tuple[int, ...]) -> Image:
    return pywt.waverec2([subbands.approximation, *subbands.details], family, _MODE)[
        : shape[0], : shape[1]
    ]
