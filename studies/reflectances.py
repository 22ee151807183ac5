"""Tabulate the reflectances that training paints with: `python -m studies.reflectances`."""

from pathlib import Path

import colour
import numpy as np
from colour.quality.cfi2017 import load_TCS_CIE2017
from colour.quality.datasets import SDS_TCS, SDS_VS
from numpy.typing import NDArray

import m3sr
from m3sr import WAVELENGTHS

_TWIN = 0.02  # The sets share some materials. Spectra this close, by RMS, count as one.
_CREDIT = (
    "Reflectances from 400 to 700 nm, as tabulated in colour-science: RAW to ACES's 190 patches,\n"
    "NIST's CQS 9.0 samples and CIE 13.3's test colours. Written by studies/reflectances.py."
)


def _table(spectra: dict[str, colour.SpectralDistribution]) -> NDArray[np.floating]:
    return np.array([spectrum[WAVELENGTHS] for spectrum in spectra.values()])


def held_out() -> dict[str, NDArray[np.floating]]:
    """The sets that training never sees, each (materials, 31)."""
    return {
        "PMC": _table(colour.SDS_COLOURCHECKERS["PMC"]),
        "ColorChecker": _table(colour.SDS_COLOURCHECKERS["BabelColor Average"]),
        "CIE 224": load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))[WAVELENGTHS].T,
    }


def for_training() -> NDArray[np.floating]:
    aces = colour.characterisation.read_training_data_rawtoaces_v1()[WAVELENGTHS].T
    found = np.concatenate([aces, _table(SDS_VS["NIST CQS 9.0"]), _table(SDS_TCS["CIE 1995"])])
    distances = np.square(found[:, None] - np.concatenate([*held_out().values()])).mean(-1) ** 0.5
    return found[distances.min(1) > _TWIN].clip(0, 1)


if __name__ == "__main__":
    path = Path(m3sr.__file__).with_name("physics") / "materials.csv"
    np.savetxt(path, for_training(), "%.3f", ",", header=_CREDIT)
