"""Every method on every subject of a data set."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any, ClassVar

import numpy as np
from tqdm import tqdm

import hifi
import hifi.metrics
import m3sr
from freqcore import Method, NotApplicable
from freqcore.files.splits import Split
from freqlab.bench import saved
from freqlab.bench.sources import MethodFailed, Saved
from freqlab.bench.summary import timed
from freqlab.tables import Row
from hifi.evaluation import Subject, subjects
from m3sr.files import Capture
from m3sr.files.dataset import camera_of, read_split
from m3sr.metrics import all_scores
from m3sr.scene import Scene


@dataclass
class Scoring:
    """`rows` has one for each subject, method and case. Each method's failures are only noted."""

    data: Path
    split: Split
    methods: Sequence[Method]
    convention: str
    device: str | None
    failures: dict[str, None] = field(default_factory=dict, init=False)  # Each message once.
    notes: dict[str, None] = field(default_factory=dict, init=False)
    _seconds: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list), init=False)

    def _attempt(self, name: str, method: Method, score: Callable[[Method], Row]) -> Row | None:
        """Its scores, and the median time of a slice or a scene."""
        before = len(seconds := self._seconds[method.name])
        try:
            scores = score(method if isinstance(method.function, Saved) else timed(method, seconds))
        except NotApplicable as error:
            if isinstance(error, MethodFailed) or isinstance(method.function, Saved):
                self.failures[f"{name}: {error}"] = None
            return None
        return scores | {"seconds": median(seconds[before:]) if seconds[before:] else None}


@dataclass
class MriScoring(Scoring):
    masks: Sequence[str]
    accelerations: Sequence[float]

    case: ClassVar = ("anatomy", "coils", "phase", "mask", "acceleration")
    subject: ClassVar = "file"
    scores: ClassVar = hifi.metrics.Scores._fields

    _by_slice: set[str] = field(default_factory=set, init=False)  # The files to pool.
    _files: dict[bool, set[str]] = field(default_factory=lambda: defaultdict(set), init=False)

    def rows(self) -> Iterator[Row]:
        for each in tqdm(
            subjects(self.data, self.split, self.convention), unit="file", leave=False
        ):
            about = each.about
            (self._by_slice if each.rescaled else self._files[about["coils"] > 1]).add(
                about["file"]
            )
            for mask, rate, method in product(self.masks, self.accelerations, self.methods):
                if method.needs_coils and about["coils"] == 1:
                    continue
                if isinstance(method.function, Saved) and about["phase"] is True:
                    continue  # Nobody else was given this phase.
                if row := self._attempt(
                    about["file"], method, partial(self._score, each, mask, rate)
                ):
                    yield about | {"mask": mask, "acceleration": rate, "method": method.name} | row

    def _score(self, subject: Subject, mask: str, rate: float, method: Method) -> Row:
        sampled = partial(hifi.make_mask, mask, subject.volume.data.shape[2:], rate)
        images, note = saved.images_by(method, subject.path, subject.volume, sampled)
        if note:
            self.notes[f"{method.name}'s result for {subject.path.name} was {note}."] = None
        scores = subject.score(rate, mask=mask, images=images, method=method, device=self.device)
        return scores._asdict()

    def grouped(self, row: Row) -> Row:
        """With the `case` that it shares with other subjects."""
        if row["file"] in self._by_slice:
            return row
        return row | {"anatomy": "all", "coils": "several" if row["coils"] > 1 else 1}

    def with_means(self, rows: Sequence[Row]) -> list[Row]:
        """The protocol's figures: magnitudes pooled by slice, and other files with their mean."""
        alike: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
        for row in rows:
            alike[*map(self.grouped(row).get, self.case), row["method"]].append(row)
        pools, means = [], []
        for each in alike.values():
            slices = [row["slices"] for row in each]
            whole = self.grouped(each[0]) | {"slices": sum(slices)}
            if each[0]["file"] in self._by_slice:
                pools.append(whole | {"file": "all"} | _means(each, self.scores, slices))
            elif len(each) == len(self._files[each[0]["coils"] > 1]) > 1:  # Fewer would flatter.
                means.append(whole | {"file": "mean"} | _means(each, self.scores))
        files = [row for row in rows if row["file"] not in self._by_slice]
        return _untimed([*files, *sorted(pools, key=lambda row: row["anatomy"]), *means])


@dataclass
class SpectralScoring(Scoring):
    capture: Capture

    case: ClassVar = ()
    subject: ClassVar = "scene"
    scores: ClassVar = ("psnr", "angle", "ssim", "rmse", "mrae")

    def rows(self) -> Iterator[Row]:
        scenes = read_split(self.data, self.split, scoring=True)
        simulated = bool(self.capture.camera or self.capture.light)
        theirs = None if simulated else camera_of(self.data, self.split)
        for method in self.methods:
            camera = None if _learns_from_photos(method) else theirs
            for name, (rgb, truth) in tqdm(scenes.items(), unit="scene", leave=False):
                scene = self.capture.of(Scene(rgb, truth, camera=camera))
                if row := self._attempt(name, method, partial(self._score, name, scene)):
                    yield {"method": method.name, "scene": name} | row

    def _score(self, name: str, scene: Scene, method: Method) -> Row:
        cube = saved.cube_by(method, self.data / f"{name}.npy", scene, self.device)
        return all_scores(cube, np.asarray(scene.cube), self.convention == "ntire")

    def grouped(self, row: Row) -> Row:
        return row

    def with_means(self, rows: Sequence[Row]) -> list[Row]:
        table, scenes = [], {row["scene"] for row in rows}
        for method in self.methods:
            table += (each := [row for row in rows if row["method"] == method.name])
            if len(each) == len(scenes):
                table.append(each[0] | {"scene": "mean"} | _means(each, self.scores))
        return _untimed(table)


def _learns_from_photos(method: Method) -> bool:
    """Your own network as published holds no camera model, so it takes photos as it was taught."""
    is_own = method.sha256 not in {each.sha256 for each in m3sr.METHODS.values()}
    return is_own and not getattr(method.weights, "config", {}).get("head_width")


def _means(rows: Sequence[Row], names: Sequence[str], weights: Sequence[int] | None = None) -> Row:
    return {name: float(np.average([row[name] for row in rows], weights=weights)) for name in names}


def _untimed(rows: Sequence[Row]) -> list[Row]:
    return [{name: x for name, x in row.items() if name != "seconds"} for row in rows]
