"""The page, the command line and the HTTP API, each as a user meets it."""

import json
import ssl
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
from skimage.io import imsave

import m3sr
from benchmarks import inputs, library
from benchmarks.serving import FREQLAB, chromium, serving
from benchmarks.timing import Row, median_seconds, peak_bytes

_BARE = [
    sys.executable,
    "-c",
    "import torch, gradio as gr\n"
    "with gr.Blocks(analytics_enabled=False) as b: gr.HTML('1 dB')\nb.launch()",
]
_SLICES, _ALLOWED = 50, "1.5 times the Python call"
_RESULT = "[data-viewer=mri] [data-panel=hifi-mamba]:not(.stale) .caption"

# Milliseconds from changing a control until `shown` has new, current text and a frame is drawn.
_RESPONSE = """([name, value, shown]) => new Promise((done) => {
    const control = document.querySelector(`[name=${name}]`);
    const text = () => document.querySelector(shown)?.textContent;
    const [before, started] = [text(), performance.now()];
    const observer = new MutationObserver(() => {
        if (!text() || text() === before) return;
        observer.disconnect();
        requestAnimationFrame(() => done(performance.now() - started));
    });
    observer.observe(document.body, { subtree: true, childList: true, attributes: true });
    control.value = value;
    control.dispatchEvent(new Event("input"));
})"""


def launch() -> Iterator[Row]:
    def until_first_result(command: list[str], shown: str, **environment: str) -> float:
        with browser.new_page() as tab:
            started = time.perf_counter()
            with serving(command, **environment) as (url, _):
                tab.goto(url)
                tab.wait_for_function(
                    "(x) => document.querySelector(x)?.textContent.includes('dB')",
                    arg=shown,
                    timeout=120_000,
                )
                return time.perf_counter() - started

    with chromium() as browser, TemporaryDirectory() as empty:
        first = until_first_result(FREQLAB, _RESULT, NUMBA_CACHE_DIR=empty)
        later = statistics.median(
            until_first_result(FREQLAB, _RESULT, NUMBA_CACHE_DIR=empty) for _ in range(3)
        )
        bare = statistics.median(until_first_result(_BARE, ".html-container") for _ in range(3))
    yield Row("Launch to first result", later, "bare Gradio and torch, + 3 s", bare + 3, 1)
    yield Row("The very first launch", first, "bare Gradio and torch, + 15 s", bare + 15, 1)


def page() -> Iterator[Row]:
    def response(name: str, values: Any, shown: str) -> float:
        times = []
        for value in values:
            tab.wait_for_timeout(600)
            times.append(tab.evaluate(_RESPONSE, [name, value, shown]))
        return statistics.median(times) / 1000

    acquired = inputs.acquisition(256, 256)
    network = median_seconds(lambda: library.mri(*acquired), 15)
    with serving(FREQLAB) as (url, server), chromium() as browser:
        tab = browser.new_page(viewport={"width": 1366, "height": 768})
        tab.goto(url)
        tab.wait_for_selector(f"{_RESULT}:has-text('dB')")
        slider = response("acceleration", range(5, 16), _RESULT)
        yield Row(
            "Page: slider to new picture",
            slider,
            "twice the network",
            2 * network,
            1,
            peak_bytes(server),
        )
        tab.get_by_role("tab", name="Spectral").click()
        tab.wait_for_selector("[data-panel=estimate] .caption:has-text('ms')")
        changes = [
            ("band", "band", range(410, 700, 30), "[data-panel=estimate] .title"),
            (
                "window",
                "spectral_view",
                [json.dumps({"windows": {"reflectance": [0, n / 10]}}) for n in range(2, 10)],
                "[data-panel=estimate] .high",
            ),
            ("pin", "pins", [f"{n}.90.1.1" for n in range(20, 400, 40)], "#pins"),
        ]
        for label, name, values, shown in changes:
            yield Row(
                f"Page: changing the {label}",
                response(name, values, shown),
                "no visible wait",
                0.05,
                1,
            )


@contextmanager
def _files() -> Iterator[Path]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "slice.npy", inputs.head(256, 256))
        np.save(folder / "volume.npy", [np.roll(inputs.head(256, 256), n) for n in range(_SLICES)])
        imsave(folder / "photo.png", inputs.photo(482, 512))
        imsave(folder / "large.jpg", inputs.photo(3000, 4000))
        yield folder


