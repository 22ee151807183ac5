"""Whole files in, whole files out: the work behind the commands, the API and the page's exports.

Arguments and results are plain values, so that a job can run in a forked GPU worker.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

import hifi.files
import m3sr.files
from freqcore import InputError, Method
from freqcore.checkpoint import current
from freqcore.files.record import Record
from freqcore.pacing import paced
from freqlab import __version__, costs
from hifi.acquisition import Sampling, acquire
from hifi.files import VolumeOptions
from hifi.volume import Volume
from m3sr.adaptation import Floats
from m3sr.files import Capture, CubeOptions
from m3sr.files.write import bounds_beside
from m3sr.metrics import all_scores
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import BANDS, D65
from m3sr.scene import Scene
from m3sr.uncertainty import CAVEAT, WEIGHTS, bounds_by_rows, check_level

Report = dict[str, Any]  # "outputs", "settings", "notes", "scores" (a list of rows) and "seconds".

PARTS: dict[str, Callable[[Any], Any]] = {
    "magnitude": np.abs,
    "complex": np.asarray,
    "phase": np.angle,
}
_CUBES = ("estimate", "lower bound", "upper bound")
_CUBES_TO_SCORE = 7  # The estimate, and the metrics' temporaries.


@dataclass(frozen=True)
class Plan:
    """What a job will take, in bytes and roughly in seconds."""

    input: int  # In memory.
    memory: float  # Besides the input.
    disk: int
    seconds: float


@dataclass(frozen=True)
class MriJob:
    sampling: Sampling = field(default_factory=Sampling)
    reading: VolumeOptions = field(default_factory=VolumeOptions)
    method: str | Method | None = None
    checkpoint: Path | None = None
    device: str | None = None
    slice: int | None = None
    mask_output: Path | None = None
    part: str = "magnitude"  # One of `PARTS`.

    def __call__(
        self, source: Path, output: Path, track: Callable[[Any], Iterable[int]] = iter
    ) -> Report:
        """Reconstruct `source` into `output`. `track` may wrap the slices in a progress bar."""
        started = time.perf_counter()
        return self.run(self.read(source), output, track) | took(started)

    def read(self, source: Path) -> Volume:
        return hifi.files.read_volume(source, self.reading)

    def plan(self, volume: Volume) -> Plan:
        _, coils, height, width = volume.data.shape
        method, count = hifi.METHODS.choose(self.method, self.checkpoint), len(self.slices(volume))
        cost = costs.of_slice(method, (max(coils, self.sampling.coils), height, width))
        result = count * height * width * (8 if self.part == "complex" else 4)
        memory = max(cost.bytes + result, 3 * result)  # Writers turn and convert it.
        return Plan(volume.data.nbytes, memory, 2 * result, count * cost.seconds)

    def slices(self, volume: Volume) -> Sequence[int]:
        return range(len(volume)) if self.slice is None else [self.slice]

    def run(
        self,
        volume: Volume,
        output: Path,
        track: Callable[[Any], Iterable[int]] = iter,
        watch: Callable[[int, Any], None] | None = None,
    ) -> Report:
        """`watch` is shown each slice's number and complex image."""
        started = time.perf_counter()
        method = hifi.METHODS.choose(self.method, self.checkpoint)
        offset = np.float32(volume.offset if self.part == "magnitude" else 0)
        images, scores, slices = [], [], self.slices(volume)
        for index, _ in zip(track(slices), paced(slices, "Slice"), strict=True):
            acquisition = acquire(volume, index, self.sampling)
            image = acquisition.image(method=method, device=self.device)
            if watch:
                watch(index, image)
            images.append(PARTS[self.part](image) + offset)
            if measured := acquisition.score(np.abs(image)):
                scores.append({"slice": index, **measured._asdict()})
        stack = np.stack(images)
        del images

        settings = provenance(method)
        settings |= self.sampling.describe() if volume.mask is None else {"mask": "as acquired"}
        settings |= {
            "achieved_acceleration": hifi.achieved_acceleration(acquisition.mask),
            "slice": self.slice,
            "part": self.part,
        }
        geometry = volume.geometry
        if geometry is not None and self.slice is not None:
            geometry = geometry.of_slice(self.slice, len(volume))
        written = hifi.files.write_volume(output, stack, settings, geometry)
        if self.mask_output:
            written += hifi.files.write_mask(self.mask_output, acquisition.mask, settings)
        return _report(written, settings, volume.describe(), scores, started)


