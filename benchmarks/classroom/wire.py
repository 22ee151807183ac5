"""What one browser on a slow link is sent."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.classroom.checks import Checker
from benchmarks.classroom.figure import Figure
from benchmarks.classroom.visitors import Real
from benchmarks.serving import chromium


def step(url: str, _: int) -> Iterator[Figure]:
    with chromium() as browser:
        (visitor := Real(browser, url)).open()
        visitor.throttle()
        sizes, waits = [], []
        for acceleration in (1.5, 2, 3, 4.5, 6, 8, 12, 16):
            visitor.received()
            visitor.change({"acquisition": "head", "acceleration": acceleration})
            (seen,) = visitor.seen()
            sizes.append(visitor.received() / 1e3)
            waits.append(seen.seconds)
            Checker().real(seen)
    yield Figure("One step of the acceleration slider: the largest of 8", max(sizes), "kB", 300)
    yield Figure("Its median wait on the slow link", statistics.median(waits), "s")


def spectral(url: str, _: int) -> Iterator[Figure]:
    with chromium() as browser:
        visitor = Real(browser, url)
        visitor.throttle()
        usable = visitor.open()
        first_visit, page = visitor.received(), visitor.page
        tab = page.get_by_role("tab", name="Spectral")
        tab.hover()
        started, waits = time.perf_counter(), []
        tab.click()
        for panel in ("photo", "estimate"):
            page.wait_for_selector(f"[data-panel={panel}] .caption:not(:empty)")
            waits.append(time.perf_counter() - started)
        visitor.settle()
        for section in page.locator("[data-tab=Spectral] section:visible").all():
            section.scroll_into_view_if_needed()
            visitor.settle()
        size = visitor.received()
    yield Figure("Opening Spectral, and scrolling to its end", size / 1e6, "MB", 2.5)
    yield Figure("Its first picture", waits[0], "s", 3)
    yield Figure("Its first band", waits[1], "s")
    yield Figure("Before that, a first visit to the page, with Gradio", first_visit / 1e6, "MB")
    yield Figure("Until its controls work", usable, "s")


def again(url: str, _: int) -> Iterator[Figure]:
    def visit() -> None:
        visitor.open()
        for acceleration in (6, 8):
            visitor.change({"acceleration": acceleration})
            visitor.seen()
        visitor.open("tab=Spectral")

    with chromium() as browser:
        visitor = Real(browser, url)
        visit()
        if not visitor.received("/array/"):
            raise RuntimeError("The pictures of the first visit were not counted.")
        visitor.throttle()
        visit()
        yield Figure("Pictures sent on a second visit", visitor.received("/array/") / 1e3, "kB", 0)
        usable = visitor.open()
        yield Figure("All that opening the page again costs", visitor.received() / 1e3, "kB")
        yield Figure("Until its controls work", usable, "s")
