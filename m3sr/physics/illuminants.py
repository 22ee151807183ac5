"""Standard lights, for relighting a cube."""

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from m3sr.physics.colorimetry import WAVELENGTHS

ILLUMINANTS = {
    "A": "Incandescent bulb (CIE A)",
    "D50": "Warm daylight (D50)",
    "D65": "Daylight (D65)",
    "FL2": "Cool white fluorescent (FL2)",
    "FL11": "Three-band fluorescent (FL11)",
    "LED-B3": "White LED (LED-B3)",
    "HP1": "Sodium street lamp (HP1)",
}


def illuminant(name: str) -> NDArray[np.float64]:
    """Power in each of the 31 bands, averaged so as not to miss a lamp's narrow lines."""
    from colour import SDS_ILLUMINANTS

    if name not in ILLUMINANTS:
        raise InputError(f"Unknown light. Choose from {', '.join(ILLUMINANTS)}.")
    table = SDS_ILLUMINANTS[name]
    power = [
        np.interp(WAVELENGTHS + shift, table.wavelengths, table.values) for shift in (-5, 0, 5)
    ]
    return np.average(power, axis=0, weights=(1, 2, 1))
