"""Tabulate the standard lights, the named cameras and the ColorChecker: `python -m studies.lights`.

The library does not import colour-science itself, which would change NumPy's print options.
"""

from pathlib import Path

import colour
import numpy as np
from colour.characterisation.aces_it import ROOT_RESOURCES_RAWTOACES
from colour.colorimetry import SDS_BASIS_FUNCTIONS_CIE_ILLUMINANT_D_SERIES as DAYLIGHT
from numpy.typing import ArrayLike, NDArray

import m3sr
from m3sr.files.curves import read_sensitivity
from m3sr.physics.colorimetry import WAVELENGTHS
from m3sr.physics.illuminants import ILLUMINANTS
from m3sr.physics.sensors import SENSORS
from studies.reflectances import held_out


def banded(name: str) -> NDArray[np.float64]:
    """Power in each of the 31 bands, averaged so as not to miss a lamp's narrow lines."""
    table = DAYLIGHT[name] if name in DAYLIGHT else colour.SDS_ILLUMINANTS[name]
    power = [np.interp(WAVELENGTHS + nm, table.wavelengths, table.values) for nm in (-5, 0, 5)]
    return np.average(power, axis=0, weights=(1, 2, 1))


def sensitivities() -> NDArray[np.float64]:
    """(cameras, 31, 3), in the order of `SENSORS`."""
    canon = Path(ROOT_RESOURCES_RAWTOACES, "CANON_EOS_5DMark_II_RGB_Sensitivities.csv")
    names = ("Nikon 5100 (NPL)", "Sigma SDMerill (NPL)")
    others = (colour.MSDS_CAMERA_SENSITIVITIES[name][WAVELENGTHS] for name in names)
    return np.stack([read_sensitivity(canon), *others])


def _write(name: str, rows: ArrayLike, what: str) -> None:
    path = Path(m3sr.__file__).with_name("physics") / f"{name}.csv"
    credit = f"{what}, from colour-science. Written by studies/lights.py."
    np.savetxt(path, rows, "%.5g", ",", header=credit)


if __name__ == "__main__":
    lights = [*ILLUMINANTS, "S0", "S1", "S2"]
    _write("illuminants", [*map(banded, lights)], ", ".join(lights))
    cameras = f"Red, green and blue of the {', '.join(SENSORS.values())}"
    credit = "(the first from the Academy's RAW to ACES, the others by Darrodi et al. 2015, NPL)"
    _write("sensors", np.concatenate(sensitivities().swapaxes(1, 2)), f"{cameras}\n{credit}")
    _write("chart", held_out()["ColorChecker"], "BabelColor's average ColorChecker")
