"""What --compare and --figure add to `mri` and `spectral`."""

import sys
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import m3sr
from freqcore import InputError, Method, NotApplicable
from freqlab.bench import comparisons, saved
from freqlab.bench.comparisons import Entry
from freqlab.bench.figure import Comparison, box_at, check_name
from freqlab.bench.sources import TABLES, Saved, compared
from freqlab.jobs import MriJob, Report, SpectralJob, provenance
from hifi.acquisition import acquire
from hifi.files import read_volume
from m3sr.files import read_scene
from m3sr.metrics import all_scores

Outcome = tuple[Entry, list[dict[str, Any]]]  # What to draw, and the scores.


@dataclass(frozen=True)
class Bench:
    method: Method  # The one whose result is written.
    others: Sequence[Method]
    figure: Path | None
    zoom: Sequence[float] | None

    @classmethod
    def of(cls, arguments: Namespace) -> "Bench":
        a = arguments
        if a.figure:
            check_name(a.figure)
        if a.zoom and (len(a.zoom) != 3 or not a.zoom[2] > 0):
            raise InputError("--zoom takes X,Y,WIDTH: the inset's middle and its width, in pixels.")
        with redirect_stdout(sys.stderr):
            others = {method.name: method for method in compared(a.compare, a.command)}
        main = TABLES[a.command].choose(others.get(a.method, a.method), a.checkpoint)
        return cls(main, [x for x in others.values() if x.name != main.name], a.figure, a.zoom)

    @property
    def inputs(self) -> list[Path]:
        """Saved results, which no output may replace."""
        return [x.function.folder for x in self.others if isinstance(x.function, Saved)]

    def beside(
        self, job: Callable[[Path, Path], Report], compare: Callable[[Path], Report]
    ) -> Callable[[Path, Path], Report]:
        def both(source: Path, output: Path) -> Report:
            with redirect_stdout(sys.stderr):  # What someone's function prints is no result.
                report = job(source, output)
                more = compare(source) if self.others or self.figure else {}
            report["outputs"] += [str(self.figure)] * bool(self.figure)
            return report | more

        return both

    def images(self, job: MriJob, source: Path) -> Report:
        volume = read_volume(source, job.reading)
        slices = range(len(volume)) if job.slice is None else [job.slice]
        shown = slices[len(slices) // 2]

        def run(method: Method) -> Outcome:
            images, note, scores = None, "", []
            if isinstance(method.function, Saved):
                path = saved.find(method.function.folder, source, "mri")
                saved.check_sampling(path, acquire(volume, slices[-1], job.sampling).mask)
                images, note = saved.read_images(path, volume, job.slice)
            for place, index in enumerate([shown] if method is self.method else slices):
                acquired = acquire(volume, index, job.sampling)
                if images is None:
                    image = np.abs(acquired.image(method=method, device=job.device))
                else:
                    image = images[place]
                if measured := acquired.score(image):
                    scores.append({"slice": index, **measured._asdict()})
                if index == shown:
                    entry = Entry(method.label, image, note or method.caveat)
            return entry, scores

        def draw(entries: Sequence[Entry]) -> Comparison:
            name, (height, width) = source.name, volume.spacing or (1, 1)
            name += f", slice {shown}" * (len(volume) > 1)
            acquired = acquire(volume, shown, job.sampling)
            return comparisons.of_images(name, acquired, job.sampling, entries, width / height)

        return self._compare(run, draw)

    def cubes(self, job: SpectralJob, wavelength: float, source: Path) -> Report:
        scene = read_scene(source, job.reading, job.capture)

        def run(method: Method) -> Outcome:
            if isinstance(method.function, Saved):
                path = saved.find(method.function.folder, source, "spectral")
                cube = saved.read_cube(path, scene.rgb.shape[:2])
            else:
                cube = m3sr.reconstruct(
                    scene.rgb, camera=scene.camera, method=method, device=job.device
                )
            scores = [] if scene.cube is None else [all_scores(cube, scene.cube)]
            return Entry(method.label, cube, method.caveat), scores

        draw = partial(comparisons.of_cubes, source.name, scene, wavelength=wavelength)
        return self._compare(run, draw)

    def _compare(
        self, run: Callable[[Method], Outcome], draw: Callable[[Sequence[Entry]], Comparison]
    ) -> Report:
        entries, reports = [run(self.method)[0]] if self.figure else [], []
        for method in self.others:
            started, report = time.perf_counter(), provenance(method)
            try:
                entry, report["scores"] = run(method)
                report["notes"] = [entry.note] * (entry.note != method.caveat)
                report["seconds"] = round(time.perf_counter() - started, 3)
            except NotApplicable as error:
                entry, report["error"] = Entry(method.label, None, str(error)), str(error)
            entries.append(entry if self.figure else replace(entry, values=None))
            reports.append(report)
        if self.figure:
            comparison = draw(entries)
            (height, width), box = comparison.columns[0].image.shape, None
            if self.zoom:
                x, y, side = self.zoom
                box = box_at(x / width, y / height, min(side / width, 1))
            comparison.save(self.figure, box)
        return {"compared": reports} if reports else {}
