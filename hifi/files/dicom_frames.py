"""The slices inside a DICOM file, whether it is classic, enhanced or a mosaic."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError

_PARTS = ("MAGNITUDE", "PHASE", "REAL", "IMAGINARY")  # In the order of GE's private codes.
# What tells one slice's images apart, weightiest first: the group, then the attribute.
_TIMES = (
    ("MREcho", "EffectiveEchoTime"),
    ("", "EchoTime"),
    ("", "EchoNumbers"),
    ("", "TemporalPositionIdentifier"),
    ("FrameContent", "TemporalPositionIndex"),
    ("", "AcquisitionNumber"),
    ("", "AcquisitionDate"),
    ("", "AcquisitionTime"),
    ("", "TriggerTime"),
    ("CardiacSynchronization", "NominalCardiacTriggerDelayTime"),
    ("", "InstanceNumber"),
)


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: NDArray[np.float32]  # (H, W), rescaled.
    part: str  # M, P, R or I: magnitude, phase, real or imaginary.
    series: str | None
    axes: NDArray[np.float64]  # (2, 3): the directions across and down, in DICOM's LPS.
    corner: NDArray[np.float64] | None  # (3,), in mm.
    spacing: tuple[float, float] | None  # Of rows and of columns.
    thickness: float
    when: tuple[float, ...]  # Sorts by echo and time. Ends in the instance and frame numbers.
    seconds: float  # Between repetitions.
    intercept: float


def layout(header: Any) -> tuple[int, int, int]:
    """A file's (slices, H, W)."""
    count = _mosaic_count(header)
    across = math.ceil(math.sqrt(count))
    # Siemens' mosaics are square, and UIH's have only the rows that they need.
    down = math.ceil(count / across) if _uih(header, 0x50) else across
    frames = int(header.get("NumberOfFrames") or 1)
    return frames * count, header.Rows // down, header.Columns // across


def frames_of(header: Any, stored: NDArray[Any]) -> Iterator[Frame]:
    (_, height, width), count = layout(header), _mosaic_count(header)
    for index, image in enumerate(stored.reshape(-1, header.Rows, header.Columns)):
        tiles = image.reshape(-1, height, header.Columns // width, width).swapaxes(1, 2)
        for tile, pixels in enumerate(tiles.reshape(-1, height, width)[:count]):
            yield _frame(header, index, tile, pixels)


def _frame(header: Any, index: int, tile: int, pixels: NDArray[Any]) -> Frame:
    own = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
    groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]
    uih_tile = (_uih(header, 0x51) or [])[tile : tile + 1]

    def get(group: str, name: str, default: Any = None) -> Any:
        places = [item for each in groups for item in each.get(f"{group}Sequence", [])]
        values = (place.get(name) for place in (*uih_tile, *places, header))
        return next((value for value in values if value is not None and value != ""), default)

    axes = np.array(get("PlaneOrientation", "ImageOrientationPatient", (1, 0, 0, 0, 1, 0)), float)
    axes = axes.reshape(2, 3)
    corner, spacing = (
        get("PlanePosition", "ImagePositionPatient"),
        get("PixelMeasures", "PixelSpacing"),
    )
    corner = None if corner is None else np.array(corner, float)
    spacing = None if spacing is None else (float(spacing[0]), float(spacing[1]))
    thickness = float(get("PixelMeasures", "SliceThickness", 1)) or 1.0
    if corner is not None and _mosaic_count(header) > 1 and not uih_tile:
        # The stated corner is the whole mosaic's, as if that were centred on its first slice.
        margins = np.subtract((header.Rows, header.Columns), pixels.shape) / 2 * (spacing or 1)
        normal = np.array(_siemens(header, "SliceNormalVector") or np.cross(*axes), float)
        gap = abs(float(header.get("SpacingBetweenSlices") or thickness))
        corner = corner + margins[::-1] @ axes + tile * gap * normal
    slope = float(get("PixelValueTransformation", "RescaleSlope", 1))
    intercept = float(get("PixelValueTransformation", "RescaleIntercept", 0))
    return Frame(
        pixels.astype(np.float32) * slope + intercept,
        _part(header, get("MRImageFrameType", "ComplexImageComponent")),
        header.get("SeriesInstanceUID"),
        axes,
        corner,
        spacing,
        thickness,
        (*(_number(get(*attribute, 0)) for attribute in _TIMES), index),
        _number(get("MRTimingAndRelatedParameters", "RepetitionTime", 0)) / 1000 or 1.0,
        intercept,
    )


def _number(value: Any) -> float:
    """Zero for what an anonymiser has spoilt. Old files put colons in times."""
    try:
        return float(str(value).replace(":", ""))
    except ValueError:
        return 0.0


def _part(header: Any, component: str | None) -> str:
    words = [component or "", *_image_type(header)[2:]]
    if isinstance(code := _private(header, 0x0043, "GEMS_PARM_01", 0x2F), int):
        words[:0] = _PARTS[code : code + 1]
    return next((w[0] for w in words if w in (*_PARTS, *"MPRI", "PHASE MAP")), "M")


def _image_type(header: Any) -> list[str]:
    words = header.get("ImageType") or []
    return [words] if isinstance(words, str) else list(words)


def _mosaic_count(header: Any) -> int:
    count = _uih(header, 0x50)
    if not count and "MOSAIC" in _image_type(header):
        count = _private(header, 0x0019, "SIEMENS MR HEADER", 0x0A)
        if not isinstance(count, int):
            (count,) = _siemens(header, "NumberOfImagesInMosaic") or [None]
        if not count:
            raise InputError(
                "it is a mosaic, but the private field that counts its slices is gone. "
                "Export it again with private fields kept."
            )
    return int(float(count or 1))


def _private(header: Any, group: int, creator: str, offset: int) -> Any:
    try:
        return header.get_private_item(group, offset, creator).value
    except KeyError:
        return None


def _uih(header: Any, offset: int) -> Any:
    """0x50 counts a grid's tiles, and 0x51 places each."""
    value = _private(header, 0x0065, "Image Private Header", offset)
    if isinstance(value, bytes):  # Without explicit types, pydicom leaves these undecoded.
        from pydicom.values import convert_SQ

        return convert_SQ(value, True, True) if offset == 0x51 else value.strip(b"\0 ")
    return value


def _siemens(header: Any, name: str) -> list[Any]:
    """A field of the CSA header."""
    if not (packed := _private(header, 0x0029, "SIEMENS CSA HEADER", 0x10)):
        return []
    return _unpacked(packed).get(name, {}).get("items", [])


@lru_cache(maxsize=1)
def _unpacked(csa: bytes) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):  # It warns of its other, unfinished modules.
        from nibabel.nicom import csareader

    return csareader.read(csa)["tags"]
