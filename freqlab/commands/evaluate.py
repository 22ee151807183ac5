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
from freqlab.tables import Row, as_json, as_text
from hifi.evaluation import subjects


def run(arguments: Namespace) -> int:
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
    scenes = m3sr.files.dataset.read_split(arguments.data, _split(arguments), scoring=True)
    for method in _methods(arguments, m3sr.METHODS) if scenes else ():
        rows = []
        for name, (rgb, truth) in tqdm(scenes.items(), unit="scene", leave=False):
            cube = m3sr.reconstruct(rgb, method=method, device=arguments.device)
            rows.append({"method": method.name, "scene": name} | m3sr.score(cube, truth)._asdict())
        yield from rows
        yield rows[0] | {"scene": "mean"} | _means(rows, m3sr.metrics.Scores._fields)


def _means(rows: list[Row], names: Iterable[str]) -> Row:
    return {name: float(np.mean([row[name] for row in rows])) for name in names}
