"""A scanner's readouts, laid out as k-space. Rows run along the readout."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.fft import fft, fftshift, ifft, ifftshift

from freqcore import InputError
from freqcore.files.limits import check_values
from hifi.files.conventions import unless_padding
from hifi.files.size import check_size
from hifi.volume import Geometry, Volume

MAX_READOUTS = 2_000_000
MULTIBAND = "it is multiband, and slices that were excited together cannot be separated here."


@dataclass(frozen=True, slots=True)
class Readout:
    load: Callable[[], NDArray[np.complex64]]  # (coils, samples), in the order of recording.
    coils: int
    samples: int
    dwell: float  # Time for one sample, or 0 if it is unknown.
    start: tuple[int, int, int]  # Its first partition, sample and line, from zero frequency.
    backwards: bool
    frame: tuple[int, ...]  # Its echo, repetition and so on.
    slice: int
    position: tuple[float, ...]  # Of its slice, in mm.


@dataclass(frozen=True)
class Grid:
    """Each is along the partitions, the readout and the lines."""

    shape: tuple[int, int, int]
    encoded_mm: tuple[float, float, float]  # The field of view, with its oversampling.
    shown_mm: tuple[float, float, float]


def not_cartesian(trajectory: str) -> InputError:
    return InputError(f"its trajectory is {trajectory}, and only Cartesian data is read.")


def check_readouts(count: int) -> None:
    if count > MAX_READOUTS:
        raise InputError(f"it has more than the limit of {MAX_READOUTS:,} readouts.")


def assemble(
    grid: Grid, imaging: Sequence[Readout], reference: Sequence[Readout], noise: Sequence[Readout]
) -> Volume:
    """`reference` holds only the calibration lines that were acquired apart from the image."""
    if not imaging:
        raise InputError("it holds no imaging readouts.")
    coils, slices = imaging[0].coils, _in_anatomical_order(imaging)
    frames = sorted({r.frame for r in imaging})
    if any(r.coils != coils for r in imaging):
        raise InputError("its readouts differ in their number of coils.")
    if len({(r.frame, r.slice, r.backwards) for r in imaging}) > len(frames) * len(slices):
        raise not_cartesian("EPI")
    depth, samples, width = shape = _enlarged(grid.shape, imaging)
    _, height, shown = (
        round(side * min(1, seen / whole)) if seen and whole else side
        for side, seen, whole in zip(shape, grid.shown_mm, grid.encoded_mm, strict=True)
    )
    for columns in (width, shown):
        check_size(len(frames) * len(slices) * depth, coils, height, columns)
    check_values((coils, *shape))

    groups = defaultdict(list)
    for readout in imaging:
        groups[readout.frame, readout.slice].append(readout)
    blocks = [_block(groups[key], coils, shape, height) for key in product(frames, slices)]
    data, counts = (np.stack(each) for each in zip(*blocks, strict=True))
    del blocks
    # A 3-D acquisition is cut across a direction in which it is whole: its slab, or its readout.
    sampled = counts > 0  # (blocks, partitions, H, W)
    cut = 0 if (sampled == sampled[:, :1]).all() else 1
    data, sampled = _cut(data, cut), np.moveaxis(sampled, 1 + cut, 1)
    sampled = np.broadcast_to(sampled.any(1, keepdims=True), sampled.shape)
    check_size(*data.shape)

    calibration = _calibration(reference, slices, coils, shape, height)
    if calibration is not None:
        calibration = np.tile(_cut(calibration, cut), (len(frames), 1, 1, 1))
    noise_scan = _noise_scan(noise, imaging[0], height / samples, counts)

    steps = [mm / side for mm, side in zip(grid.encoded_mm, shape, strict=True)]
    if depth == 1 and len(slices) > 1:
        ends = [next(r.position for r in imaging if r.slice == s) for s in slices[:2]]
        steps[0] = math.dist(*ends) or steps[0]
    gap, *spacing = steps[cut], steps[1 - cut], steps[2]
    notes = ["The readout's oversampling was removed."] * (height < samples)
    notes += ["Repeated lines were averaged."] * bool(counts.max() > 1)
    notes += [f"{len(frames)} echoes or time points follow one another."] * (len(frames) > 1)
    return Volume(
        data,
        True,
        unless_padding(sampled.reshape(-1, *data.shape[2:]).copy()),
        crop=(data.shape[2], shown) if shown < width else None,
        geometry=Geometry.unplaced((gap or 1, *spacing), len(frames)) if all(spacing) else None,
        notes=tuple(notes),
        spacing=(spacing[0], spacing[1]) if all(spacing) else None,
        calibration=calibration,
        noise_scan=noise_scan,
    )


def _calibration(
    reference: Sequence[Readout], slices: list[int], coils: int, shape: tuple[int, ...], height: int
) -> NDArray[np.complex64] | None:
    """A block for each slice, from the first echo or time point that has reference lines."""
    if not (fitting := _centred([r for r in reference if r.coils == coils], shape)):
        return None
    first = min(r.frame for r in fitting)
    own = ([r for r in fitting if (r.frame, r.slice) == (first, number)] for number in slices)
    return np.stack([_block(each, coils, shape, height)[0] for each in own])


def _noise_scan(
    noise: Sequence[Readout], like: Readout, kept_share: float, counts: NDArray[Any]
) -> NDArray[np.complex64] | None:
    """Scaled to the data, whose variance falls with its dwell time and with averaging.

    It is narrowed as the data is, which drops the band's edges, where the receiver damps it.
    """
    averaging = np.mean(1 / counts[counts > 0])
    lines = [
        _narrowed(r.load(), round(r.samples * kept_share), axis=1)
        * math.sqrt(averaging * (r.dwell / like.dwell if r.dwell and like.dwell else 1))
        for r in noise
        if r.coils == like.coils
    ]
    return np.concatenate(lines, axis=1) if lines else None


def _in_anatomical_order(readouts: Sequence[Readout]) -> list[int]:
    """Scanners number slices in the order of their excitation, which is often interleaved."""
    places = {r.slice: r.position for r in readouts}
    axis = np.ptp(list(places.values()), axis=0).argmax()
    return sorted(places, key=lambda number: (places[number][axis], number))


def _enlarged(shape: tuple[int, ...], readouts: Sequence[Readout]) -> tuple[int, ...]:
    """Headers may leave partial Fourier's missing side out of the matrix."""
    starts = np.array([r.start for r in readouts])
    low, high = starts.min(0), (starts + [(0, r.samples - 1, 0) for r in readouts]).max(0)
    needed = np.maximum(2 * np.maximum(-low, high), high - low + 1)
    return tuple(np.maximum(shape, needed).tolist())


