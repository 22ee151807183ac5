"""Whole files in, whole files out: the work behind the commands, the API and the page's exports.

Arguments and results are plain values, so that a job can run in a forked GPU worker.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import hifi.files
import m3sr.files
from freqcore import InputError, Method
from freqcore.files.record import Record
from freqlab import __version__
from hifi.acquisition import Sampling, acquire
from hifi.files import VolumeOptions
from m3sr.files import CubeOptions

Report = dict[str, Any]  # "outputs", "settings", "notes", "scores" (a list of rows) and "seconds".

PARTS: dict[str, Callable[[Any], Any]] = {
    "magnitude": np.abs,
    "complex": np.asarray,
    "phase": np.angle,
}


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
        method = hifi.METHODS.choose(self.method, self.checkpoint)
        volume = hifi.files.read_volume(source, self.reading)
        images, scores = [], []
        for index in track(range(len(volume)) if self.slice is None else [self.slice]):
            acquisition = acquire(volume, index, self.sampling)
            image = acquisition.image(method=method, device=self.device)
            images.append(PARTS[self.part](image))
            if measured := acquisition.score(np.abs(image)):
                scores.append({"slice": index, **measured._asdict()})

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
        offset = np.float32(volume.offset if self.part == "magnitude" else 0)
        written = hifi.files.write_volume(output, np.stack(images) + offset, settings, geometry)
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

    def __call__(self, source: Path, output: Path) -> Report:
        started = time.perf_counter()
        method = m3sr.METHODS.choose(self.method, self.checkpoint)
        scene = m3sr.files.read_scene(source, self.reading)
        if math.prod(scene.rgb.shape[:2]) > self.max_pixels:
            raise InputError(
                f"This server exports up to {self.max_pixels / 1e6:g} megapixels. "
                "For a larger photo, run `freqlab spectral` on your own machine."
            )
        cube = m3sr.reconstruct(scene.rgb, method=method, device=self.device)
        scores = [] if scene.cube is None else [m3sr.score(cube, scene.cube)._asdict()]
        settings = provenance(method)
        settings |= {
            name: value for name, value in asdict(self.reading).items() if value is not None
        }
        return _report(
            m3sr.files.write_cube(output, cube, settings), settings, scene.notes, scores, started
        )


def provenance(method: Method) -> Record:
    """Names no input file, since a file's name may be a patient's."""
    return {"freqlab": __version__, "method": method.name, "checkpoint_sha256": method.sha256}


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
    return report | {"scores": scores, "seconds": round(time.perf_counter() - started, 3)}
