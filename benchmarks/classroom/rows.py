"""The page as a class uses it. Each row starts a server of its own."""

import sys
from collections.abc import Callable, Iterable, Iterator

import torch

from benchmarks.classroom import crowd, limits, wire
from benchmarks.classroom.figure import Figure
from benchmarks.classroom.visitors import MRI, Simulated
from benchmarks.serving import FREQLAB, serving
from freqlab.tables import as_text

ROWS: dict[str, Callable[[str, int], Iterator[Figure]]] = {
    row.__name__: row
    for row in (
        wire.step, wire.spectral, wire.again, crowd.lesson, crowd.own, crowd.load, limits.large,
        limits.memory,
    )
}  # fmt: skip


def print_table(names: Iterable[str]) -> None:
    torch.set_num_threads(1)  # For the checks, which need not be quick. The server has its own.
    figures = []
    for name in names:
        with serving(FREQLAB) as (url, process):
            Simulated(url).look(MRI, {})  # Waits out the warm-up.
            for figure in ROWS[name](url, process):
                print(name, *figure.cells().values(), sep=" | ", file=sys.stderr)
                figures.append(figure)
    print(as_text([figure.cells() for figure in figures]))
