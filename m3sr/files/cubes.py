"""One entry point for photos and true cubes. Cubes come out as reflectance on the 31 bands."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import ARRAY_SUFFIXES, axis_names
from freqcore.files.folders import companion, members
from freqcore.files.limits import check_values, dimensions, reading
from freqcore.files.pictures import PICTURE_SUFFIXES, TIFF_SUFFIXES, read_picture
from m3sr.files import containers
from m3sr.files.bands import resample
from m3sr.files.containers import ENVI_DATA_SUFFIXES, StoredCube
from m3sr.files.photos import as_srgb, check_side
from m3sr.inputs import unit_rgb
from m3sr.physics.camera import render
from m3sr.physics.colorimetry import BANDS, WAVELENGTHS
from m3sr.scene import Scene

SUFFIXES = (*PICTURE_SUFFIXES, *ARRAY_SUFFIXES, ".hdr", ".zip")

AXES = ("row", "column", "band")


@dataclass(frozen=True)
class CubeOptions:
    """What a cube's file may leave unsaid."""

    wavelengths: tuple[float, ...] | None = None  # In nm: one for each band, or the first and last.
    white: float | None = None  # The value that means a reflectance of 1.
    band_axis: int | None = None
    variable: str | None = None  # Which array, in a file of several.
    axes: str | None = None  # Each axis in order, from `AXES`, as in "band,row,column".

    def __post_init__(self) -> None:
        if self.axes and len(axis_names(self.axes, AXES)) != len(AXES):
            raise InputError("A cube's axes are row, column and band, in some order.")


def read_scene(path: str | Path, options: CubeOptions | None = None) -> Scene:
    """Read a photo, or a true cube together with its photo; docs/files.md lists the formats."""
    path, options = Path(path), options or CubeOptions()
    with reading(path):
        if not path.is_dir() and path.suffix.lower() != ".zip":
            return _read_file(path, options)
        with members(path) as files:
            if bands := cave_bands(files):
                photo = next((p for p in files if p.name.lower().endswith("_rgb.bmp")), None)
                return _interpret(containers.read_cave(bands, photo), options)
            known = [p for p in files if p.suffix.lower() in SUFFIXES]
            known = [p for p in known if p.suffix.lower() == ".hdr"] or known
            if len(known) != 1:
                raise InputError(
                    "it should hold one cube: a CAVE scene, an ENVI pair or a single file."
                )
            if known[0].suffix.lower() == ".hdr" and len(files) == 2:  # Whatever their names.
                (data,) = set(files) - set(known)
                return _interpret(containers.read_envi(known[0], data), options)
            return _read_file(known[0], options)


def cave_bands(files: list[Path]) -> list[Path]:
    """The files NAME_ms_01.png to NAME_ms_31.png, if these are one CAVE scene's files."""
    bands = [path for path in files if re.search(r"(?i)_ms_\d\d\.png$", path.name)]
    return bands if len({path.parent for path in bands}) == 1 else []


def _read_file(path: Path, options: CubeOptions) -> Scene:
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        stored = containers.read_arrays(path, options.variable)
        if stored.values.shape[2:] == (3,) and stored.wavelengths is None and not options.axes:
            check_side(stored.values.shape)
            return Scene(unit_rgb(stored.values))
        return _interpret(stored, options)
    header = None if suffix in PICTURE_SUFFIXES else companion(path, [".hdr"])
    if (suffix and suffix in (".hdr", *ENVI_DATA_SUFFIXES)) or (
        header and header.stem == path.name
    ):
        return _interpret(containers.read_envi(path), options)
    picture = read_picture(path)
    if suffix in TIFF_SUFFIXES and len(picture.pages) > 1 and picture.pages.shape[-1] == 1:
        stored = containers.read_tiff_pages(path, picture.pages)
        if len(picture.pages) != 3 or options.wavelengths or stored.wavelengths is not None:
            return _interpret(stored, options)
        picture = replace(picture, pages=picture.pages.swapaxes(0, 3))  # Red, green and blue.
    return Scene(as_srgb(picture))


