"""freqlab evaluate"""

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from tqdm import tqdm

import hifi
import hifi.metrics
import m3sr
import m3sr.files.dataset
import m3sr.metrics
from freqcore import InputError, Method, NotApplicable
from freqcore.files.splits import Split
from freqcore.methods import MethodTable
from freqlab.commands.spectral import capture_of
from freqlab.tables import Row, as_json, as_text
from hifi.evaluation import subjects
from m3sr.scene import Scene


def run(arguments: Namespace) -> int:
    if arguments.convention == ("ntire" if arguments.problem == "mri" else "fastmri"):
        raise InputError(f"The convention {arguments.convention} is not for {arguments.problem}.")
    rows = list(_mri(arguments) if arguments.problem == "mri" else _spectral(arguments))
    if not rows:
        raise InputError(
            f"{arguments.data} has nothing in its {arguments.split} split that these methods score."
        )
    print(as_json(rows) if arguments.json else as_text(rows))
    return 0


def _methods(arguments: Namespace, table: MethodTable) -> list[Method]:
    """A checkpoint stands in for the default method's weights, or else for the only network's."""
    chosen = [table.choose(name) for name in arguments.methods or list(table)[::-1]]
    networks = [method.name for method in chosen if method.weights]
    networks = [table.default.name] if table.default.name in networks else networks
    if arguments.checkpoint and len(networks) != 1:
        raise InputError("With --checkpoint, --methods must name the one network that it replaces.")
    return [m.pinned(arguments.checkpoint if m.name in networks else None) for m in chosen]


def _split(arguments: Namespace) -> Split:
    """Your own weights may have been trained on this very folder."""
    return "unseen" if arguments.split == "test" and arguments.checkpoint else arguments.split


def _mri(arguments: Namespace) -> list[Row]:
    methods, rows = _methods(arguments, hifi.METHODS), []
    files: Counter[bool] = Counter()  # These two go by whether there are several coils.
    alike: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    each_subject = subjects(arguments.data, _split(arguments), arguments.convention)
    for about, score in tqdm(each_subject, unit="subject", leave=False):
        several, is_file = about["coils"] > 1, about["file"] != "all"
        files[several] += is_file
        for mask, rate, method in product(arguments.masks, arguments.accelerations, methods):
            if method.needs_coils and not several:
                continue
            with suppress(NotApplicable):
                scores = score(rate, mask=mask, method=method, device=arguments.device)
                case = {"mask": mask, "acceleration": rate, "method": method.name}
                rows.append(about | case | scores._asdict())
                alike[several, *case.values()] += rows[-1:] if is_file else []
    for (several, *_), each in alike.items():
        if len(each) == files[several] > 1:  # A mean over only some files would flatter.
            whole = {"anatomy": "all", "file": "mean", "coils": "several" if several else 1}
            whole["slices"] = sum(row["slices"] for row in each)
            rows.append(each[0] | whole | _means(each, hifi.metrics.Scores._fields))
    return rows


def _spectral(arguments: Namespace) -> Iterator[Row]:
    data, split, capture = arguments.data, _split(arguments), capture_of(arguments)
    scenes = m3sr.files.dataset.read_split(data, split, scoring=True)
    simulated = bool(capture.camera or capture.light)
    theirs = None if simulated else m3sr.files.dataset.camera_of(data, split)
    for method in _methods(arguments, m3sr.METHODS) if scenes else ():
        rows, camera = [], None if _learns_from_photos(method) else theirs
        for name, (rgb, truth) in tqdm(scenes.items(), unit="scene", leave=False):
            scene = capture.of(Scene(rgb, truth, camera=camera))
            cube = m3sr.reconstruct(
                scene.rgb, camera=scene.camera, method=method, device=arguments.device
            )
            scores = m3sr.metrics.all_scores(cube, truth, arguments.convention == "ntire")
            rows.append({"method": method.name, "scene": name} | scores)
        yield from rows
        yield rows[0] | {"scene": "mean"} | _means(rows, scores)


def _learns_from_photos(method: Method) -> bool:
    """Your own network as published holds no camera model, so it takes photos as it was taught."""
    is_own = method.sha256 != m3sr.METHODS[method.name].sha256
    return is_own and not getattr(method.weights, "config", {}).get("head_width")


def _means(rows: list[Row], names: Iterable[str]) -> Row:
    return {name: float(np.mean([row[name] for row in rows])) for name in names}
