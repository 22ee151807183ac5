"""freqlab evaluate"""

from argparse import Namespace
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from tqdm import tqdm

import hifi
import hifi.files.dataset
import m3sr
import m3sr.files.dataset
from freqcore import InputError
from freqcore.files.splits import Split
from freqlab.tables import Row, as_json, as_text
from hifi.evaluation import evaluate


def run(arguments: Namespace) -> int:
    rows = list(_mri(arguments) if arguments.problem == "mri" else _spectral(arguments))
    if not rows:
        raise InputError(f"{arguments.data} has nothing to score in its {arguments.split} split.")
    print(as_json(rows) if arguments.json else as_text(rows))
    return 0


def _split(arguments: Namespace) -> Split:
    """Your own weights may have been trained on this very folder."""
    return "unseen" if arguments.split == "test" and arguments.checkpoint else arguments.split


def _options(arguments: Namespace, method: str, network: str) -> dict[str, Any]:
    checkpoint = arguments.checkpoint if method == network else None
    return {"method": method, "checkpoint": checkpoint, "device": arguments.device}


def _mri(arguments: Namespace) -> Iterator[Row]:
    groups = hifi.files.dataset.read_groups(arguments.data, _split(arguments))
    methods = arguments.methods or hifi.METHODS[::-1]
    cases = product(groups, arguments.masks, (False, True), arguments.accelerations, methods)
    for group, mask, phase, acceleration, method in tqdm(list(cases), unit="row", leave=False):
        scores = evaluate(
            groups[group],
            acceleration,
            mask=mask,
            phase=phase,
            **_options(arguments, method, "hifi-mamba"),
        )
        case = {"anatomy": group, "slices": len(groups[group]), "mask": mask, "phase": phase}
        yield case | {"acceleration": acceleration, "method": method} | scores._asdict()


def _spectral(arguments: Namespace) -> Iterator[Row]:
    scenes = m3sr.files.dataset.read_split(arguments.data, _split(arguments), scoring=True)
    for method in (arguments.methods or m3sr.METHODS[::-1]) if scenes else ():
        scores = {
            name: m3sr.score(m3sr.reconstruct(rgb, **_options(arguments, method, "m3sr")), cube)
            for name, (rgb, cube) in tqdm(scenes.items(), unit="scene", leave=False)
        }
        scores["mean"] = m3sr.metrics.Scores(*np.mean(list(scores.values()), axis=0).tolist())
        yield from (
            {"method": method, "scene": name} | each._asdict() for name, each in scores.items()
        )