def _interpret(stored: StoredCube, options: CubeOptions) -> Scene:
    values, notes = stored.values, []
    if values.ndim != 3 or np.iscomplexobj(values):
        raise InputError(
            f"its array is {dimensions(values.shape) or 'one'} {values.dtype}, "
            "and not a real 3-D cube."
        )
    wavelengths = np.array(options.wavelengths) if options.wavelengths else stored.wavelengths
    if options.axes:
        values = values.transpose([axis_names(options.axes, AXES).index(name) for name in AXES])
    else:
        values = np.moveaxis(values, _band_axis(stored, options, wavelengths), -1)
    check_side(values.shape)
    check_values((*values.shape[:2], BANDS))
    values, good, is_scaled = _calibrated(values, stored)
    if wavelengths is None:
        if values.shape[-1] != BANDS:
            raise InputError(
                f"its {values.shape[-1]} bands have no wavelengths. "
                "Give them with the wavelengths option."
            )
        wavelengths = WAVELENGTHS
        notes.append("The file gives no wavelengths. Its 31 bands were taken as 400 to 700 nm.")
    cube = resample(values, wavelengths, good, notes)
    missing = np.isnan(cube).any(-1)
    if missing.all():
        raise InputError("every pixel lacks data in some band.")
    if missing.any():
        cube[missing] = np.nan
        notes.append(f"{missing.sum():,} pixels hold no data, and are left out of the scores.")
    cube /= _white(stored, options, cube, cube.dtype if is_scaled else stored.values.dtype, notes)
    if stored.rgb is not None and stored.rgb.shape == (*cube.shape[:2], 3):
        return Scene(unit_rgb(np.where(np.isnan(stored.rgb), 0, stored.rgb)), cube, tuple(notes))
    return Scene(
        np.nan_to_num(render(cube)), cube, (*notes, "The photo is rendered from the cube.")
    )


def _calibrated(
    raw: NDArray[Any], stored: StoredCube
) -> tuple[NDArray[np.float32], NDArray[np.bool_], bool]:
    """(H, W, bands) with NaN for no data; the bands fit for use; and whether gains were applied."""
    for each in (stored.gains, stored.offsets, stored.good):
        if each is not None and len(each) not in (1, raw.shape[-1]):
            raise InputError(f"it has {raw.shape[-1]} bands, but its header lists {len(each)}.")
    marked = raw == stored.no_data if stored.no_data is not None else np.zeros(raw.shape, bool)
    if stored.no_data == 0:  # One band of a dark pixel can be zero in earnest.
        marked &= marked.all(-1, keepdims=True)
    marked |= ~np.isfinite(raw)
    good = ~marked.all((0, 1)) & (True if stored.good is None else stored.good != 0)
    if not good.any():
        raise InputError("all its values are NaN or infinite, or are marked as bad.")
    with np.errstate(over="ignore"):  # The mark may be the lowest double.
        values = raw.astype(np.float32, order="C")
    values[marked] = np.nan
    if (lowest := np.nanmin(values)) == np.nanmax(values):
        raise InputError(f"it is blank: every value is {lowest:g}.")
    gains = 1 if stored.gains is None else stored.gains
    values *= gains
    values += 0 if stored.offsets is None else stored.offsets
    return values, good, bool(np.any(gains != 1))


def _band_axis(stored: StoredCube, options: CubeOptions, wavelengths: NDArray[Any] | None) -> int:
    if (
        axis := options.band_axis if options.band_axis is not None else stored.band_axis
    ) is not None:
        if not -3 <= axis <= 2:
            raise InputError(f"the band axis is 0, 1 or 2, not {axis}.")
        return axis
    shape = stored.values.shape
    count = len(wavelengths) if wavelengths is not None and len(wavelengths) > 2 else BANDS
    axes = [axis for axis in (0, 2) if shape[axis] == count]
    axes = axes or [axis for axis in (0, 2) if 2 * shape[axis] < sorted(shape)[1]]
    if len(axes) != 1:
        raise InputError(
            f"which axis of {dimensions(shape)} holds the bands is unclear. "
            "Set the band axis option."
        )
    return axes[0]


def _white(
    stored: StoredCube,
    options: CubeOptions,
    cube: NDArray[np.float32],
    kind: np.dtype[Any],
    notes: list[str],
) -> float:
    if (white := options.white if options.white is not None else stored.white) is not None:
        if not 0 < white < np.inf:
            raise InputError(f"the value of white must be above zero, not {white:g}.")
        return white
    peak, spectra = float(np.nanmax(cube)), np.flatnonzero(~np.isnan(cube[..., 0]))[::16]
    if kind.kind == "f" and np.percentile(cube.reshape(-1, BANDS)[spectra], 99) <= 2:
        return 1.0
    if (
        kind.kind == "u"
        and kind.itemsize <= 2
        and (stored.rgb is not None or peak > np.iinfo(kind).max / 4)
    ):
        notes.append(
            f"{np.iinfo(kind).max} was taken as a reflectance of 1. "
            "If it is not, set the white option."
        )
        return np.iinfo(kind).max
    raise InputError(
        f"its values reach {peak:g}, and it does not say which means a reflectance of 1. "
        "Set the white option."
    )
