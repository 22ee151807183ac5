"""What a newcomer meets first: things to try, drawing, the manual, and a link's preview."""

import html
import io
import re
from urllib.parse import urljoin

import httpx
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from views import tried, view

import m3sr
from freqcore import InputError
from freqcore.bundled import bundled
from freqlab.lessons.drawing import STROKES, draw, flatten
from m3sr.files import read_scene


def decibels(name, panel, **settings):
    return float(view(name, **settings).viewers["mri"][panel].caption.partition(" dB")[0])


def scribbles(rng, count):
    tools = (f"{rng.choice(list('de'))}{rng.integers(6)}" for _ in range(count))
    return "".join(".".join([x, *map(str, rng.integers(1000, size=6))]) for x in tools)


def test_a_scattered_tenth_beats_a_quarter_in_columns():
    tenth = decibels("mri/network", "hifi-mamba", **tried("Keep a tenth of the data"))
    assert tenth > decibels("mri/network", "hifi-mamba") + 1


def test_without_the_low_frequencies_every_method_fails():
    settings = tried("Lose the low frequencies")
    assert decibels("mri/network", "hifi-mamba", **settings) < 18
    assert decibels("mri/rival", "compressed-sensing", **settings) < 18


def test_a_stroke_to_the_side_sharpens_upright_edges():
    def steepness(stroke):
        sheet = view("mri/acquisition", **tried("Draw your own k-space"), strokes=stroke)
        return [np.abs(x).mean() for x in np.gradient(sheet.viewers["mri"]["zero-filled"].values)]

    (level, upright), above = steepness("d4.500.500.800.500"), steepness("d4.500.500.500.200")
    assert upright > 1.2 * above[1]
    assert above[0] > 1.2 * level


def test_the_spectral_tab_shows_what_its_buttons_promise():
    suit = read_scene(bundled("assets") / "photos/astronaut.png").rgb[280:400, 60:140]
    spectrum = dict(zip(m3sr.WAVELENGTHS, np.median(m3sr.reconstruct(suit), (0, 1)), strict=True))
    assert spectrum[int(tried("Make an orange suit go dark")["band"])] < 0.1 < 0.4 < spectrum[650]

    scene = read_scene(bundled("assets") / "scenes/marbles.npz")
    estimate = m3sr.reconstruct(scene.rgb)
    errors = np.sqrt(np.mean((estimate - scene.cube) ** 2, (0, 1)))
    error = dict(zip(m3sr.WAVELENGTHS, errors, strict=True))
    assert error[int(tried("See where it is wrong")["band"])] > 3 * error[550]
    lamp = m3sr.Camera.srgb(m3sr.illuminant(tried("Change the light afterwards")["light"]))
    daylight, relit = (
        np.abs(m3sr.render(estimate, *x) - m3sr.render(scene.cube, *x)).mean() for x in ([], [lamp])
    )
    assert relit > 3 * daylight


@pytest.mark.parametrize("shape", [(256, 256), (37, 53)])
def test_flattening_changes_no_sample_and_drawing_goes_on(rng, shape):
    mask, first, more = rng.random(shape) < 0.3, scribbles(rng, 20), scribbles(rng, 5)
    text = flatten(shape, first) + more
    assert re.match(STROKES, text)
    np.testing.assert_array_equal(draw(mask, text), draw(mask, first + more))


def test_a_flattened_drawing_stays_short_enough_for_a_link(rng):
    text = ""
    for _ in range(4):
        text = flatten((640, 368), text + scribbles(rng, 150))
        assert len(text) < 6100
    with pytest.raises(InputError, match="damaged"):
        draw(np.ones((8, 8), bool), text[:60] + "~")