def _command(*arguments: Any) -> tuple[float, int | None, str]:
    """Seconds, peak memory and output."""
    started, peak = time.perf_counter(), None
    with subprocess.Popen(
        [*FREQLAB, *arguments], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        while process.poll() is None:
            peak = peak_bytes(process.pid) or peak
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        return time.perf_counter() - started, peak, process.communicate()[0]


def command_line() -> Iterator[Row]:
    acquired, photo = inputs.acquisition(256, 256), inputs.photo(3000, 4000)
    network = median_seconds(lambda: library.mri(*acquired))
    torch_alone = median_seconds(
        lambda: subprocess.run([sys.executable, "-c", "import torch"]), 3, 1
    )
    yield Row("Command: --help", _command("--help")[0], "half a second", 0.5, 1)
    with _files() as folder:

        def run(problem: str, name: str) -> tuple[float, int | None]:
            return _command(problem, folder / name, "-o", folder / "out.npy", "--device", "cpu")[:2]

        seconds, peak = run("mri", "slice.npy")
        yield Row("Command: one 256×256 slice", seconds, "importing torch", torch_alone, None, peak)
        start_up = seconds - network
        seconds, peak = run("mri", "volume.npy")
        work = f"Command: {_SLICES} such slices, less start-up"
        yield Row(work, seconds - start_up, _ALLOWED, 1.5 * _SLICES * network, 1, peak)

        usual = median_seconds(lambda: library.spectral(photo[:482, :512]), 3, 1)
        seconds, peak = run("spectral", "photo.png")
        yield Row("Command: a 482×512 photo", seconds, "importing torch", torch_alone, None, peak)
        start_up, direct = seconds - usual, median_seconds(lambda: library.spectral(photo), 1, 0)
        yield Row("Shipped M3SR, 12 megapixels", direct, peak_bytes=peak_bytes())
        seconds, peak = run("spectral", "large.jpg")
        work = "Command: a 12-megapixel photo, less start-up"
        yield Row(work, seconds - start_up, _ALLOWED, 1.5 * direct, 1, peak)


def _over_http(client: httpx.Client, endpoint: str, path: Path) -> list[bytes]:
    """Upload, wait, and fetch every file."""
    reply = client.post(f"/api{endpoint}", files={"file": (path.name, path.read_bytes())})
    return [client.get(address).raise_for_status().content for address in reply.json()["files"]]


def api() -> Iterator[Row]:
    from gradio_client import Client, handle_file

    acquired, photo = inputs.acquisition(256, 256), inputs.photo(482, 512)
    calls = {
        "/mri": ("slice.npy", median_seconds(lambda: library.mri(*acquired))),
        "/spectral": ("photo.png", median_seconds(lambda: library.spectral(photo))),
    }
    # By default gradio_client loads every certificate afresh for each of a call's requests.
    clients: dict[str, Any] = {"one SSL context": ssl.create_default_context(), "defaults": True}
    with _files() as folder, serving(FREQLAB) as (url, server):
        with httpx.Client(base_url=url, timeout=120) as plain:
            for endpoint, (name, direct) in calls.items():
                seconds = median_seconds(partial(_over_http, plain, endpoint, folder / name))
                yield Row(
                    f"HTTP API: /api{endpoint}",
                    seconds,
                    _ALLOWED,
                    1.5 * direct,
                    1,
                    peak_bytes(server),
                )
        for how, verify in clients.items():
            options = {"download_files": folder, "analytics_enabled": False, "ssl_verify": verify}
            client = Client(url, verbose=False, **options)
            for endpoint, (name, direct) in calls.items():
                ask = partial(client.predict, handle_file(folder / name), api_name=endpoint)
                work, seconds = f"gradio_client: {endpoint}, with {how}", median_seconds(ask)
                yield Row(work, seconds, _ALLOWED, 1.5 * direct, 1, peak_bytes(server))


def training() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        for problem, example in (
            ("mri", inputs.head(256, 256)),
            ("spectral", m3sr.reconstruct(inputs.photo(256, 256))),
        ):
            (data := Path(folder, problem)).mkdir()
            for name in "ab":
                np.save(data / name, example)
            _, peak, output = _command(
                "train", problem, data, "-o", f"{data}.net", "--steps", "100", "--json"
            )
            record = json.loads(output)
            yield Row(
                f"Training step, shipped {problem} ({record['device']})",
                record["seconds"] / record["steps"],
                peak_bytes=peak,
            )
