"""Cameras whose measured sensitivities come with FreqLab."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError

SENSORS = {
    "canon-5d-mark-ii": "Canon EOS 5D Mark II",
    "nikon-d5100": "Nikon D5100",
    "sigma-sd-merrill": "Sigma SD Merrill",
}


def sensitivity(name: str) -> NDArray[np.float64]:
    """Of red, green and blue in each band, (31, 3)."""
    if name not in SENSORS:
        raise InputError(f"Unknown camera. Choose from {', '.join(SENSORS)}.")
    table = np.loadtxt(Path(__file__).with_suffix(".csv"), delimiter=",")
    return table.reshape(len(SENSORS), 3, -1)[list(SENSORS).index(name)].T