def test_drawing_never_runs_out_and_can_be_undone(visit):
    visitor = visit("mask=blank&tool=draw&brush=0")
    for name in ("network", "rival"):  # Neither is looked at, and both take time.
        visitor.page.route(f"**/mri/{name}*", lambda route: None)
    canvas = visitor.panel("mri", "kspace").locator(".picture")
    canvas.focus()
    canvas.evaluate(
        """(canvas) => {
            const press = (key) => canvas.dispatchEvent(new KeyboardEvent("keydown", { key }));
            for (let i = 0; i < 300; i++) [i % 60 ? "ArrowRight" : "ArrowUp", "Enter"].map(press);
        }"""
    )
    expect(visitor.control("strokes")).to_have_value(re.compile(r"^m256.*~(d[\d.]+){1,40}$"))
    expect(visitor.panel("mri", "kspace")).not_to_have_class("stale")
    expect(visitor.panel("mri", "kspace")).to_contain_text("of the samples")

    def drawn():
        return draw(np.zeros((256, 256), bool), visitor.control("strokes").input_value()).sum()

    before = drawn()
    assert before > 120
    canvas.click(position={"x": 30, "y": 220})
    assert drawn() == before + 1
    visitor.page.keyboard.press("Control+z")
    assert drawn() == before
    visitor.page.unroute_all(behavior="ignoreErrors")


def test_a_button_to_try_explains_itself_and_leaves_nothing_behind(visit):
    visitor = visit("acquisition=shoulder&mask=radial")
    button, note = visitor.page.get_by_text("Lose the low"), visitor.page.locator(".tried:visible")
    button.click()
    expect(note).to_contain_text("ghosts")
    expect(visitor.page).to_have_url(re.compile(r"\?centre=0$"))
    button.click()
    expect(visitor.page).to_have_url(re.compile(r"\?acquisition=shoulder&mask=radial$"))
    button.click()
    visitor.set("acquisition", "abdomen")
    expect(note).to_have_count(0)
    expect(visitor.page).to_have_url(re.compile(r"\?acquisition=abdomen$"))


@pytest.mark.parametrize("width", [1366, 390])
def test_the_papers_can_be_reached(visit, width):
    visitor = visit(width=width)
    visitor.page.get_by_text("Papers", exact=True).click()
    link = visitor.page.get_by_role("link", name="M3SR, on arXiv")
    expect(link).to_be_in_viewport(ratio=1)
    link.click(trial=True)
    assert link.get_attribute("href").endswith("2601.08293")


def test_the_wipes_divider_can_be_dragged(visit):
    visitor = visit()
    visitor.page.locator("[data-viewer=mri]").get_by_label("Wipe between two panels").click()
    visitor.settle()
    visitor.drag("mri", "wipe", (0.5, 0.5), (0.2, 0.4))
    position = visitor.page.locator("[data-viewer=mri]").get_by_label("Wipe position")
    assert float(position.input_value()) == pytest.approx(0.2, abs=0.01)


def test_a_shared_link_previews_with_a_title_and_a_picture(server):
    page = httpx.get(f"{server.url}/?tab=Learn").text
    tags = re.findall(r'<meta\s+property="og:(\w+)"\s+content="([^"]*)"', page)
    assert [x for name, x in tags if name == "title"] == ["FreqLab: frequency decoupling, live"]
    (address,) = (x for name, x in tags if name == "image")
    assert address.startswith(server.url)
    assert Image.open(io.BytesIO(httpx.get(address).content)).size == (1200, 630)


def test_every_link_within_the_manual_leads_somewhere(server):
    waiting, pages = [f"{server.url}/lab_api/manual/docs/page.md"], {}
    with httpx.Client() as client:
        while waiting:
            address, _, part = waiting.pop().partition("#")
            if address not in pages:
                reply = client.get(address)
                assert reply.status_code == 200, address
                pages[address] = reply.text if address.endswith(".md") else ""
                found = re.findall(r'<(?:a href|img src)="([^"]+)"', pages[address])
                links = (urljoin(address, html.unescape(link)) for link in found)
                waiting += [x for x in links if x.startswith(f"{server.url}/lab_api/manual/")]
            assert not part or f'id="{part}"' in pages[address], (address, part)
        assert client.get(f"{server.url}/lab_api/manual/docs/%2E%2E/app.py").status_code == 404
    assert len(pages) > 10
