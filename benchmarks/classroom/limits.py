"""Visitors who go to the limits, and what that costs the others."""

import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks import inputs
from benchmarks.classroom.checks import Checker
from benchmarks.classroom.figure import Figure
from benchmarks.classroom.visitors import MRI, SPECTRAL, Screen, Seen, Settings, Simulated
from benchmarks.timing import peak_bytes
from freqlab.server.memory import DEFAULT_GIGABYTES, Memory

_PUBLISHED = {"mri_network": "hifi-mamba-p2", "spectral_network": "m3sr-paper"}
_seeds = count()


def large(url: str, process: int) -> Iterator[Figure]:
    visitor, other = Simulated(url), Simulated(url)
    alone = statistics.median(_steps(visitor, lambda: len(visitor.seen) < 7))
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        np.save(path := Path(folder, "large.npy"), inputs.head(2048, 2048).astype(np.float32))
        theirs = pool.submit(other.look, MRI, {"acquisition": other.upload(path)})
        waits = _steps(visitor, lambda: not theirs.done())
    if errors := _errors(theirs.result()):
        raise RuntimeError(errors)
    Checker().simulated(visitor)
    yield Figure("A slider step alone", alone, "s")
    what = f"The slowest of {len(waits)} while someone has a 2048×2048 slice"
    yield Figure(what, max(waits) / alone, "×", 4)
    yield Figure("Their median", statistics.median(waits) / alone, "×")
    yield Figure("That slice's own wait", theirs.result().seconds, "s")
    yield Figure("The server's peak memory", (peak_bytes(process) or np.nan) / 1e9, "GB")


def memory(url: str, process: int) -> Iterator[Figure]:
    """All at once, while someone else moves a slider."""
    visitor = Simulated(url)
    with TemporaryDirectory() as folder, ThreadPoolExecutor(32) as pool:
        asked = list(_heaviest(Simulated(url).upload, Path(folder)))
        theirs = [pool.submit(Simulated(url).look, *each) for each in asked]
        waits = _steps(visitor, lambda: not all(x.done() for x in theirs), rest=10)
    refused = [error for each in theirs for error in _errors(each.result())]
    print(*refused, sep="\n", file=sys.stderr)
    Checker().simulated(visitor)
    peak = (peak_bytes(process) or np.nan) / 1e9
    what = f"Peak memory, with {len(asked)} visitors at the limits"
    yield Figure(what, peak, "GB", DEFAULT_GIGABYTES)
    yield Figure("Their requests that were refused", len(refused), "")
    yield Figure("The slowest slider step meanwhile", max(waits), "s")


def _heaviest(
    upload: Callable[[Path], str], folder: Path
) -> Iterator[tuple[Screen, Settings] | tuple[Screen, Settings, str]]:
    Image.new("RGBA", (10_000, 7_000), (9, 9, 9, 200)).save(folder / "blank.png", compress_level=1)
    side = min(4000, math.isqrt(Memory().most // 164))  # About the largest export that is let in.
    Image.fromarray(inputs.photo(side, side)).save(folder / "photo.jpg")
    np.save(folder / "slice.npy", inputs.head(2048, 2048).astype(np.float32))
    volume = np.broadcast_to(inputs.head(512, 512).astype(np.float32), (400, 512, 512))
    np.savez_compressed(folder / "volume.npz", slices=volume)
    for _ in range(3):
        yield MRI, {"acquisition": upload(folder / "volume.npz")}
    for _ in range(2):
        yield SPECTRAL, {"scene": upload(folder / "blank.png")}
    yield [["spectral/export"]], {"scene": upload(folder / "photo.jpg")}, "job/largest"
    large = upload(folder / "slice.npy")
    yield [["mri/acquisition"], ["mri/network"], ["mri/subbands"]], {"acquisition": large}
    yield [["mri/acquisition"]], {"acquisition": large, "coils": 32}
    yield [*MRI, ["mri/coils"]], {"coils": 32}
    yield [["inside/mri_influence"], ["inside/spectral_influence"]], {"coils": 8}
    yield [["inside/groups"], ["inside/branches"]], _PUBLISHED


def _steps(visitor: Simulated, going: Callable[[], bool], rest: float = 0.7) -> list[float]:
    waits = []
    while going():
        settings = {"acquisition": "head", "mask": "random", "seed": next(_seeds)}
        waits.append(visitor.look(MRI, settings).seconds)
        time.sleep(rest)
    return waits


def _errors(seen: Seen) -> list[str]:
    errors = {view: json.loads(header).get("error") for view, header in seen.sheets.items()}
    return [f"{view}: {error}" for view, error in errors.items() if error]