@dataclass(frozen=True)
class SpectralJob:
    reading: CubeOptions = field(default_factory=CubeOptions)
    method: str | Method | None = None
    checkpoint: Path | None = None
    device: str | None = None
    max_pixels: float = math.inf
    capture: Capture = field(default_factory=Capture)
    radiance: bool = False  # Under the capture's light, in place of reflectance.
    interval: float | None = None  # The level of the error bars to write too.

    def __post_init__(self) -> None:
        if self.interval is not None:
            check_level(self.interval)

    def __call__(self, source: Path, output: Path) -> Report:
        started = time.perf_counter()
        return self.run(self.read(source), output) | took(started)

    def read(self, source: Path) -> Scene:
        scene = m3sr.files.read_scene(source, self.reading, self.capture)
        if math.prod(scene.rgb.shape[:2]) > self.max_pixels:
            raise InputError(
                f"This server exports up to {self.max_pixels / 1e6:g} megapixels. "
                "For a larger photo, run `freqlab spectral` on your own machine."
            )
        if scene.sensor:  # RAW has 16 bits, and the cube needs the room.
            scene = replace(scene, rgb=np.rint(65535 * scene.rgb).astype(np.uint16))
        return scene

    def plan(self, scene: Scene) -> Plan:
        method, pixels = m3sr.METHODS.choose(self.method, self.checkpoint), scene.rgb.size // 3
        cost, cube = costs.of_photo(method, pixels, bool(scene.camera)), 4 * BANDS * pixels
        if scene.cube is None:  # The cost counts the photo.
            return Plan(0, cost.bytes, cube * (3 if self.interval else 1), cost.seconds)
        memory = max(cost.bytes, _CUBES_TO_SCORE * cube)
        return Plan(cube, memory, cube * (3 if self.interval else 1), cost.seconds)

    def run(
        self, scene: Scene, output: Path, watch: Callable[[Floats], None] | None = None
    ) -> Report:
        """`watch` is shown the estimate, whose memory is then put to other uses."""
        started = time.perf_counter()
        method = m3sr.METHODS.choose(self.method, self.checkpoint)
        cube = m3sr.reconstruct(scene.rgb, camera=scene.camera, method=method, device=self.device)
        if watch:
            watch(cube)
        scores = [] if scene.cube is None else [all_scores(cube, scene.cube)]
        settings = provenance(method) | self.capture.described()
        settings |= {
            name: value for name, value in asdict(self.reading).items() if value is not None
        }
        settings |= {"quantity": "radiance" if self.radiance else "reflectance"}
        notes, light = list(scene.notes), (scene.camera or SRGB).light
        if self.radiance:
            notes += ["The radiance is relative: the light's strongest band is taken as 1."]
            notes += ["No light was given, so it is under daylight (D65)."] * (light is D65)
            settings["light_power"] = (light / light.max()).round(5).tolist()
        if self.interval:
            notes += [CAVEAT]
            settings |= {"interval": self.interval, "interval_sha256": current(WEIGHTS).sha256}

        written: list[Path] = []
        paths = [output, *bounds_beside(output)]
        for path, part, values in zip(paths, _CUBES, self._cubes(scene, cube), strict=False):
            if self.radiance:
                values *= m3sr.radiance(np.ones_like(light), light)
            record = settings | ({"holds": part} if self.interval else {})
            written += m3sr.files.write_cube(path, values, record)
        return _report(written, settings, notes, scores, started)

    def _cubes(self, scene: Scene, cube: Floats) -> Iterator[Floats]:
        """The estimate, then its bounds in the same memory. Each may take gigabytes."""
        if not self.interval:
            yield cube
            return
        with TemporaryFile() as lows, TemporaryFile() as highs:
            for _, low, high in bounds_by_rows(scene.rgb, cube, self.interval, scene.camera):
                lows.write(low.data)
                highs.write(high.data)
            yield (cube := np.ascontiguousarray(cube))
            for file in (lows, highs):
                file.seek(0)
                file.readinto(cube.data)
                yield cube


def provenance(method: Method) -> Record:
    """Names no input file, since a file's name may be a patient's."""
    record = {"freqlab": __version__, "method": method.name, "checkpoint_sha256": method.sha256}
    return record | ({"caveat": method.caveat} if method.caveat else {})


def _report(
    written: list[Path],
    settings: Record,
    notes: Iterable[str],
    scores: list[Record],
    started: float,
) -> Report:
    report: Report = {
        "outputs": [str(path) for path in written],
        "settings": settings,
        "notes": list(notes),
    }
    return report | {"scores": scores} | took(started)


def took(started: float) -> Report:
    return {"seconds": round(time.perf_counter() - started, 3)}
