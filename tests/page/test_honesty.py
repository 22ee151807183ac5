"""Whatever is shown, saved or shared is of the input and the settings that it claims to be of."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from views import ask, uploaded, view

import m3sr
from freqlab.page import SITE
from freqlab.server.store import exports
from freqlab.tabs.served import SPECTRAL
from freqlab.tabs.spectral.export import export
from freqlab.tabs.spectral.settings import ExportSettings

BROKEN = {"name": "broken.png", "mimeType": "image/png", "buffer": b"not a photo"}


def pin(visitor, x, y, size=1):
    for field, value in (("x", x), ("y", y), ("size", size)):
        visitor.page.locator(f"#pin-{field}").fill(str(value))
    visitor.page.keyboard.press("Enter")


@pytest.fixture
def uploader(visit, tmp_path, photo):
    """A visitor with a photo of their own, and a pin on it."""
    Image.fromarray(photo).save(tmp_path / "my cup.png")
    visitor = visit("tab=Spectral")
    visitor.upload("scene", tmp_path / "my cup.png")
    pin(visitor, 20, 30)
    expect(visitor.page.locator("#pins li")).to_have_count(1)
    return visitor


def test_a_figure_saved_mid_update_waits_for_every_panel(visit):
    visitor, held, saved = visit(), [], []
    save = visitor.page.locator("[data-viewer=mri]").get_by_label("Save figure")
    visitor.page.on("download", lambda download: saved.append(download))
    visitor.page.route("**/mri/network", lambda route: held.append(route))
    visitor.control("acceleration").fill("8")
    expect(visitor.panel("mri", "kspace")).to_contain_text("8.00×")
    with visitor.page.expect_download() as early:
        save.click()
        held[0].continue_()
    visitor.settle()
    assert early.value.path().read_bytes() == visitor.download(save).read_bytes()
    assert len(saved) == 2


def test_pins_on_a_large_photo_are_in_its_own_pixels_and_values(visit, tmp_path, photo, rng):
    large = np.array(Image.fromarray(photo).resize((820, 500)))
    large[200:300, 600:700] = rng.integers(256, size=(100, 100, 3))  # Which a preview blurs.
    Image.fromarray(large).save(tmp_path / "large.png")
    visitor = visit("tab=Spectral")
    visitor.upload("scene", tmp_path / "large.png")
    visitor.drag("spectral", "photo", (0.8, 0.5), (0.8, 0.5))
    expect(visitor.page.locator("#pins li")).to_contain_text(
        re.compile(r"2 × 2 at \(65\d, 2[45]\d")
    )
    pin(visitor, 651, 233)
    chart = visitor.page.locator("[data-chart=spectrum]")
    expect(chart.get_by_role("img")).to_have_accessible_name(re.compile("^Preview"))
    rows = [row for row in visitor.table(chart) if (row["x"], row["y"]) == ("651", "233")]
    values = [float(row["Reflectance"]) for row in rows]
    np.testing.assert_allclose(values, m3sr.reconstruct(large)[233, 651], atol=1e-4)


def test_each_row_of_a_table_names_its_own_method(visit):
    visitor = visit("folds=frequency&scene=chart")
    rows = visitor.table(visitor.open("frequency"))
    found = {row["series"]: (row["method"], bool(row["checkpoint_sha256"])) for row in rows}
    assert found == {
        "Zero-filled": ("zero-filled", False),
        "Compressed sensing": ("compressed-sensing", False),
        "HiFi-Mamba (ours)": ("hifi-mamba", True),
        "The reference itself": ("", False),
    }
    visitor.tab("Spectral")
    rows = visitor.table(visitor.page.locator("[data-chart=spectrum]"))
    assert {row["method"] for row in rows if "truth" in row["series"]} == {"truth"}
    assert len({(row["method"], row["checkpoint_sha256"]) for row in rows}) == 3


def test_a_previews_scores_say_that_they_are_a_previews(cube):
    large = np.tile(cube[:8], (64, 11, 1))
    for scene, reduced in ((uploaded(cube), False), (uploaded(large), True)):
        panels = view("spectral/against_truth", scene=scene).viewers["truth"].values()
        assert ["of the preview" in panel.caption for panel in panels] == [reduced] * 4
        notes = view("spectral/photo", scene=scene).text["spectral_notes"]
        assert ("differ from the export's" in notes) == reduced


def test_a_reload_keeps_the_upload_and_its_pins(uploader):
    expect(uploader.page).to_have_url(re.compile("uploads=scene"))
    uploader.page.wait_for_function("JSON.stringify(history.state).includes('20.30.1.1')")
    uploader.page.reload()
    expect(uploader.panel("spectral", "photo")).to_contain_text("50 × 75")
    expect(uploader.control("scene").locator("option:checked")).to_have_text("my cup.png")
    expect(uploader.page.locator("#pins")).to_contain_text("(20, 30)")
    assert "upload-" not in uploader.page.url


def test_a_link_from_an_upload_says_so_and_leaves_its_pins_behind(visit, uploader):
    uploader.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    uploader.page.get_by_text("Copy link").click()
    other = visit(urlsplit(uploader.page.evaluate("navigator.clipboard.readText()")).query)
    expect(other.panel("spectral", "estimate")).to_contain_text("550 nm")
    assert other.page.locator("#pins li").count() == 0
    notice = other.page.locator(".notice:visible")
    expect(notice).to_contain_text(re.compile("made from an upload.*“Coffee"))
    other.set("scene", "chart")
    expect(notice).to_have_count(0)


def test_after_a_failed_upload_nothing_is_left_of_the_earlier_scene(uploader):
    uploader.upload("scene", BROKEN)
    expect(uploader.page.locator(".problem:visible").first).to_contain_text("broken.png")
    pin(uploader, 5, 5)
    uploader.drag("spectral", "photo", (0.5, 0.5), (0.5, 0.5))
    assert uploader.page.locator("#pins li").count() == 0
    assert uploader.page.locator("[data-tab=Spectral] [data-chart]:visible").count() == 0
    assert uploader.caption("spectral", "photo") == ""
    uploader.set("scene", "chart")
    pin(uploader, 5, 5)
    expect(uploader.page.locator("#pins li")).to_have_count(1)


def test_an_export_is_named_for_its_input_and_goes_with_it(uploader):
    fold, files = uploader.open("spectral-export"), uploader.page.locator("a[download]:visible")
    uploader.set("spectral_format", "npy")
    fold.locator("[data-export]").click()
    expect(files.first).to_have_attribute("download", "my-cup-m3sr-cube.npy")
    earlier = fold.get_by_text("earlier settings")
    assert earlier.get_attribute("hidden") == ""
    uploader.set("spectral_method", "per-pixel")
    expect(earlier).to_be_visible()
    uploader.set("scene", "chart")
    expect(files).to_have_count(0)

    uploader.upload("scene", BROKEN)
    fold.locator("[data-export]").click()
    expect(fold.get_by_role("alert")).to_contain_text("broken.png")
    expect(fold.locator("[data-export]")).to_be_enabled()


def test_a_failed_request_leaves_no_old_picture_beside_new_ones(visit):
    visitor = visit()
    visitor.page.route("**/mri/network", lambda route: route.fulfill(status=500))
    visitor.set("acceleration", 8)
    expect(visitor.page.locator(".problem:visible")).to_contain_text("error 500")
    assert "dB" in visitor.caption("mri", "zero-filled")
    assert visitor.caption("mri", "hifi-mamba") == ""
    assert len(visitor.errors) == 1
    visitor.errors.clear()
    visitor.page.unroute("**/mri/network")
    visitor.page.get_by_text("Try again").click()
    expect(visitor.panel("mri", "hifi-mamba")).to_contain_text("dB")


def test_every_result_of_a_silenced_network_says_so(slices, cube):
    inputs = {"acquisition": uploaded(slices[0]), "scene": uploaded(cube)}
    unsilenced = {"Zero-filled input", "input", "change"}
    for name in (name for name in SITE.views if name.startswith("inside/")):
        sheet = view(name, no_guidance=True, no_spectral=True, **inputs)
        texts = [x["label"] for chart in sheet.charts.values() for x in chart.series]
        for panels in sheet.viewers.values():
            texts += [x.title + x.caption for key, x in panels.items() if key not in unsilenced]
        texts = [x for x in texts if not x.startswith("Whole network")]
        assert texts
        assert [x for x in texts if not re.search("Without (guidance|spectral)", x)] == []


@pytest.mark.parametrize("down", [20, 70])
def test_an_influence_maps_caption_is_measured_from_the_map(slices, down):
    sheet = view("inside/mri_influence", acquisition=uploaded(slices[0]), mri_y=down)
    for name in ("scan", "whole"):
        panel = sheet.viewers["mri_influence"][name]
        (height, width), size = panel.values.shape, 10**panel.values
        later = size.ravel()[height * down // 100 * width + width // 2 + 1 :].sum() / size.sum()
        said = re.match(
            r"(\d+)% comes from after the pixel; rows reached below it: (\d+)", panel.caption
        )
        assert int(said[1]) == pytest.approx(100 * later, abs=0.6)
        lowest = np.flatnonzero((panel.values >= panel.scale.low).any(1))[-1]
        assert int(said[2]) == lowest - height * down // 100


@pytest.fixture
def own_weights(tmp_path):
    """Serve a copy of the per-pixel network in M3SR's place."""
    (path := tmp_path / "own.safetensors").write_bytes(
        m3sr.METHODS["per-pixel"].weights.read_bytes()
    )
    SPECTRAL.use(path)
    yield path
    SPECTRAL.use(None)


def test_inside_explains_that_a_per_pixel_checkpoint_has_no_blocks(own_weights, cube):
    assert 'data-tab="Inside"' in SITE.markup(device="CPU")
    for name in ("branch", "branches", "spectral_influence"):
        assert "no such part" in ask(f"inside/{name}", scene=uploaded(cube)).error


def test_overwriting_a_served_checkpoint_changes_neither_results_nor_their_hash(own_weights, cube):
    def pinned():
        sheet = view("spectral/pinned", scene=uploaded(cube), pins="3.4.1.1")
        return sheet.charts["spectrum"].series[0]

    before = pinned()
    own_weights.write_bytes(m3sr.METHODS.default.weights.read_bytes())
    assert pinned() == before
    assert before["record"]["checkpoint_sha256"] == m3sr.METHODS["per-pixel"].sha256
    data = export(ExportSettings(scene=uploaded(cube), spectral_format="npy")).data
    result, record = (exports.folder(data["token"]) / name for name in data["names"][:2])
    np.testing.assert_allclose(np.load(result)[4, 3], before["y"], atol=1e-6)
    assert before["record"]["checkpoint_sha256"] in record.read_text()
