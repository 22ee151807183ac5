"""The main path in Debian's Firefox, which Playwright cannot drive, over WebDriver BiDi."""

import json
import os
import re
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

from hifi.evaluation import evaluate

UNTIL = """async () => {{
    for (let tries = 0; tries < 600; tries++) {{
        const x = [...document.querySelectorAll({selector})].find((x) => x.checkVisibility());
        const found = x && ({expression});
        if (found) return JSON.stringify(found);
        await new Promise((done) => setTimeout(done, 100));
    }}
    return "null";
}}"""


class Firefox:
    def __init__(self, socket):
        self.socket, self.errors = socket, []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.in_tab("browsingContext.setViewport", viewport={"width": 1366, "height": 768})

    def call(self, method, **params):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120)))["type"] == "event":
            if reply["params"]["level"] == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def in_tab(self, method, **params):
        return self.call(method, context=self.context, **params)

    def until(self, selector, expression):
        """Wait for a JavaScript expression in the element x to be true, and return its value."""
        code = UNTIL.format(selector=json.dumps(selector), expression=expression)
        reply = self.call(
            "script.evaluate",
            expression=f"({code})()",
            target={"context": self.context},
            awaitPromise=True,
        )
        value = json.loads(reply["result"]["value"])
        assert value, (selector, expression)
        return value

    def shows(self, selector, words):
        self.until(selector, f"x.innerText.includes({json.dumps(words)})")

    def paints(self, selector):
        pixels = "x.getContext('2d').getImageData(0, 0, x.width, x.height).data"
        self.until(selector, f"x.width && new Set({pixels}).size > 50")

    def press(self, selector, drag=0):
        """Click an element's middle, or drag across it by this many pixels."""
        box = self.until(
            selector, "(x.scrollIntoView({block: 'nearest'}), x.getBoundingClientRect())"
        )
        x, y = round(box["x"] + box["width"] / 2 - drag / 2), round(box["y"] + box["height"] / 2)
        start, end = ({"type": "pointerMove", "x": each, "y": y} for each in (x, x + drag))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [start, down, end, up]}
        self.in_tab("input.performActions", actions=[mouse])


@pytest.fixture
def firefox(tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path and not os.environ.get("CI"):
        pytest.skip("needs Firefox")
    command = [
        path,
        "--headless",
        "--no-remote",
        "--profile",
        tmp_path,
        "--remote-debugging-port=0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            found = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            with connect(f"{next(filter(None, found))[0]}/session", proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


def test_the_main_path_in_firefox(firefox, server, head):
    firefox.in_tab("browsingContext.navigate", url=server.url, wait="interactive")
    firefox.shows("[data-panel=hifi-mamba] .caption", f"{evaluate([head], 4).psnr:.1f} dB")
    firefox.paints("[data-panel=hifi-mamba] .picture")
    firefox.press("[data-try*=blank]")
    firefox.shows("[data-panel=kspace] .caption", "0.2%")
    firefox.press("[data-panel=kspace] .picture", drag=180)
    firefox.shows("[data-panel=kspace] .caption", "× · 2.")

    firefox.press("[role=tab]:nth-child(2)")
    firefox.paints("[data-viewer=spectral] [data-panel=estimate] .picture")
    firefox.press("[role=tab]:nth-child(3)")
    firefox.shows("[data-card=part]", "def w_laplacian")
    firefox.paints(".stage[data-node=scanned] .picture")

    firefox.press("[role=tab]:nth-child(4)")
    firefox.press("#present")
    firefox.press("[data-to='4']")
    firefox.paints("[data-viewer=fixed] .picture")
    firefox.press("[data-step='4a'] [value=right]")
    firefox.shows("[data-step='4a'] .outcome", "As you predicted")
    firefox.paints("[data-player=fixed] canvas")
    assert firefox.errors == []