def _centred(reference: list[Readout], shape: tuple[int, ...]) -> list[Readout]:
    """Reference lines may be numbered on a small grid of their own. Keep those that fit ours."""
    if not reference:
        return []
    starts = np.array([r.start for r in reference])
    low, high = starts.min(0), starts.max(0)
    offset = np.where((low > 0) | (high < 0), (low + high + 1) // 2, 0) * (1, 0, 1)
    return [
        replace(r, start=tuple(start.tolist()))
        for r, start in zip(reference, starts - offset, strict=True)
        if (2 * abs(start) <= shape).all() and r.samples <= shape[1]
    ]


def _block(
    readouts: Sequence[Readout], coils: int, shape: tuple[int, ...], height: int
) -> tuple[NDArray[np.complex64], NDArray[np.uint16]]:
    """The mean of the readouts, (coils, partitions, H, W), and their number at each sample."""
    total, counts = np.zeros((coils, *shape), np.complex64), np.zeros(shape, np.uint16)
    for readout in readouts:
        # The frequency just past one edge is the one at the other edge.
        partition, first, line = np.add(readout.start, np.floor_divide(shape, 2)) % shape
        rows = (first + np.arange(readout.samples)) % shape[1]
        total[:, partition, rows, line] += readout.load()[:, :: -1 if readout.backwards else 1]
        counts[partition, rows, line] += 1
    total /= np.maximum(counts, 1)
    rows = np.rint((np.arange(height) - height // 2) * shape[1] / height).astype(int)
    counts = counts[:, (rows + shape[1] // 2).clip(0, shape[1] - 1)]
    return _narrowed(total, height, axis=2) * (counts > 0), counts


def _narrowed(kspace: NDArray[Any], size: int, axis: int) -> NDArray[np.complex64]:
    """Keep the middle of the field of view. Each sample's noise stays as it was."""
    if size == kspace.shape[axis]:
        return kspace
    middle = np.arange(size) + kspace.shape[axis] // 2 - size // 2
    return _along(fft, _along(ifft, kspace, axis).take(middle, axis), axis)


def _cut(blocks: NDArray[Any], direction: int) -> NDArray[np.complex64]:
    """(blocks, coils, partitions, H, W) to slices, across the partitions (0) or the readout (1)."""
    if blocks.shape[2 + direction] > 1:
        blocks = _along(ifft, blocks, 2 + direction)
    blocks = np.moveaxis(blocks, 2 + direction, 1)
    return np.ascontiguousarray(blocks).reshape(-1, *blocks.shape[2:])


def _along(transform: Any, x: NDArray[Any], axis: int) -> NDArray[np.complex64]:
    """A centred orthonormal FFT, or its inverse, along one axis."""
    return fftshift(transform(ifftshift(x, axis), axis=axis, norm="ortho"), axis)
