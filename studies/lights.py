"""Tabulate the standard lights: `python -m studies.lights`.

The library does not import colour-science itself, which would change NumPy's print options.
"""

from pathlib import Path

import colour
import numpy as np
from numpy.typing import NDArray

from m3sr.physics import illuminants
from m3sr.physics.colorimetry import WAVELENGTHS


def banded(name: str) -> NDArray[np.float64]:
    """Power in each of the 31 bands, averaged so as not to miss a lamp's narrow lines."""
    table = colour.SDS_ILLUMINANTS[name]
    power = [np.interp(WAVELENGTHS + nm, table.wavelengths, table.values) for nm in (-5, 0, 5)]
    return np.average(power, axis=0, weights=(1, 2, 1))


if __name__ == "__main__":
    names = illuminants.ILLUMINANTS
    credit = f"{', '.join(names)}, from colour-science. Written by studies/lights.py."
    path = Path(illuminants.__file__).with_suffix(".csv")
    np.savetxt(path, [*map(banded, names)], "%.5g", ",", header=credit)
