"""Lights: the standard ones by name, and any colour temperature."""

from pathlib import Path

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
KELVINS = (1500, 25000)

_TABLE = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=",")
_DAYLIGHT_BASIS = _TABLE[len(ILLUMINANTS) :]  # CIE 15's S0, S1 and S2.
_DAYLIGHT_FROM = 5000  # Kelvins, as in CIE 13.3.


def illuminant(name: str) -> NDArray[np.float64]:
    """Power in each of the 31 bands."""
    if name not in ILLUMINANTS:
        raise InputError(f"Unknown light. Choose from {', '.join(ILLUMINANTS)}.")
    return _TABLE[list(ILLUMINANTS).index(name)].copy()


def of_temperature(kelvins: float) -> NDArray[np.float64]:
    """A black body or, from 5000 K on, CIE daylight. Its strongest band is 1."""
    if not KELVINS[0] <= kelvins <= KELVINS[1]:
        raise InputError("A colour temperature must be from {} to {} K.".format(*KELVINS))
    if kelvins < _DAYLIGHT_FROM:
        power = WAVELENGTHS**-5.0 / np.expm1(1.4388e7 / (WAVELENGTHS * kelvins))
    else:  # CIE 15:2004, Eq. 3.2 to 3.6.
        warm, cool = (-4.607, 2.9678, 0.09911, 0.244063), (-2.0064, 1.9018, 0.24748, 0.23704)
        x = np.polyval(warm if kelvins <= 7000 else cool, 1000 / kelvins)
        y = -3 * x**2 + 2.87 * x - 0.275
        terms = [[0.0241, 0.2562, -0.7341], [-1.3515, -1.7703, 5.9114], [0.03, -31.4424, 30.0717]]
        weights = np.array(terms) @ (1, x, y)
        power = weights / weights[0] @ _DAYLIGHT_BASIS
    return power / power.max()
