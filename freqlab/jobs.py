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
from freqcore import InputError
from freqcore.checkpoint import shipped
from freqcore.files.record import Record, file_hash
from freqlab import __version__
from hifi.acquisition import Sampling, acquire
from hifi.files import VolumeOptions
from m3sr.files import CubeOptions

Report = dict[str, Any]  # "outputs", "settings", "notes", "scores" (a list of rows) and "seconds".


@dataclass(frozen=True)
class MriJob:
    sampling: Sampling = field(default_factory=Sampling)
    reading: VolumeOptions = field(default_factory=VolumeOptions)
    method: str = "hifi-mamba"
    checkpoint: Path | None = None
    device: str | None = None
    slice: int | None = None
    mask_output: Path | None = None

    def __call__(
        self, source: Path, output: Path, track: Callable[[Any], Iterable[int]] = iter
    ) -> Report:
        """Reconstruct `source` into `output`. `track` may wrap the slices in a progress bar."""
        started = time.perf_counter()
        volume = hifi.files.read_volume(source, self.reading)
        images, scores = [], []
        for index in track(range(len(volume)) if self.slice is None else [self.slice]):
            scan = acquire(volume, index, self.sampling)
            images.append(
                scan.magnitude(method=self.method, checkpoint=self.checkpoint, device=self.device)
            )
            if measured := scan.score(images[-1]):
                scores.append({"slice": index, **measured._asdict()})

        settings = provenance(self.method, self.checkpoint)
        settings |= self.sampling.describe() if volume.mask is None else {"mask": "as acquired"}
        settings |= {
            "achieved_acceleration": hifi.achieved_acceleration(scan.mask),
            "slice": self.slice,
        }
        geometry = volume.geometry
        if geometry is not None and self.slice is not None:
            geometry = geometry.of_slice(self.slice, len(volume))
        written = hifi.files.write_volume(
            output, np.stack(images) + np.float32(volume.offset), settings, geometry
        )
        if self.mask_output:
            written += hifi.files.write_mask(self.mask_output, scan.mask, settings)
        return _report(written, settings, volume.describe(), scores, started)


@dataclass(frozen=True)
class SpectralJob:
    reading: CubeOptions = field(default_factory=CubeOptions)
    method: str = "m3sr"
    checkpoint: Path | None = None
    device: str | None = None
    max_pixels: float = math.inf

    def __call__(self, source: Path, output: Path) -> Report:
        started = time.perf_counter()
        scene = m3sr.files.read_scene(source, self.reading)
        if math.prod(scene.rgb.shape[:2]) > self.max_pixels:
            raise InputError(
                f"This server exports up to {self.max_pixels / 1e6:g} megapixels. "
                "For a larger photo, run `freqlab spectral` on your own machine."
            )
        cube = m3sr.reconstruct(
            scene.rgb, method=self.method, checkpoint=self.checkpoint, device=self.device
        )
        scores = [] if scene.cube is None else [m3sr.score(cube, scene.cube)._asdict()]
        settings = provenance(self.method, self.checkpoint)
        settings |= {
            name: value for name, value in asdict(self.reading).items() if value is not None
        }
        return _report(
            m3sr.files.write_cube(output, cube, settings), settings, scene.notes, scores, started
        )


def provenance(method: str, checkpoint: Path | None) -> Record:
    """Names no input file, since a file's name may be a patient's."""
    weights = checkpoint or shipped(method)
    return {
        "freqlab": __version__,
        "method": method,
        "checkpoint_sha256": file_hash(weights) if weights.exists() else None,
    }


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
