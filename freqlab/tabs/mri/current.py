"""The current acquisition and its reconstructions, as every tab gets them."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from freqcore import InputError
from freqlab.lessons import Array, drawing
from freqlab.server.cache import remembered
from freqlab.server.store import is_upload, upload_path
from freqlab.server.workers import decoding, in_turn
from freqlab.tabs import served
from freqlab.tabs.mri.settings import EXAMPLES, INSTANT, AcquisitionSettings
from hifi import reconstruct
from hifi.acquisition import Acquisition, Sampling, acquire, combine_coils
from hifi.files import VolumeOptions, read_mask, read_volume
from hifi.metrics import Scores
from hifi.physics.masks import Mask
from hifi.volume import Volume


@dataclass(frozen=True)
class Result:
    coils: Array  # Complex (coils, H, W).
    magnitude: Array
    scores: Scores | None
    seconds: float

    @property
    def caption(self) -> str:
        return " · ".join(filter(None, [score_text(self.scores), f"{1000 * self.seconds:.0f} ms"]))


def score_text(scores: Scores | None) -> str:
    if scores and scores.psnr > 100:
        return "exact, to rounding"
    return f"{scores.psnr:.1f} dB · SSIM {scores.ssim:.3f}" if scores else ""


def volume_of(settings: AcquisitionSettings) -> Volume:
    return _read_volume(served.source(settings.acquisition, EXAMPLES), settings.reading)


def sampling_of(settings: AcquisitionSettings) -> Sampling:
    volume = volume_of(settings)
    if volume.mask is not None:
        return Sampling()  # It keeps its own mask, whatever the controls say.
    s, shape = settings, volume.data.shape[2:]
    mask: str | Mask = read_mask(upload_path(s.mask)) if is_upload(s.mask) else s.mask
    if s.mask == "blank":
        mask = drawing.centre_only(shape)
    if s.strokes:
        beneath = Sampling(mask, s.acceleration, s.centre, s.seed).make_mask(shape)
        mask = drawing.draw(beneath, s.strokes)
    return Sampling(mask, s.acceleration, s.centre, s.seed, s.noise, s.phase)


def acquisition_of(settings: AcquisitionSettings) -> Acquisition:
    return _acquire(key_of(settings))


def result_of(settings: AcquisitionSettings, method: str) -> Result:
    return _reconstruct(key_of(settings), method)


def key_of(settings: AcquisitionSettings) -> AcquisitionSettings:
    served.source(settings.acquisition, EXAMPLES)  # Keeps an upload alive; refuses an expired one.
    return AcquisitionSettings.part_of(settings)


def run_method(acquired: Acquisition, method: str) -> Result:
    def timed(kspace: Array) -> tuple[Array, float]:
        started, own = time.perf_counter(), served.checkpoints.get(method)
        options = {"checkpoint": own, "noise": acquired.noise, "device": served.device()}
        image = reconstruct(kspace, acquired.mask, method=method, **options)
        return image, time.perf_counter() - started

    # Zero-filling is instant and never queues. The rest queue coil by coil, so others get a turn.
    runs = [timed(k) if method == INSTANT else in_turn(partial(timed, k)) for k in acquired.kspace]
    coils = np.stack([image for image, _ in runs])
    magnitude = combine_coils(coils, acquired.crop)
    return Result(coils, magnitude, acquired.score(magnitude), sum(seconds for _, seconds in runs))


@remembered(megabytes=500)
def _read_volume(path: Path, options: VolumeOptions) -> Volume:
    with decoding:
        return read_volume(path, options)


@remembered(megabytes=60)
def _acquire(settings: AcquisitionSettings) -> Acquisition:
    volume = volume_of(settings)
    acquired = acquire(volume, min(settings.slice, len(volume) - 1), sampling_of(settings))
    if not acquired.mask.any():
        raise InputError("The mask is empty: no sample was acquired.")
    return acquired


@remembered(megabytes=150)
def _reconstruct(settings: AcquisitionSettings, method: str) -> Result:
    return run_method(_acquire(settings), method)
