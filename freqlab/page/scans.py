"""The current MR scan and its reconstructions, as every tab gets them."""

import re
import time
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.ndimage import distance_transform_edt
from skimage.draw import line

from freqcore import InputError
from freqlab.page import served
from freqlab.page.cache import remembered
from freqlab.page.examples import SCANS, source_path
from freqlab.page.sheet import Scale, Settings
from freqlab.page.uploads import uploads
from freqlab.page.workers import decoding, in_turn
from hifi import MASKS, make_mask, reconstruct
from hifi.acquisition import Acquisition, Sampling, acquire, combine_coils
from hifi.files import VolumeOptions, read_mask, read_volume
from hifi.metrics import Scores
from hifi.physics.masks import Mask
from hifi.physics.simulation import Image
from hifi.volume import Volume

METHOD_LABELS = {
    "zero-filled": "Zero-filled",
    "compressed-sensing": "Compressed sensing",
    "hifi-mamba": "HiFi-Mamba",
}

MASK_LABELS = {name: name.capitalize() for name in MASKS} | {
    "gaussian": "Gaussian 1-D",
    "partial-fourier": "Partial Fourier",
    "poisson": "Poisson-disc 2-D",
    "blank": "Centre only, to draw on",
}

_ERROR_RANGE = 0.2  # Of the brightest pixel. Fixed, so that error visibly grows with acceleration.
_BLANK_CENTRE = 0.04


class ScanSettings(Settings):
    scan: str = "head"
    slice: int = Field(default=0, ge=0)
    variable: str | None = None
    domain: Literal["image", "kspace"] | None = None
    stack: Literal["slices", "coils"] | None = None
    mask: str = "equispaced"  # A kind, "blank", or an upload's token.
    acceleration: float = Field(default=4, ge=1, le=16)
    centre: float | None = Field(default=None, ge=0, le=1)
    seed: int = Field(default=0, ge=0, le=2**31)
    noise: float = Field(default=0, ge=0, le=0.2)
    phase: float = Field(default=0, ge=0, le=4)
    # Each stroke is d (draw) or e (erase), a radius, then x and y in thousandths of k-space.
    strokes: str = Field(default="", pattern=r"^([de]\d{1,2}(\.\d{1,3}\.\d{1,3})+)*$")

    @property
    def reading(self) -> VolumeOptions:
        return VolumeOptions(self.variable, self.domain, self.stack)


@dataclass(frozen=True)
class Result:
    coils: NDArray[np.complex64]  # (coils, H, W)
    magnitude: Image
    scores: Scores | None
    seconds: float

    @property
    def caption(self) -> str:
        milliseconds = f"{1000 * self.seconds:.0f} ms"
        return f"{score_text(self.scores)} · {milliseconds}" if self.scores else milliseconds


def score_text(scores: Scores | None) -> str:
    if scores is None:
        return ""
    return (
        "exact, to rounding"
        if scores.psnr > 100
        else f"{scores.psnr:.1f} dB · SSIM {scores.ssim:.3f}"
    )


def volume_of(settings: ScanSettings) -> Volume:
    return _read_volume(source_path(settings.scan, SCANS), settings.reading)


def sampling_of(settings: ScanSettings) -> Sampling:
    volume = volume_of(settings)
    if volume.mask is not None:
        return Sampling()  # It keeps its own mask, whatever the controls say.
    s, shape = settings, volume.data.shape[2:]
    mask: str | Mask = s.mask
    if s.mask == "blank":
        rows, columns = (
            make_mask("low-pass", (1, side), min(side / 2, 1 / _BLANK_CENTRE), centre_fraction=0)
            for side in shape
        )
        mask = np.outer(rows, columns)
    elif s.mask.startswith("upload"):
        mask = read_mask(uploads.path(s.mask))
    if s.strokes:
        mask = _drawn(Sampling(mask, s.acceleration, s.centre, s.seed).make_mask(shape), s.strokes)
    return Sampling(mask, s.acceleration, s.centre, s.seed, s.noise, s.phase)


def acquisition_of(settings: ScanSettings) -> Acquisition:
    source_path(settings.scan, SCANS)  # Keeps an upload alive, and refuses an expired one.
    return _acquire(ScanSettings.part_of(settings))


def result_of(settings: ScanSettings, method: str) -> Result:
    source_path(settings.scan, SCANS)
    return _reconstruct(ScanSettings.part_of(settings), method)


def scales_of(settings: ScanSettings) -> tuple[Scale, Scale]:
    """The scale for images and the scale for their errors."""
    reference = acquisition_of(settings).reference
    peak = (
        float(
            (result_of(settings, "zero-filled").magnitude if reference is None else reference).max()
        )
        or 1.0
    )
    return Scale("intensity", 0, peak), Scale("|error|", 0, _ERROR_RANGE * peak, "inferno")


def run_method(scan: Acquisition, method: str) -> Result:
    def timed(kspace: NDArray[np.complex64]) -> tuple[NDArray[np.complex64], float]:
        started, checkpoint = time.perf_counter(), served.checkpoints.get(method)
        image = reconstruct(
            kspace,
            scan.mask,
            method=method,
            checkpoint=checkpoint,
            noise=scan.noise,
            device=served.device(),
        )
        return image, time.perf_counter() - started

    # Zero-filling is instant and never queues. The rest queue coil by coil, so others get a turn.
    runs = [
        timed(k) if method == "zero-filled" else in_turn(partial(timed, k)) for k in scan.kspace
    ]
    coils = np.stack([image for image, _ in runs])
    magnitude = combine_coils(coils, scan.crop)
    return Result(coils, magnitude, scan.score(magnitude), sum(seconds for _, seconds in runs))


@remembered(megabytes=500)
def _read_volume(path: Path, options: VolumeOptions) -> Volume:
    with decoding:
        return read_volume(path, options)


@remembered(megabytes=60)
def _acquire(settings: ScanSettings) -> Acquisition:
    volume = volume_of(settings)
    scan = acquire(volume, min(settings.slice, len(volume) - 1), sampling_of(settings))
    if not scan.mask.any():
        raise InputError("The mask is empty: no sample was acquired.")
    return scan


@remembered(megabytes=150)
def _reconstruct(settings: ScanSettings, method: str) -> Result:
    return run_method(_acquire(settings), method)


def _drawn(mask: Mask, strokes: str) -> Mask:
    found = re.findall(r"([de])([\d.]+)", strokes)
    if len(found) > 200:
        raise InputError("There are more than 200 strokes. Clear the drawing to go on.")
    for tool, numbers in found:
        radius, *coordinates = map(int, numbers.split("."))
        points = np.reshape(coordinates, (-1, 2))[:, ::-1] * mask.shape // 1000
        corner = (points.min(0) - radius).clip(0)
        area = mask[tuple(map(slice, corner, points.max(0) + radius + 1))]
        untouched = np.ones(area.shape, bool)
        for start, end in pairwise([points[0] - corner, *(points - corner)]):
            untouched[line(*start, *end)] = False
        area[distance_transform_edt(untouched) <= radius] = tool == "d"
    return mask
