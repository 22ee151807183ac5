"""DICOM: single files, multi-frame files and series. Only pixels and geometry are read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from freqcore import InputError
from hifi.files.dicom_frames import frames_of, layout
from hifi.files.dicom_series import assemble
from hifi.files.size import check_size
from hifi.volume import Volume

# With no preamble, a file opens on an early element of group 2 or 8: its type, or a short length.
_FIRST_ELEMENT = re.compile(rb"[\x02\x08]\0[\0-\x18]\0([A-Z]{2}|[\0-\x80]\0\0\0)")


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    named = path.suffix.lower() in (".dcm", ".dicom", ".ima")
    return named or start[128:] == b"DICM" or bool(_FIRST_ELEMENT.match(start))


def series_of(path: Path) -> str | None:
    """What tells one series from another, or None for an object that is no image.

    An unreadable file is a series of its own, so that it gets reported.
    """
    from pydicom.config import disable_value_validation

    try:
        with disable_value_validation():
            header = _open(path)
            is_image = _has_pixels(header) or "Image Storage" in header.SOPClassUID.name
            return str(header.SeriesInstanceUID) if is_image else None
    except Exception:
        return str(path)


def read_dicom(paths: Sequence[Path]) -> Volume:
    from pydicom.config import disable_value_validation

    with disable_value_validation():  # Its warnings quote the values that it objects to.
        return _read_images(paths)


def _read_images(paths: Sequence[Path]) -> Volume:
    from pydicom.pixels import pixel_array

    headers = {path: header for path in paths if _has_pixels(header := _open(path))}
    if not headers:
        raise InputError("it holds no DICOM image, or is cut short.")
    counts, heights, widths = zip(*map(layout, headers.values()), strict=True)
    if (sizes := len(set(zip(heights, widths, strict=True)))) > 1:
        raise InputError(f"it mixes {sizes} DICOM series or image sizes. Give one at a time.")
    kind = next(iter(headers.values())).get("PhotometricInterpretation", "MONOCHROME2")
    if not kind.startswith("MONOCHROME"):
        raise InputError("it is a colour DICOM, which holds a screenshot and not MR intensities.")
    check_size(sum(counts), 1, heights[0], widths[0])

    # Each file is opened afresh, or the headers would keep every file's bytes.
    volume = assemble(
        [f for path, header in headers.items() for f in frames_of(header, pixel_array(_open(path)))]
    )
    data, notes = volume.data, list(volume.notes)
    if kind == "MONOCHROME1" and data.dtype.kind == "f":
        data = data.max() + data.min() - data
        notes.append("MONOCHROME1 pixels were inverted, so that more signal is brighter.")
    if bare := len(paths) - len(headers):
        notes.append(f"Objects without pixels were left out: {bare} of the DICOM files.")
    return replace(volume, data=data, notes=tuple(notes))


def _open(path: Path) -> Any:
    """A data set whose pixels stay on disk until they are used."""
    from pydicom import dcmread
    from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian

    header = dcmread(str(path), defer_size=512, force=True)
    if "TransferSyntaxUID" not in header.file_meta:
        implicit, _ = header.original_encoding
        syntax = ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    return header


def _has_pixels(header: Any) -> bool:
    return any(f"{kind}PixelData" in header for kind in ("", "Float", "DoubleFloat"))
