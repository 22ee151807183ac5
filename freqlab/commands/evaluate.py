"""freqlab evaluate"""

from argparse import Namespace
from collections import defaultdict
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
from freqcore.methods import MethodTable
from freqlab.tables import Row, as_json, as_text
from hifi.acquisition import Sampling
from hifi.evaluation import evaluate, evaluate_volume
from hifi.files.dataset import read_anatomy, read_split, read_whole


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


def _mri(arguments: Namespace) -> Iterator[Row]:
    """Magnitudes are pooled by anatomy. Complex data is scored file by file, on its own k-space."""
    anatomy, pooled, files = read_anatomy(arguments.data), defaultdict(list), []
    for path, slices in read_split(arguments.data, arguments.split).items():
        if slices[0].ndim == 3 or arguments.convention == "fastmri":
            files.append(path)
        else:
            pooled[anatomy.get(path, "all")] += slices
    cases = list(
        product(arguments.masks, arguments.accelerations, _methods(arguments, hifi.METHODS))
    )
    progress = tqdm(total=len(cases) * (2 * len(pooled) + len(files)), unit="row", leave=False)

    def rows(data: Row, phase: bool | str, score: Any) -> Iterator[Row]:
        for mask, acceleration, method in cases:
            if data["coils"] > 1 or not method.needs_coils:
                case = {"mask": mask, "phase": phase, "acceleration": acceleration}
                with suppress(NotApplicable):
                    scores = score(mask, acceleration, method=method, device=arguments.device)
                    yield data | case | {"method": method.name} | scores._asdict()
            progress.update()

    for (name, slices), phase in product(sorted(pooled.items()), (False, True)):
        yield from rows(
            {"anatomy": name, "file": "all", "coils": 1, "slices": len(slices)},
            phase,
            lambda mask, rate, s=slices, p=phase, **o: evaluate(s, rate, mask=mask, phase=p, **o),
        )
    alike: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
    counts: dict[bool, int] = defaultdict(int)
    for path in files:
        volume = read_whole(path)
        name, coils = path.relative_to(arguments.data).as_posix(), volume.data.shape[1]
        counts[coils > 1] += 1
        for row in rows(
            {
                "anatomy": anatomy.get(path, "all"),
                "file": name,
                "coils": coils,
                "slices": len(volume),
            },
            "measured" if np.iscomplexobj(volume.data) else False,
            lambda *case, v=volume, **o: evaluate_volume(
                v, Sampling(*case), arguments.convention, **o
            ),
        ):
            alike[coils > 1, row["mask"], row["acceleration"], row["method"]].append(row)
            yield row
    progress.close()
    for (several, *_), each in alike.items():
        if len(each) == counts[several] > 1:  # A mean over only some files would flatter.
            whole = {"anatomy": "all", "file": "mean", "coils": "several" if several else 1}
            slices = sum(row["slices"] for row in each)
            yield each[0] | whole | {"slices": slices} | _means(each, hifi.metrics.Scores._fields)


def _spectral(arguments: Namespace) -> Iterator[Row]:
    scenes = m3sr.files.dataset.read_split(arguments.data, arguments.split)
    for method in _methods(arguments, m3sr.METHODS) if scenes else ():
        rows = [
            {"method": method.name, "scene": name}
            | m3sr.score(
                m3sr.reconstruct(rgb, method=method, device=arguments.device), cube
            )._asdict()
            for name, (rgb, cube) in tqdm(scenes.items(), unit="scene", leave=False)
        ]
        yield from rows
        yield rows[0] | {"scene": "mean"} | _means(rows, m3sr.metrics.Scores._fields)


def _means(rows: list[Row], names: Iterable[str]) -> Row:
    return {name: float(np.mean([row[name] for row in rows])) for name in names}
