"""Standard lights, for relighting a cube."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError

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
    """Power in each of the 31 bands."""
    if name not in ILLUMINANTS:
        raise InputError(f"Unknown light. Choose from {', '.join(ILLUMINANTS)}.")
    table = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=",")
    return table[list(ILLUMINANTS).index(name)]
