"""Arrays arrive within their stated error, once, and privately."""

import io
import json
import re

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

import m3sr
from benchmarks.classroom.reading import array_from, array_names, last_line
from freqcore.bundled import bundled
from freqlab.server import codec
from freqlab.server.store import add_upload
from hifi.acquisition import Sampling, acquire
from hifi.files import read_volume
from m3sr.files import read_scene


@pytest.fixture
def messages(head, photo, cube, rng):
    """Each with the values that it stands for, and their error."""
    gaps = np.where(np.arange(77)[:, None] < 9, np.nan, cube)
    noise = rng.uniform(-1e-20, 1e-20, (9, 7))
    return [
        (codec.grey(head, 1e-3), head, 1e-3),
        (codec.grey(np.rint(255 * head), 0.01), np.rint(255 * head), 0),
        (codec.grey(noise, 0), noise, 1e-20 / codec.MOST_LEVELS),
        (codec.grey(np.zeros((1, 3)), 0), np.zeros((1, 3)), 0),
        (codec.grey(gaps[..., 3], 1e-3), gaps[..., 3], 1e-3),
        (codec.colour(photo / 255), photo / 255, 0),
        (codec.stack(gaps, 2e-3), gaps, 2e-3),
        (codec.stack(np.ones((2, 3, 31), np.float32), 0), np.ones((2, 3, 31)), 0),
    ]


def test_python_and_the_browser_read_every_kind_of_array_within_its_error(messages, visit):
    page = visit().page
    read = """async (bytes) => {
        const { decode } = await import("./lab_api/server/static/values.js");
        const array = await decode(new Blob([Uint8Array.from(bytes)]));
        const plain = ({ low, step, levels }) => Array.from(levels, (level) => low + step * level);
        return JSON.stringify((array.planes ?? [array]).map(plain));
    }"""
    for message, values, error in messages:
        planes = json.loads(page.evaluate(f"(text) => ({read})(JSON.parse(text))", str([*message])))
        for found in (array_from(message), np.array(planes, float).T.reshape(values.shape)):
            np.testing.assert_allclose(found, values, rtol=1e-12, atol=1.001 * error)


def pointed_at(visitor, viewer, name):
    """x, y and the value, once that is exact."""
    readout = visitor.panel(viewer, name).locator(".value")
    expect(readout).to_have_text(re.compile(r"\)\s+-?\d"))
    return [float(x) for x in re.findall(r"-?[\d.]+(?:e-?\d+)?", readout.text_content())]


def test_every_number_under_the_pointer_is_right_to_its_last_digit(visit):
    visitor, acquired = (
        visit(),
        acquire(read_volume(bundled("assets") / "mri/head.png"), 0, Sampling()),
    )
    image = np.abs(acquired.image())
    visitor.point("mri", "reference", 0.45, 0.4)
    for name, exact in (
        ("hifi-mamba", image),
        ("hifi-mamba-error", abs(image - acquired.reference)),
    ):
        x, y, value = pointed_at(visitor, "mri", name)
        assert value == float(f"{exact[int(y), int(x)]:.3g}")

    visitor.tab("Spectral")
    visitor.set("band", 420)
    visitor.point("spectral", "photo", 0.3, 0.8)
    x, y, value = pointed_at(visitor, "spectral", "estimate")
    cube = m3sr.reconstruct(read_scene(bundled("assets") / "photos/coffee.png").rgb)
    assert value == float(f"{cube[int(y), int(x), 2]:.3g}")


def test_a_narrow_window_is_painted_from_finer_levels(visit):
    visitor = visit('mri_view={"windows":{"intensity":[0,0.02]}}')
    visitor.page.wait_for_function(
        """async () => {
            const { viewers } = await import("./lab_api/server/static/lanes.js");
            const { values, scale } = (window.shown = viewers.mri.panels.get("zero-filled"));
            return true;
        }"""
    )
    visitor.page.wait_for_function("shown.values.error <= (0.02 * shown.scale.high) / 512")
    found = visitor.page.evaluate(
        "(({ low, step, levels }) => [...levels].map((x) => low + step * x))(shown.values)"
    )
    acquired = acquire(read_volume(bundled("assets") / "mri/head.png"), 0, Sampling())
    exact = np.abs(acquired.image(method="zero-filled"))
    np.testing.assert_allclose(found, exact.ravel(), atol=0.02 * acquired.reference.max() / 512)


def test_no_picture_is_asked_for_twice(visit):
    visitor = visit()
    for acceleration in (6, 4, 6):
        visitor.set("acceleration", acceleration)
    asked = [url for url in visitor.requests if "/array/" in url]
    assert len(asked) == len(set(asked)) > 10


def test_examples_may_be_cached_by_anyone_and_uploads_by_nobody(server, slices):
    np.save(file := io.BytesIO(), slices)
    with httpx.Client(base_url=f"{server.url}/lab_api", timeout=60) as client:

        def arrays_of(name):
            reply = client.post("/view/mri/acquisition", json={"acquisition": name})
            names = array_names(last_line(reply.content))
            return names, {client.get(f"/array/{x}").headers["cache-control"] for x in names}

        assert arrays_of("head")[1] == {"public, max-age=31536000, immutable"}
        mine, theirs = (
            arrays_of(
                client.post("/upload", files={"files": ("a.npy", file.getvalue())}).json()["token"]
            )
            for _ in range(2)
        )
        assert mine[1] == {"no-store"}
        assert not mine[0] & theirs[0]
        name = min(mine[0])
        assert client.post("/exact", json=[[name, 10**9]]).status_code == 400
        assert client.get(f"/array/{name}?plane=1&error=1").status_code == 400
        assert client.get("/array/unknown").status_code == 410


def test_a_token_comes_back_only_for_the_same_secret_and_files():
    def token(secret, content):
        return add_upload([("a.npy", io.BytesIO(content))], secret)

    assert token("s" * 32, b"1") == token("s" * 32, b"1")
    others = [("s" * 32, b"1"), ("s" * 32, b"2"), ("t" * 32, b"1"), ("s", b"1"), ("s", b"1")]
    assert len({token(*each) for each in others}) == len(others)
