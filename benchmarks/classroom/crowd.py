"""Forty visitors at once, two of them real browsers on a slow link.

A wait runs from a change of settings until every picture on the first screen has arrived.
"""

import random
import re
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks import inputs
from benchmarks.classroom.checks import Checker
from benchmarks.classroom.figure import Figure
from benchmarks.classroom.visitors import MRI, SPECTRAL, Real, Settings, Simulated
from benchmarks.serving import chromium

Script = Sequence[tuple[float, Settings]]  # When to change to which settings.

_SIMULATED, _REAL = 38, 2
_FOLLOW_SECONDS, _STEP_SECONDS = 3, 6  # A class follows the lecturer within the first.
_OWN_SECONDS, _OWN_ROUNDS = 20, 3
_START = {"acquisition": "head", "mask": "equispaced", "acceleration": 4, "coils": 1}
_LESSON: list[Settings] = [
    _START | {"acceleration": 2},
    _START | {"acceleration": 8},
    _START | {"acceleration": 8, "mask": "radial"},
    _START | {"acquisition": "shoulder"},
    _START | {"coils": 8, "mask": "clinical"},
    {"scene": "coffee"},
]


def lesson(url: str, _: int) -> Iterator[Figure]:
    rng = random.Random(0)
    scripts = [
        [(_STEP_SECONDS * n + rng.uniform(0, _FOLLOW_SECONDS), x) for n, x in enumerate(_LESSON)]
        for _ in range(_SIMULATED + _REAL)
    ]
    yield from _play(url, "Following one lesson", scripts, (0.3, 2), Checker())


def own(url: str, _: int) -> Iterator[Figure]:
    """One visitor in four works on an upload."""
    rng, scripts, uploads = random.Random(0), [], {}
    with TemporaryDirectory() as folder:
        for number in range(_SIMULATED + _REAL):
            name, start = "head", rng.uniform(0, _OWN_SECONDS)
            if number >= _REAL and number % 4 == 0:
                np.save(
                    path := Path(folder, f"{number}.npy"), np.roll(inputs.head(256, 256), number)
                )
                uploads[name := Simulated(url).upload(path)] = path
            times = [start + _OWN_SECONDS * n for n in range(_OWN_ROUNDS)]
            scripts.append([(at, _unseen(rng) | {"acquisition": name}) for at in times])
        yield from _play(url, "Each with their own settings", scripts, (1, 4), Checker(uploads))


def load(url: str, _: int) -> Iterator[Figure]:
    """Everyone asks for new settings in the same instant, and a latecomer opens the page."""
    rng, visitors = random.Random(0), [Simulated(url) for _ in range(_SIMULATED + _REAL)]
    with chromium() as browser, ThreadPoolExecutor(len(visitors)) as pool:
        alone, latecomer = Real(browser, url).open(), Real(browser, url)
        waits = [pool.submit(x.look, MRI, _unseen(rng)) for x in visitors]
        fetches = []
        while sum(wait.done() for wait in waits) < len(waits) / 4:
            fetches.append(_fetch_page(url))
            time.sleep(0.3)
        meanwhile = latecomer.open()
        last = max(wait.result().seconds for wait in waits)
    checker = Checker()
    for visitor in visitors:
        checker.simulated(visitor)
    yield Figure("Fetching the page while 40 ask at once: the slowest", max(fetches), "s", 1)
    yield Figure("A new browser, until its controls work: on an idle server", alone, "s")
    yield Figure("The same meanwhile, sharing the cores", meanwhile, "s")
    yield Figure("The last of those 40", last, "s")


def _unseen(rng: random.Random) -> Settings:
    mask = rng.choice(["random", "gaussian", "poisson", "radial"])
    return _START | {"mask": mask, "acceleration": rng.randint(3, 10), "seed": rng.randrange(10**9)}


def _fetch_page(url: str) -> float:
    """The document, and the scripts and styles that it names."""
    with httpx.Client(base_url=url, verify=False) as client:  # Loading certificates takes time.
        started = time.perf_counter()
        for path in re.findall(r'="\./(assets/[^"]+)"', client.get("/").raise_for_status().text):
            client.get(path).raise_for_status()
        return time.perf_counter() - started


def _play(
    url: str, what: str, scripts: Sequence[Script], targets: tuple[float, float], checker: Checker
) -> Iterator[Figure]:
    def follow(visitor: Simulated, script: Script) -> None:
        for at, settings in script:
            time.sleep(max(0, started + at - time.perf_counter()))
            visitor.look(SPECTRAL if "scene" in settings else MRI, settings)

    simulated = [Simulated(url) for _ in scripts[_REAL:]]
    with chromium() as browser, ThreadPoolExecutor(len(simulated)) as pool:
        real = [Real(browser, url) for _ in scripts[:_REAL]]
        for each in real:
            each.open()
            each.throttle()
        started = time.perf_counter()
        for each, script in zip(real, scripts, strict=False):
            for at, settings in script:
                if "scene" not in settings:  # The `spectral` row times that.
                    each.change(settings, at)
        list(pool.map(follow, simulated, scripts[_REAL:]))
        in_browsers = [seen for each in real for seen in each.seen()]
    for visitor in simulated:
        checker.simulated(visitor)
    for seen in in_browsers:
        checker.real(seen)
    waits = [seen.seconds for seen in (*in_browsers, *(x for v in simulated for x in v.seen))]
    yield Figure(f"{what}: median of {len(waits)} waits", float(np.median(waits)), "s", targets[0])
    yield Figure("Their 95th percentile", float(np.percentile(waits, 95)), "s", targets[1])
    slow = float(np.median([seen.seconds for seen in in_browsers]))
    yield Figure("The median of those on the slow link", slow, "s")
