"""Cubes as their files hold them, before anything is assumed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import choose_array, find_array, open_arrays, plain_name
from freqcore.files.folders import companion
from freqcore.files.limits import check_values
from freqcore.files.pictures import read_picture

ENVI_DATA_SUFFIXES = (".img", ".dat", ".raw", ".bsq", ".bil", ".bip", "")

_USUAL_NAMES = ("cube", "rad", "hsi", "ref", "reflectance", "reflectances", "data")
_WAVELENGTH_NAMES = (
    "wavelengths", "wavelength", "wavelengthsnm", "wavelengthnm", "bands", "wl", "wls", "wvl",
    "wvls", "wave", "waves", "wav", "lambda", "lambdas", "nm", "bandcenters", "bandcentres",
)  # fmt: skip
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
    no_data: float | None = None  # The value that marks a pixel as holding none.
    gains: NDArray[Any] | None = None  # For each band, like the next two.
    offsets: NDArray[Any] | None = None
    good: NDArray[Any] | None = None  # Zero for a band that is not to be used.


def read_arrays(path: Path, variable: str | None) -> StoredCube:
    with open_arrays(path) as arrays:
        photo = find_array(arrays, ["rgb"]) if len(arrays) > 1 else None
        candidates = {name: x for name, x in arrays.items() if name != photo}
        values = arrays[choose_array(candidates, variable, _USUAL_NAMES, axes=3)].load()
        lists = {n: x for n, x in arrays.items() if sum(side > 1 for side in x.shape) == 1}
        name = find_array(lists, _WAVELENGTH_NAMES)
        name = name or next((n for n in lists if "wavelen" in plain_name(n)), None)
        wavelengths = arrays[name].load().ravel() if name else None
        rgb = arrays[photo].load() if photo else None
    if values.ndim > 3:
        values = values.squeeze()
    return StoredCube(values, None, wavelengths, rgb=rgb)


def read_envi(path: Path, data_path: Path | None = None) -> StoredCube:
    """`path` is either half of the pair."""
    from spectral.io.envi import envi_to_dtype, read_envi_header

    if path.suffix.lower() == ".hdr":
        header_path: Path | None = path
        data_path = data_path or companion(path, ENVI_DATA_SUFFIXES)
    else:
        header_path, data_path = companion(path, [".hdr"]), path
    if header_path is None or data_path is None:
        raise InputError("an ENVI cube needs both its .hdr file and its data file.")
    with TemporaryDirectory() as folder:
        # The reader decodes by the locale, and every field that matters here is ASCII.
        text = header_path.read_text("ascii", "ignore").lower().replace("envi", "ENVI", 1)
        (copy := Path(folder, "x.hdr")).write_text(text)
        header = read_envi_header(str(copy))
    axes = _ENVI_AXES[header["interleave"]].split()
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

    def per_band(*names: str) -> NDArray[Any] | None:
        listed = next((header[name] for name in names if name in header), None)
        return None if listed is None else np.array([float(x) for x in np.ravel(listed) if x])

    wavelengths = per_band("wavelength")
    if wavelengths is None:
        wavelengths = _labelled(header.get("band names", []), shape[axes.index("bands")])
    elif header.get("wavelength units") == "wavenumber":
        wavelengths = 1e7 / wavelengths
    # A header may give gains for both radiance and reflectance.
    scale = "data reflectance" if "data reflectance gain values" in header else "data"
    return StoredCube(
        values.reshape(shape),
        axes.index("bands"),
        wavelengths,
        float(header.get("reflectance scale factor", 0)) or None,
        no_data=float(header.get("data ignore value", "nan")),
        gains=per_band(f"{scale} gain values"),
        offsets=per_band(f"{scale} offset values"),
        good=per_band("bbl"),
    )


def _labelled(labels: Sequence[str], bands: int) -> NDArray[Any] | None:
    found = [m[1] for label in labels if (m := re.search(r"(?i)(\d+\.?\d*) ?(nm|nanomet)", label))]
    return np.array(found, float) if len(found) == bands else None


def read_tiff_pages(path: Path, pages: NDArray[Any]) -> StoredCube:
    import tifffile

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        labels = (file.imagej_metadata or {}).get("Labels", [])
        gdal = re.findall(r'(?i)name="wavelength"[^>]*>([\d.]+)', page.tags.valueof(42112, ""))
        wavelengths = _labelled(labels or [f"{nm} nm" for nm in gdal], len(pages))
        # tifffile saves an array as it lies, so then the pages may be rows.
        as_array = file.is_shaped and len(file.series) == page.samplesperpixel == 1
        no_data = float(page.tags.valueof("GDAL_NODATA", "nan"))
    band_axis = None if as_array and wavelengths is None else 0
    return StoredCube(pages[..., 0], band_axis, wavelengths, no_data=no_data)


def read_cave(bands: list[Path], photo: Path | None) -> StoredCube:
    """One PNG for each band. They are 16-bit grey, but for one scene in 8-bit colour."""
    first = read_picture(bands[0]).pages[0, :, :, 0]
    check_values((len(bands), *first.shape))
    planes = [first, *(read_picture(path).pages[0, :, :, 0] for path in bands[1:])]
    if len({(plane.shape, plane.dtype) for plane in planes}) > 1:
        raise InputError("its band pictures differ in size or depth.")
    rgb = None if photo is None else read_picture(photo).pages[0]
    return StoredCube(np.stack(planes), 0, white=np.iinfo(first.dtype).max, rgb=rgb)
