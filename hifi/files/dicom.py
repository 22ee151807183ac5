"""DICOM: single files, multi-frame files and series. Only pixels and geometry are read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from freqcore import InputError
from hifi.files.size import check_size
from hifi.volume import Geometry, Volume

_ROWS_DOWN_COLUMNS_ACROSS = np.array([[2.0, 1], [1, 1], [0, 1]])  # To (column, row, slice).


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".dicom")


def series_of(path: Path) -> str:
    """What tells one series from another. An unreadable file is a series of its own."""
    from pydicom import config, dcmread

    try:
        with config.disable_value_validation():
            return str(dcmread(path, stop_before_pixels=True).SeriesInstanceUID)
    except Exception:
        return str(path)


def read_dicom(paths: Sequence[Path]) -> Volume:
    from pydicom.config import disable_value_validation

    with disable_value_validation():  # Its warnings quote the values that it objects to.
        return _read_frames(paths)


def _read_frames(paths: Sequence[Path]) -> Volume:
    from pydicom import dcmread
    from pydicom.pixels import pixel_array

    headers = {path: dcmread(path, stop_before_pixels=True, force=True) for path in paths}
    headers = {path: header for path, header in headers.items() if "Rows" in header}
    if not headers:
        raise InputError("it holds no DICOM image, or is cut short.")
    series = {(h.get("SeriesInstanceUID"), h.Rows, h.Columns) for h in headers.values()}
    if len(series) > 1:
        raise InputError(f"it mixes {len(series)} DICOM series or image sizes. Give one at a time.")
    first = next(iter(headers.values()))
    if not first.get("PhotometricInterpretation", "MONOCHROME2").startswith("MONOCHROME"):
        raise InputError("it is a colour DICOM, which holds a screenshot and not MR intensities.")
    counts = [int(h.get("NumberOfFrames") or 1) for h in headers.values()]
    check_size(sum(counts), 1, first.Rows, first.Columns)
    frames = [_Frame(h, i) for h, n in zip(headers.values(), counts, strict=True) for i in range(n)]

    shape = (-1, first.Rows, first.Columns)
    stored = [pixel_array(dcmread(path, force=True)).reshape(shape) for path in headers]
    data = np.concatenate(stored, dtype=np.float32)
    for image, frame in zip(data, frames, strict=True):
        image *= float(frame.get("PixelValueTransformation", "RescaleSlope", 1))
        image += float(frame.get("PixelValueTransformation", "RescaleIntercept", 0))
    notes = []
    if first.get("PhotometricInterpretation") == "MONOCHROME1":
        data = data.max() + data.min() - data
        notes.append("MONOCHROME1 pixels were inverted, so that more signal is brighter.")
    order, geometry = _arrange(frames)
    return Volume(data[order, None], geometry=geometry, notes=tuple(notes))


class _Frame:
    """Finds an attribute wherever a classic or an enhanced file keeps it."""

    def __init__(self, header: Any, index: int) -> None:
        self.header = header
        own = header.get("PerFrameFunctionalGroupsSequence", [])[index : index + 1]
        self.groups = [*own, *header.get("SharedFunctionalGroupsSequence", [])]

    def get(self, group: str, name: str, default: Any) -> Any:
        places = [item for groups in self.groups for item in groups.get(f"{group}Sequence", [])]
        values = (place.get(name) for place in (*places, self.header))
        return next((value for value in values if value is not None), default)


def _arrange(frames: list[_Frame]) -> tuple[list[int], Geometry]:
    """Order the frames along the slice normal, one time point after another, and place them."""
    axes = np.array(
        [f.get("PlaneOrientation", "ImageOrientationPatient", (1, 0, 0, 0, 1, 0)) for f in frames],
        float,
    )
    if not np.allclose(axes, axes[0], atol=0.01):
        raise InputError("its slices lie in different planes, as a localiser's do. Give one plane.")
    across, down = axes[0].reshape(2, 3)
    normal = np.cross(across, down)
    corners = np.array(
        [f.get("PlanePosition", "ImagePositionPatient", (0, 0, 0)) for f in frames], float
    )
    depth = (corners @ normal).round(2)
    order = np.lexsort(([int(f.header.get("InstanceNumber") or 0) for f in frames], depth))
    levels, repeats = np.unique(depth, return_counts=True)
    times = int(repeats[0]) if len(levels) > 1 and (repeats == repeats[0]).all() else 1
    order = order.reshape(-1, times).T.ravel()

    if len(levels) > 1:
        step = (corners[order[-1]] - corners[order[0]]) / (len(frames) / times - 1)
    else:
        step = normal * (float(frames[0].get("PixelMeasures", "SliceThickness", 1)) or 1)
    row_gap, column_gap = map(float, frames[0].get("PixelMeasures", "PixelSpacing", (1, 1)))
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * column_gap, down * row_gap, step, corners[order[0]]])
    affine[:2] *= -1  # DICOM counts towards the left and the back; NIfTI, the right and the front.
    return order.tolist(), Geometry(affine, _ROWS_DOWN_COLUMNS_ACROSS, times)
