"""Simulated visitors, who make the requests that the page's scripts make, and real browsers."""

import json
import secrets
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx

from benchmarks.classroom.reading import array_names, last_line, sheet_from

Settings = dict[str, Any]
Screen = Sequence[Sequence[str]]  # Lanes that run side by side, each of views in turn.

MRI: Screen = [["mri/acquisition"], ["mri/network", "mri/rival"]]
SPECTRAL: Screen = [["spectral/photo", "spectral/band", "spectral/cubes"]]
SLOW_LINK = {"downloadThroughput": 1.6e6 / 8, "uploadThroughput": 0.75e6 / 8, "latency": 150}

# Sets controls after `delay`, then records the seconds until no section is busy, and the captions.
# It waits for the change before it, whose captions would otherwise be of these settings.
_CHANGE = """([settings, delay]) => void (window.timed ??= []).push(new Promise((done) => {
    const before = window.timed.at(-1);
    setTimeout(async () => {
        await before;
        const started = performance.now();
        for (const [name, value] of Object.entries(settings)) {
            const control = document.querySelector(`[name=${name}]`);
            if (control.value === String(value)) continue;
            control.value = value;
            control.dispatchEvent(new Event("input"));
        }
        const look = () => {
            if (document.querySelector("section[aria-busy=true]")) return setTimeout(look, 10);
            const figures = [...document.querySelectorAll("[data-viewer=mri] figure")];
            const captions = figures.map((x) => [x.dataset.panel, x.lastChild.textContent]);
            done([(performance.now() - started) / 1000, settings, Object.fromEntries(captions)]);
        };
        setTimeout(look);
    }, 1000 * delay);
}))"""


@dataclass(frozen=True)
class Seen:
    seconds: float
    settings: Settings
    sheets: dict[str, Any]  # Headers by view; of a browser, the MRI tab's captions by panel.


class Simulated:
    """It keeps the arrays that it has had, as a browser does, and decodes them only when asked."""

    def __init__(self, url: str) -> None:
        self.url, self.name = url, secrets.token_hex()
        self.messages: dict[str, bytes] = {}
        self.seen: list[Seen] = []

    def upload(self, path: Path) -> str:
        with path.open("rb") as file:
            reply = httpx.post(f"{self.url}/lab_api/upload", files={"files": file}, timeout=600)
        return reply.json()["token"]

    def look(self, screen: Screen, settings: Settings, route: str = "view") -> Seen:
        """Change to these settings, and wait for every picture."""
        started, headers = time.perf_counter(), {}

        def lane(views: Sequence[str]) -> None:
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as link:
                for view in views:
                    headers[view] = self._fetch(link, f"{route}/{view}", settings)

        with ThreadPoolExecutor(len(screen)) as lanes:
            list(lanes.map(lane, screen))
        self.seen.append(Seen(time.perf_counter() - started, settings, headers))
        return self.seen[-1]

    def sheet(self, seen: Seen, view: str) -> Any:
        return sheet_from(seen.sheets[view], self.messages.__getitem__)

    def _fetch(self, link: HTTPConnection, path: str, settings: Settings) -> bytes:
        header = last_line(self._ask(link, path, json.dumps(settings)))
        for name in array_names(header) - self.messages.keys():
            if not (message := self._ask(link, f"array/{name}")):  # It made way for other work.
                return self._fetch(link, path, settings)
            self.messages[name] = message
        return header

    def _ask(self, link: HTTPConnection, path: str, body: str | None = None) -> bytes:
        link.request("POST" if body else "GET", f"/lab_api/{path}", body, {"X-Visitor": self.name})
        if (reply := link.getresponse()).status not in (200, 410):
            raise RuntimeError(f"{path} gave status {reply.status}")
        return reply.read()


class Real:
    """A Chromium window of a laptop's size. It counts the bytes that reach it, headers included."""

    def __init__(self, browser: Any, url: str) -> None:
        self.url, self.page = url, browser.new_page(viewport={"width": 1366, "height": 768})
        self.page.set_default_timeout(120_000)
        self._addresses: dict[str, str] = {}
        self._received: list[tuple[str, int]] = []
        self._devtools = devtools = self.page.context.new_cdp_session(self.page)
        devtools.on("Network.requestWillBeSent", self._note_address)
        devtools.on("Network.loadingFinished", self._note_bytes)
        devtools.send("Network.enable")

    def throttle(self) -> None:
        self._devtools.send("Network.emulateNetworkConditions", SLOW_LINK | {"offline": False})

    def open(self, query: str = "") -> float:
        """Seconds until the controls can be used. It returns once the pictures are there too."""
        started = time.perf_counter()
        self.page.goto(f"{self.url}/?{query}", wait_until="commit")
        self.page.wait_for_selector("section[aria-busy]:visible")
        seconds = time.perf_counter() - started
        self.settle()
        return seconds

    def settle(self) -> None:
        for _ in range(2):
            self.page.wait_for_timeout(300)
            self.page.wait_for_selector("section[aria-busy=true]", state="detached")

    def change(self, settings: Settings, delay: float = 0) -> None:
        self.page.evaluate(_CHANGE, [settings, delay])

    def seen(self) -> list[Seen]:
        """Waits for the changes made since the last call."""
        return [Seen(*x) for x in self.page.evaluate("Promise.all(window.timed.splice(0))")]

    def received(self, part: str = "") -> int:
        """Bytes since the last call, from addresses that hold `part`."""
        self.page.wait_for_timeout(100)
        received, self._received = self._received, []
        return sum(size for address, size in received if part in address)

    def _note_address(self, event: Any) -> None:
        self._addresses[event["requestId"]] = event["request"]["url"]

    def _note_bytes(self, event: Any) -> None:
        self._received.append((self._addresses[event["requestId"]], event["encodedDataLength"]))
