"""Several methods' results for one input, as the page and the commands both draw them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import hifi
import m3sr
from freqlab.bench.figure import Column, Comparison
from freqlab.lessons import Array
from freqlab.lessons.frequencies import rms
from hifi.acquisition import Acquisition, Sampling
from m3sr.scene import Scene


@dataclass(frozen=True)
class Entry:
    label: str
    values: Array | None  # A magnitude, (H, W), or a cube, (H, W, 31). If None, the note says why.
    note: str = ""
    seconds: float | None = None


def describe_sampling(acquired: Acquisition, sampling: Sampling) -> str:
    kind = f"{sampling.mask} mask" if isinstance(sampling.mask, str) else "custom mask"
    parts = [kind if acquired.reference is not None else "mask as acquired"]
    parts[0] += f" at {hifi.achieved_acceleration(acquired.mask):.2f}×"
    if acquired.reference is not None:
        parts += [f"{sampling.coils} simulated coils"] * (sampling.coils > 1)
        parts += [f"simulated phase of {sampling.phase:g} rad"] * bool(sampling.phase)
        parts += [f"added noise of {sampling.noise:g}"] * bool(sampling.noise)
    return ", ".join(parts)


def of_images(
    name: str,
    acquired: Acquisition,
    sampling: Sampling,
    entries: Sequence[Entry],
    aspect: float = 1,
) -> Comparison:
    reference, columns = acquired.reference, []
    for label, image in _results(entries):
        scores = acquired.score(image)
        caption = f"{scores.psnr:.2f} dB, SSIM {scores.ssim:.3f}" if scores else ""
        error = None if reference is None else np.abs(image - reference) / (reference.max() or 1)
        columns.append(Column(label, image, caption, error))
    if reference is not None:
        columns.insert(0, Column("Reference", reference, "Fully sampled"))
    first = columns[0].image
    rows, across = (
        np.arange(n) * m // n for n, m in zip(first.shape, acquired.mask.shape, strict=True)
    )
    mask = acquired.mask if acquired.mask.shape == first.shape else acquired.mask[rows][:, across]
    title = f"{name}: {describe_sampling(acquired, sampling)}"
    return Comparison(
        title, columns, Column("Mask", mask.astype(float)), float(first.max()) or 1,
        "|error| / peak", aspect, _notes(entries),
    )  # fmt: skip


def of_cubes(name: str, scene: Scene, entries: Sequence[Entry], wavelength: float) -> Comparison:
    band, truth, columns = np.abs(m3sr.WAVELENGTHS - wavelength).argmin(), scene.cube, []
    for label, cube in _results(entries):
        if truth is None:
            columns.append(Column(label, cube[..., band]))
            continue
        cube = cube.clip(0, 1)
        caption = f"{m3sr.psnr(cube, truth):.2f} dB, angle {m3sr.spectral_angle(cube, truth):.2f}°"
        columns.append(Column(label, cube[..., band], caption, rms(cube - truth)))
    if truth is not None:
        columns.insert(0, Column("Truth", truth[..., band]))
    peak = float(np.nanquantile(columns[0].image, 0.995)) or 1
    seen = "a camera's linear RGB" if scene.camera else "sRGB"
    title = f"{name}: reflectance at {m3sr.WAVELENGTHS[band]} nm, from {seen}; white is {peak:.2f}"
    photo = Column("Input photo", scene.srgb)
    return Comparison(title, columns, photo, peak, "RMSE over all bands", notes=_notes(entries))


def _results(entries: Sequence[Entry]) -> list[tuple[str, Array]]:
    if not (found := [(x.label, x.values) for x in entries if x.values is not None]):
        raise hifi.InputError(" ".join(["There is no result to draw.", *_notes(entries)]))
    return found


def _notes(entries: Sequence[Entry]) -> list[str]:
    return [
        x.note if x.note.startswith(x.label) else f"{x.label}: {x.note}" for x in entries if x.note
    ]
