"""Cubes as their files hold them, before anything is assumed."""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import choose_array, open_arrays
from freqcore.files.limits import check_values
from freqcore.files.pictures import read_picture

ENVI_DATA_SUFFIXES = (".img", ".dat", ".raw", ".bsq", ".bil", ".bip", "")

_USUAL_NAMES = ("cube", "rad", "hsi", "ref", "data")
_WAVELENGTH_NAMES = ("wavelengths", "wavelength", "bands", "wl")
_ENVI_AXES = {
    "bsq": "bands lines samples",
    "bil": "lines bands samples",
    "bip": "lines samples bands",
}


@dataclass(frozen=True)
class StoredCube:
    """None stands for what the file does not say."""

    values: NDArray[Any]  # Three axes.
    band_axis: int | None = None
    wavelengths: NDArray[Any] | None = None
    white: float | None = None  # The value for a reflectance of 1.
    rgb: NDArray[Any] | None = None  # The data set's own photo.


def read_arrays(path: Path, variable: str | None) -> StoredCube:
    with open_arrays(path) as arrays:
        candidates = {name: x for name, x in arrays.items() if name != "rgb" or len(arrays) == 1}
        values = arrays[choose_array(candidates, variable, _USUAL_NAMES, axes=3)].load()
        wavelengths = next(
            (arrays[n].load().ravel() for n in _WAVELENGTH_NAMES if n in arrays), None
        )
        rgb = arrays["rgb"].load() if "rgb" in arrays and len(arrays) > 1 else None
    return StoredCube(values, None, wavelengths, rgb=rgb)


def read_envi(path: Path) -> StoredCube:
    from spectral.io.envi import envi_to_dtype, read_envi_header

    headers = (path.with_suffix(".hdr"), path.with_name(path.name + ".hdr"), path)
    header_path = next((p for p in headers if p.suffix.lower() == ".hdr" and p.exists()), None)
    names = (header_path.stem + suffix for suffix in ENVI_DATA_SUFFIXES) if header_path else ()
    data_path = next((p for name in names if (p := path.with_name(name)).is_file()), None)
    if header_path is None or data_path is None:
        raise InputError("an ENVI cube needs both its .hdr file and its data file.")
    with TemporaryDirectory() as folder:
        # The reader decodes by the locale, and every field that matters here is ASCII.
        (copy := Path(folder, "x.hdr")).write_text(header_path.read_text("ascii", "ignore"))
        header = read_envi_header(str(copy))
    axes = _ENVI_AXES[header["interleave"].lower()].split()
    shape = tuple(int(header[axis]) for axis in axes)
    check_values(shape)
    kind = np.dtype(envi_to_dtype[header["data type"]]).newbyteorder(
        ">" if header.get("byte order") == "1" else "<"
    )
    values = np.fromfile(
        data_path, kind, np.prod(shape), offset=int(header.get("header offset", 0))
    )
    if values.size < np.prod(shape):
        raise InputError("the data file is shorter than its header says; it may be cut short.")
    wavelengths = (
        np.array([float(w) for w in header["wavelength"] if w]) if "wavelength" in header else None
    )
    white = float(header.get("reflectance scale factor", 0)) or None
    if "data ignore value" in header:
        values[values == float(header["data ignore value"])] = 0
    return StoredCube(values.reshape(shape), axes.index("bands"), wavelengths, white)


def read_tiff_pages(path: Path, pages: NDArray[Any]) -> StoredCube:
    import tifffile

    with tifffile.TiffFile(path) as file:
        labels = (file.imagej_metadata or {}).get("Labels", [])
    found = [float(match[1]) for label in labels if (match := re.search(r"(\d+\.?\d*) ?nm", label))]
    return StoredCube(pages[..., 0], 0, np.array(found) if len(found) == len(pages) else None)


def read_cave(bands: list[Path], photo: Path | None) -> StoredCube:
    """One PNG for each band. They are 16-bit grey, but for one scene in 8-bit colour."""
    first = read_picture(bands[0]).pages[0, :, :, 0]
    check_values((len(bands), *first.shape))
    planes = [first, *(read_picture(path).pages[0, :, :, 0] for path in bands[1:])]
    if len({(plane.shape, plane.dtype) for plane in planes}) > 1:
        raise InputError("its band pictures differ in size or depth.")
    rgb = None if photo is None else read_picture(photo).pages[0]
    return StoredCube(np.stack(planes), 0, white=np.iinfo(first.dtype).max, rgb=rgb)
