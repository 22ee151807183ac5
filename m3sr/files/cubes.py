"""One entry point for photos and true cubes. Cubes come out as reflectance on the 31 bands."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import ARRAY_SUFFIXES
from freqcore.files.folders import members
from freqcore.files.limits import check_values, dimensions, reading
from freqcore.files.pictures import PICTURE_SUFFIXES, TIFF_SUFFIXES, read_picture
from m3sr.files import containers
from m3sr.files.containers import ENVI_DATA_SUFFIXES, StoredCube
from m3sr.files.photos import as_srgb, check_side
from m3sr.inputs import unit_rgb
from m3sr.physics.camera import render
from m3sr.physics.colorimetry import BANDS, WAVELENGTHS
from m3sr.scene import Scene

SUFFIXES = (*PICTURE_SUFFIXES, *ARRAY_SUFFIXES, ".hdr", ".zip")

_LONGEST_GAP = 40  # nm at either end of the range that the nearest band may stand in for.


@dataclass(frozen=True)
class CubeOptions:
    """What a cube's file may leave unsaid."""

    wavelengths: tuple[float, ...] | None = None  # In nm: one for each band, or the first and last.
    white: float | None = None  # The value that means a reflectance of 1.
    band_axis: int | None = None
    variable: str | None = None  # Which array, in a file of several.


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
            return _read_file(known[0], options)


def cave_bands(files: list[Path]) -> list[Path]:
    """The files NAME_ms_01.png to NAME_ms_31.png, if these are one CAVE scene's files."""
    bands = [path for path in files if re.search(r"_ms_\d\d\.png$", path.name)]
    return bands if len({path.parent for path in bands}) == 1 else []


def _read_file(path: Path, options: CubeOptions) -> Scene:
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        stored = containers.read_arrays(path, options.variable)
        if stored.values.shape[2:] == (3,) and stored.wavelengths is None:
            check_side(stored.values.shape)
            return Scene(unit_rgb(stored.values))
        return _interpret(stored, options)
    if suffix == ".hdr" or (suffix and suffix in ENVI_DATA_SUFFIXES):
        return _interpret(containers.read_envi(path), options)
    picture = read_picture(path)
    if suffix in TIFF_SUFFIXES and len(picture.pages) > 1 and picture.pages.shape[-1] == 1:
        return _interpret(containers.read_tiff_pages(path, picture.pages), options)
    return Scene(as_srgb(picture))


def _interpret(stored: StoredCube, options: CubeOptions) -> Scene:
    values, notes = stored.values, []
    if values.ndim != 3 or np.iscomplexobj(values):
        raise InputError(
            f"its array is {dimensions(values.shape) or 'one'} {values.dtype}, "
            "and not a real 3-D cube."
        )
    if bad := np.count_nonzero(~np.isfinite(values)):
        raise InputError(f"{bad:,} of its values are NaN or infinite.")
    if values.min() == values.max():
        raise InputError(f"it is blank: every value is {values.flat[0]:g}.")
    wavelengths = np.array(options.wavelengths) if options.wavelengths else stored.wavelengths
    values = np.moveaxis(values, _band_axis(stored, options, wavelengths), -1)
    check_side(values.shape)
    check_values((*values.shape[:2], BANDS))
    if wavelengths is None:
        if values.shape[-1] != BANDS:
            raise InputError(
                f"its {values.shape[-1]} bands have no wavelengths. "
                "Give them with the wavelengths option."
            )
        wavelengths = WAVELENGTHS
        notes.append("The file gives no wavelengths. Its 31 bands were taken as 400 to 700 nm.")
    cube = _resample(values, wavelengths, notes)
    cube /= _white(stored, options, cube, notes)
    if stored.rgb is not None and stored.rgb.shape == (*cube.shape[:2], 3):
        return Scene(unit_rgb(stored.rgb), cube, tuple(notes))
    return Scene(render(cube), cube, (*notes, "The photo is rendered from the cube."))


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


def _resample(
    values: NDArray[Any], wavelengths: NDArray[Any], notes: list[str]
) -> NDArray[np.float32]:
    """Interpolate coarse bands, and average fine ones over each 10 nm."""
    count = values.shape[-1]
    wavelengths = (
        np.linspace(wavelengths[0], wavelengths[1], count)
        if len(wavelengths) == 2
        else wavelengths.astype(float)
    )
    if len(wavelengths) != count:
        raise InputError(f"it has {count} bands but {len(wavelengths)} wavelengths.")
    wavelengths = wavelengths * 1000 if wavelengths.max() < 30 else wavelengths  # Micrometres.
    if count == BANDS and np.allclose(wavelengths, WAVELENGTHS):
        return values.astype(np.float32, order="C")
    order, first, last = wavelengths.argsort(), wavelengths.min(), wavelengths.max()
    if not (first <= 400 + _LONGEST_GAP and last >= 700 - _LONGEST_GAP):
        raise InputError(
            f"its bands run from {first:g} to {last:g} nm, which does not cover 400 to 700 nm."
        )
    spread = np.arange(-4.5, 5) if np.median(np.diff(wavelengths[order])) < 8 else np.zeros(1)
    position = np.interp(WAVELENGTHS[:, None] + spread, wavelengths[order], np.arange(count))
    weights = (
        (1 - np.abs(position - order.argsort()[:, None, None])).clip(0).mean(-1)
    )  # (count, 31)
    held = " Beyond that range the nearest band is repeated." if first > 400 or last < 700 else ""
    notes.append(f"{count} bands from {first:g} to {last:g} nm were resampled to 31.{held}")
    return np.stack([row.astype(np.float32) @ weights.astype(np.float32) for row in values])


def _white(
    stored: StoredCube, options: CubeOptions, cube: NDArray[np.float32], notes: list[str]
) -> float:
    if (white := options.white if options.white is not None else stored.white) is not None:
        if not 0 < white < np.inf:
            raise InputError(f"the value of white must be above zero, not {white:g}.")
        return white
    peak, kind = float(cube.max()), stored.values.dtype
    if kind.kind == "f" and np.percentile(cube[::4, ::4], 99) <= 2:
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
