"""Cameras, error bars and maps, on the page and the HTTP API."""

import re

import numpy as np
import pytest
from dngs import write_dng
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from playwright.sync_api import expect
from views import ask, uploaded, view

import m3sr
from freqlab.server.wire import pack
from freqlab.tabs.spectral.current import scene_of
from freqlab.tabs.spectral.settings import SceneSettings
from m3sr.physics.camera import response_to
from m3sr.physics.colorimetry import XYZ_TO_SRGB
from m3sr.physics.materials import CHART

BULB = m3sr.Camera(m3sr.sensitivity("nikon-d5100"), m3sr.illuminant("A"))


@pytest.fixture
def table(tmp_path):
    np.savetxt(path := tmp_path / "mine.csv", np.column_stack([m3sr.WAVELENGTHS, BULB.sensitivity]))
    return path


def test_the_shaded_band_is_the_librarys():
    bounds = m3sr.interval(scene_of(SceneSettings(scene="marbles")).rgb)
    sheet = view("spectral/pointed", scene="marbles", pins="90.30.1.1_20.40.300.100")
    pixel, region = sheet.charts["spectrum"].series[:2]
    for edge, whole in zip(("low", "high"), bounds, strict=True):
        np.testing.assert_allclose(pixel[edge], whole[30, 90], rtol=1e-4)
        np.testing.assert_allclose(region[edge], whole[40:140, 20:320].mean((0, 1)), rtol=1e-3)


def test_a_cube_shows_what_its_camera_costs(cube):
    taken = {"scene": uploaded(cube), "camera": "nikon-d5100", "lamp": "A"}
    found = m3sr.reconstruct(m3sr.photograph(cube, BULB), camera=BULB).clip(0, 1)
    sheet = view("spectral/against_truth", spectral_rival="wiener", **taken)
    assert f"this way, {m3sr.psnr(found, cube):.2f} dB" in sheet.text["camera_cost"]
    assert "Wiener estimation error" in sheet.viewers["truth"]
    assert view("spectral/relight", **taken).viewers["relight"]["difference"].values.mean() < 0.05
    curves = [each["y"] for each in view("spectral/doubt", **taken).charts["plausible"].series]
    np.testing.assert_allclose(
        response_to(curves, BULB), [response_to(curves[0], BULB)] * 4, atol=1e-3
    )


def test_the_angle_is_zero_at_its_pin_and_black_has_none(photo):
    scene = uploaded(photo)
    angles = view("spectral/maps", scene=scene, pins="30.20.1.1").viewers["maps"]["angle"].values
    assert angles[20, 30] < 0.01 < np.median(angles)
    for name in ("maps", "doubt"):
        pack(view(f"spectral/{name}", scene=uploaded(0 * photo)))


def test_a_visitor_names_no_file(table):
    for name in ("camera", "lamp", "reference"):
        assert "Choose from" in ask("spectral/maps", **{name: str(table)}).error


def test_the_api_takes_cameras_and_gives_error_bars(server, tmp_path, table, cube):
    np.save(photo := tmp_path / "linear.npy", raw := m3sr.photograph(cube, BULB))
    client, options = Client(server.url, verbose=False), {"linear": True, "api_name": "/spectral"}
    files, _ = client.predict(
        handle_file(photo), camera_file=handle_file(table), light="A", interval=0.9, **options
    )
    expected = (m3sr.reconstruct(raw, camera=BULB), *m3sr.interval(raw, camera=BULB))
    np.testing.assert_allclose([np.load(x) for x in files[::2]], expected, atol=1e-3)
    with pytest.raises(AppError, match="Unknown camera"):
        client.predict(handle_file(photo), camera=str(table), **options)


def test_a_raw_file_is_calibrated_by_clicking(visit, tmp_path, table):
    raw = 0.5 * response_to(CHART, BULB).reshape(4, 6, 3).repeat(30, 0).repeat(30, 1)
    visitor = visit("tab=Spectral")
    page, notes = visitor.page, visitor.page.locator("[data-text=spectral_notes]")
    visitor.upload("scene", write_dng(tmp_path / "a.dng", raw, BULB.white, XYZ_TO_SRGB))
    expect(notes).to_contain_text("the file's own colour matrix")
    page.get_by_role("button", name="Camera and light").click()
    visitor.upload("camera", table)
    expect(notes).to_contain_text(re.compile(r"taken as 28\d0 K"))

    page.get_by_role("button", name="Pick a grey patch").click()
    visitor.drag("spectral", "photo", (0.08, 0.88), (0.08, 0.88))
    expect(notes).to_contain_text("flat reflectance of 0.9")
    page.get_by_role("button", name="Pick a ColorChecker").click()
    for corner in ((0.08, 0.12), (0.92, 0.12), (0.92, 0.88), (0.08, 0.88)):
        visitor.drag("spectral", "photo", corner, corner)
    expect(notes).to_contain_text(re.compile(r"fitted to 24 patches.*ΔE2000 0\.\d\d on average"))
    expect(page.locator("#pins li")).to_have_count(0)

    rows = visitor.table(page.locator("[data-chart=spectrum]"))
    assert all(float(x["low"]) <= float(x["Reflectance"]) <= float(x["high"]) for x in rows)
    expect(visitor.open("doubt")).to_contain_text("only for materials like those it was trained on")
    expect(page.locator("[data-fold=doubt]").get_by_role("img", name="Metamer 3")).to_be_visible()
    expect(visitor.open("relight")).to_contain_text("no evidence of accuracy")
    visitor.open("spectral-export").get_by_label("With the 90% interval").check()
    expect(visitor.export("spectral-export").filter(has_text="-high.hdr")).to_have_count(1)


def test_an_uploaded_camera_stays_out_of_links(visit, table):
    visitor = visit("tab=Spectral&scene=chart")
    visitor.upload("camera", table)
    expect(visitor.page).to_have_url(re.compile("uploads=camera"))
    assert "upload-" not in visitor.page.url
