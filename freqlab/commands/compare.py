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
from tqdm import tqdm

from freqcore import InputError, Method, NotApplicable
from freqlab.bench import comparisons, saved
from freqlab.bench.comparisons import Entry
from freqlab.bench.figure import Comparison, box_at, check_name
from freqlab.bench.sources import TABLES, Saved, compared
from freqlab.jobs import MriJob, Report, SpectralJob, provenance, took
from freqlab.lessons import Array
from hifi.acquisition import acquire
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

    def images(self, job: MriJob, source: Path, output: Path) -> Report:
        started, volume = time.perf_counter(), job.read(source)
        slices, own = job.slices(volume), []
        shown = slices[len(slices) // 2]

        def watch(index: int, image: Array) -> None:
            if index == shown:
                own.append(np.abs(image))

        def run(method: Method) -> Outcome:
            def mask() -> Array:
                return acquire(volume, shown, job.sampling).mask

            (images, note), scores = saved.images_by(method, source, volume, mask, job.slice), []
            for place, index in enumerate(slices):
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

        track = partial(tqdm, unit="slice", leave=False, delay=1)
        report = job.run(volume, output, track, watch) | took(started)
        return self._compare(report, own, run, draw)

    def cubes(self, job: SpectralJob, wavelength: float, source: Path, output: Path) -> Report:
        started, scene = time.perf_counter(), job.read(source)
        own: list[Array] = []

        def run(method: Method) -> Outcome:
            cube = saved.cube_by(method, source, scene, job.device)
            scores = [] if scene.cube is None else [all_scores(cube, scene.cube)]
            return Entry(method.label, cube, method.caveat), scores

        watch = (lambda cube: own.append(cube.copy())) if self.figure else None
        report = job.run(scene, output, watch) | took(started)
        draw = partial(comparisons.of_cubes, source.name, scene, wavelength=wavelength)
        return self._compare(report, own, run, draw)

    def _compare(
        self,
        main: Report,
        own: Sequence[Array],
        run: Callable[[Method], Outcome],
        draw: Callable[[Sequence[Entry]], Comparison],
    ) -> Report:
        """Add the other methods, and the figure, to the report of the method that made `own`."""
        entries, reports = [Entry(self.method.label, x, self.method.caveat) for x in own], []
        for method in self.others:
            started, report = time.perf_counter(), provenance(method)
            try:
                entry, report["scores"] = run(method)
                report["notes"] = [entry.note] * (entry.note != method.caveat)
                report |= took(started)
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
            main["outputs"].append(str(self.figure))
        return main | ({"compared": reports} if reports else {})
