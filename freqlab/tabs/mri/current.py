"""The current acquisition and its reconstructions, as every tab gets them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import hifi
from freqcore import InputError, NotApplicable
from freqcore.files.record import Record
from freqcore.pacing import need
from freqlab import costs
from freqlab.bench import saved
from freqlab.lessons import Array, drawing
from freqlab.lessons.coils import coil_images
from freqlab.server.cache import remembered
from freqlab.server.memory import MB
from freqlab.server.store import is_upload, upload_path
from freqlab.server.workers import in_turn
from freqlab.tabs import bench, served
from freqlab.tabs.mri.settings import EXAMPLES, AcquisitionSettings
from freqlab.tabs.served import MRI
from freqlab.tabs.timed import timed, timed_in_turn
from hifi.acquisition import Acquisition, Sampling, acquire
from hifi.files import VolumeOptions, read_mask, read_volume
from hifi.metrics import Scores
from hifi.physics.fourier import crop_centre
from hifi.physics.masks import Mask
from hifi.volume import Volume

_VIEW_BYTES, _COIL_BYTES = 100, 64  # For each pixel: a view's temporaries, and a simulation's.


@dataclass(frozen=True)
class Result:
    whole: Array  # Complex (H, W), on the grid of k-space.
    image: Array  # The same, cropped like the reference.
    magnitude: Array
    scores: Scores | None
    seconds: float | None  # Unknown, if it was made elsewhere.
    note: str = ""

    @property
    def caption(self) -> str:
        time = self.seconds and f"{1000 * self.seconds:.0f} ms"
        return " · ".join(filter(None, [score_text(self.scores), time or "", self.note]))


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
    s, shape = key_of(settings), volume.data.shape[2:]
    mask: str | Mask = read_mask(upload_path(s.mask)) if is_upload(s.mask) else s.mask
    if s.mask == "blank":
        mask = drawing.centre_only(shape)
    if s.strokes:
        beneath = Sampling(mask, s.acceleration, s.centre, s.seed).make_mask(shape)
        mask = drawing.draw(beneath, s.strokes)
    return Sampling(mask, s.acceleration, s.centre, s.seed, s.noise, s.phase, s.coils)


def aspect_of(settings: AcquisitionSettings) -> float:
    """A pixel's width over its height."""
    height, width = volume_of(settings).spacing or (1, 1)
    return width / height


def acquisition_of(settings: AcquisitionSettings) -> Acquisition:
    return _acquire(key_of(settings))


def result_of(settings: AcquisitionSettings, method: str) -> Result:
    """Of a method's name, or of an upload's token."""
    return _reconstruct(key_of(settings), method)


def outcome_of(settings: AcquisitionSettings, method: str) -> Result | str:
    """The result, or why this method has none."""
    try:
        return result_of(settings, method)
    except NotApplicable as reason:
        return str(reason)


def record_of(settings: AcquisitionSettings, method: str) -> Record:
    record = bench.record_of(MRI, method) | sampling_of(settings).describe()
    return record | {"slice": settings.slice}


def fully_sampled(settings: AcquisitionSettings) -> Result:
    """The reference with its phase."""
    return run_method(_acquire(key_of(settings), whole=True), MRI.baseline)


def coils_of(settings: AcquisitionSettings) -> tuple[Array, Array]:
    """Each coil's image, fully sampled if it can be, and its estimated map: (coils, H, W)."""
    return _coils(key_of(settings))


def key_of(settings: AcquisitionSettings) -> AcquisitionSettings:
    """Reading the volume also refuses an expired upload, and tells what any view of it needs."""
    key, (_, own_coils, *size) = (
        AcquisitionSettings.part_of(settings),
        volume_of(settings).data.shape,
    )
    if own_coils > 1:  # They are never replaced.
        key = key.model_copy(update={"coils": 1})
    need(math.prod(size) * (_VIEW_BYTES + _COIL_BYTES * max(own_coils, key.coils)))
    return key


def run_method(acquired: Acquisition, name: str) -> Result:
    def run() -> Array:
        return replace(acquired, crop=None).image(method=method, device=served.device())

    if (method := MRI[name]).needs_coils and len(acquired.kspace) == 1:
        raise NotApplicable(f"{method.label} needs several coils.")
    cost = costs.of_slice(method, acquired.kspace.shape)
    if name == MRI.baseline:  # It is instant.
        need(cost.bytes)
        whole, seconds = timed(run)
    else:
        whole, seconds = timed_in_turn(run, cost)
    magnitude = np.abs(image := _cropped(whole, acquired))
    return Result(whole, image, magnitude, acquired.score(magnitude), seconds, method.caveat)


def _cropped(images: Array, acquired: Acquisition) -> Array:
    return crop_centre(images, acquired.crop) if acquired.crop else images


@remembered
def _read_volume(path: Path, options: VolumeOptions) -> Volume:
    return read_volume(path, options)


@remembered
def _acquire(settings: AcquisitionSettings, whole: bool = False) -> Acquisition:
    volume, sampling = volume_of(settings), sampling_of(settings)
    if whole:
        sampling = replace(sampling, mask=np.ones(volume.data.shape[2:], bool), noise=0)
    acquired = acquire(volume, min(settings.slice, len(volume) - 1), sampling)
    if not acquired.mask.any():
        raise InputError("The mask is empty: no sample was acquired.")
    return acquired


@remembered
def _coils(settings: AcquisitionSettings) -> tuple[Array, Array]:
    acquired = _acquire(settings)
    if len(acquired.kspace) == 1:
        raise InputError("There is one coil. Simulate an array with Coils, or upload raw data.")
    maps = in_turn(
        lambda: hifi.estimate_maps(acquired.kspace, acquired.mask, **acquired.known),
        megabytes=costs.of_slice(MRI[MRI.baseline], acquired.kspace.shape).bytes / MB,
    )
    return _cropped(coil_images(_acquire(settings, whole=True)), acquired), _cropped(maps, acquired)


@remembered
def _reconstruct(settings: AcquisitionSettings, method: str) -> Result:
    acquired, volume = _acquire(settings), volume_of(settings)
    if not bench.is_made_elsewhere(MRI, method):
        return run_method(acquired, method)
    source = served.source(settings.acquisition, EXAMPLES)
    path = bench.result_file(MRI, method, settings.acquisition, source, "mri")
    saved.check_sampling(path, acquired.mask)
    (image,), scaled = saved.read_images(path, volume, min(settings.slice, len(volume) - 1))
    note = bench.note_on(MRI, method) + f" It is {scaled}." * bool(scaled)
    return Result(image, image, image, acquired.score(image), None, note)
