"""From a heap of DICOM frames to a volume: in order, in place, and with its phase."""

from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from hifi.files.dicom_frames import Frame
from hifi.files.size import check_size
from hifi.volume import COLUMN_ROW_SLICE, Geometry, Volume

_SAME_PLACE = 0.02  # mm
_SCANNER_SPACE = 1  # NIfTI's code.
_HALF_TURNS = (np.pi, 180, 1000 * np.pi, 4096)  # Radians, degrees, milliradians, and Siemens' unit.


def assemble(frames: list[Frame]) -> Volume:
    parts = {part: [f for f in frames if f.part == part] for part in "MRIP"}
    parts = {part: own for part, own in parts.items() if own}
    # Siemens gives the phase a series of its own.
    if (series := max(len({f.series for f in own}) for own in parts.values())) > 1:
        raise InputError(f"it mixes {series} DICOM series. Give one at a time.")
    if not np.allclose([f.axes for f in frames], frames[0].axes, atol=0.01):
        raise InputError("its slices lie in different planes, as a localiser's do. Give one plane.")
    from_the_start = min(f.when[-2] for f in frames) <= 1
    main = "M" if "M" in parts else next(iter(parts))
    used = next((each for each in ("MRI", "MP", "RI") if set(each) <= set(parts)), main)
    volumes = {part: _stack(parts[part], from_the_start) for part in used}
    volume, data = volumes[main], {part: each.data for part, each in volumes.items()}
    places = [each.geometry.affine for each in volumes.values() if each.geometry]
    if len({x.shape for x in data.values()}) > 1 or not np.allclose(places, places[:1], atol=0.1):
        raise InputError("its magnitude and phase, or its complex parts, cover different slices.")

    notes = list(volume.notes)
    if len(used) > 1:
        if used == "MP":
            values = np.exp(1j * _radians(data["P"], parts["P"][0].intercept))
        else:
            values = data["R"] + 1j * data["I"]
        values = data["M"] * np.exp(1j * np.angle(values)) if "M" in data else values
        volume = replace(volume, data=values.astype(np.complex64))
        notes.append("The series' parts were joined into complex images.")
    elif len(parts) > 1:
        notes.append("Images of a lone real, imaginary or phase part were left out.")
    elif main != "M":
        notes.append("The series holds no magnitude, only a real, imaginary or phase part.")
    return replace(volume, notes=tuple(notes))


def _radians(phase: NDArray[Any], intercept: float) -> NDArray[Any]:
    """DICOM has no unit for phase, so go by its range, which is one turn."""
    if intercept < 0:
        return phase * np.pi / -intercept
    reach = np.abs(phase).max()
    if phase.min() < 0:
        return phase * np.pi / next((h for h in _HALF_TURNS if reach <= 1.01 * h), reach)
    if reach <= 2.02 * np.pi:
        return phase
    return phase * 2 * np.pi / max(4096, 2 ** np.ceil(np.log2(reach))) - np.pi


def _stack(frames: list[Frame], from_the_start: bool) -> Volume:
    """Order the frames along the slice normal, one time point after another, and place them."""
    notes: list[str] = []
    first, levels = frames[0], _levels(frames, notes)
    times = min(map(len, levels))
    if surplus := [f.when for level in levels for f in level[times:]]:
        if not from_the_start or min(surplus) <= max(level[times - 1].when for level in levels):
            raise InputError(
                "some slices are missing or repeated, so its time points cannot be told apart. "
                "Export the series again."
            )
        notes.append(
            "The series was stopped, or slices were repeated. "
            f"What follows its last whole volume was left out: {len(surplus)} of its images."
        )
    corners = np.array([np.zeros(3) if f.corner is None else f.corner for f, *_ in levels])
    if (places := _places(np.linalg.norm(np.diff(corners, axis=0), axis=1))) is None:
        notes.append("The slices are unevenly spaced, so exports do not say where they lie.")
    rows = np.arange(len(levels)) if places is None else places
    if missing := rows[-1] + 1 - len(levels):
        notes.append(f"Blank slices stand in for the {missing} missing from the series.")
    check_size(times * (rows[-1] + 1), 1, *first.pixels.shape)
    data = np.zeros((times, rows[-1] + 1, *first.pixels.shape), np.float32)
    for row, level in zip(rows, levels, strict=True):
        data[:, row] = [f.pixels for f in level[:times]]
    data = data.reshape(-1, 1, *first.pixels.shape)
    volume = Volume(data, notes=tuple(notes), spacing=first.spacing)
    if places is None:
        return volume

    (across, down), (row_gap, column_gap) = first.axes, first.spacing or (1, 1)
    step = np.cross(across, down) * first.thickness
    step = (corners[-1] - corners[0]) / rows[-1] if rows[-1] else step
    affine = np.eye(4)
    affine[:3] = np.column_stack([across * column_gap, down * row_gap, step, corners[0]])
    affine[:2] *= -1  # DICOM counts towards the left and the back; NIfTI, the right and the front.
    times = 1 if first.corner is None else times  # Frames with no place are taken for slices.
    codes = (_SCANNER_SPACE, _SCANNER_SPACE)
    return replace(volume, geometry=Geometry(affine, COLUMN_ROW_SLICE, times, first.seconds, codes))


def _levels(frames: list[Frame], notes: list[str]) -> list[list[Frame]]:
    """The frames at each depth along the normal, earliest first, less copies."""
    normal = np.cross(*frames[0].axes)
    depths = np.array([0 if f.corner is None else f.corner @ normal for f in frames])
    order = depths.argsort(kind="stable")
    breaks = np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE) + 1
    levels = [
        sorted((frames[i] for i in level), key=lambda f: f.when)
        for level in np.split(order, breaks)
    ]
    levels = [_distinct(level, renumbered=False) for level in levels]
    if len({len(level) for level in levels}) > 1:
        levels = [_distinct(level, renumbered=True) for level in levels]
    if copies := len(frames) - sum(map(len, levels)):
        notes.append(f"Copies were left out: {copies} of the series' images.")
    return levels


def _distinct(level: list[Frame], renumbered: bool) -> list[Frame]:
    found: dict[Any, Frame] = {}
    for frame in level:
        when = frame.when[:-2] if renumbered else frame.when
        found.setdefault((when, sha256(frame.pixels.tobytes()).digest()), frame)
    return list(found.values())


def _places(gaps: NDArray[np.float64]) -> NDArray[np.int_] | None:
    """Each slice's index on an even grid that is mostly filled, if there is such a grid."""
    steps = gaps / gaps.min(initial=np.inf)
    places = np.cumsum([0, *np.rint(steps)]).astype(int)
    is_even = np.allclose(steps, np.rint(steps), rtol=0.03) and places[-1] <= 2 * len(gaps) + 1
    return places if is_even else None
