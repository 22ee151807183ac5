import re
from urllib.parse import urlsplit

import nibabel
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import hifi
import m3sr
from freqcore.bundled import bundled
from hifi.evaluation import evaluate
from m3sr.files import read_scene

SHOWN = ("zero-filled", "compressed-sensing", "hifi-mamba")


def number(text):
    return float(re.search(r"[\d.]+", text)[0])


def problem(visitor):
    return visitor.page.locator(".problem:visible").first


def test_arrival_shows_a_real_result_without_scrolling(visit, head):
    visitor = visit()
    for method in SHOWN:
        assert number(visitor.caption("mri", method)) == pytest.approx(
            evaluate([head], 4, method=method).psnr, abs=0.06
        )
    errors = [visitor.panel("mri", f"{method}-error") for method in SHOWN]
    (bar,) = {panel.locator(".bar").text_content() for panel in errors}
    assert "|error|" in bar
    expect(visitor.page.locator("[data-viewer=mri] figure:visible")).to_have_count(9)
    box = visitor.page.locator("[data-viewer=mri]").bounding_box()
    assert box["y"] + box["height"] <= 768
    expect(
        visitor.page.get_by_text("not for diagnosis").locator("visible=true")
    ).to_be_in_viewport()
    visitor.tab("Spectral")
    expect(visitor.page.locator("[data-chart=spectrum]")).to_be_in_viewport(ratio=1)


def test_the_last_setting_wins(visit, head):
    visitor = visit()
    visitor.control("mask").select_option("radial")
    visitor.control("acceleration").focus()
    for _ in range(12):
        visitor.page.keyboard.press("ArrowRight")
    visitor.settle()
    assert visitor.caption("mri", "kspace").startswith("10.00×")
    assert number(visitor.caption("mri", "hifi-mamba")) == pytest.approx(
        evaluate([head], 10, mask="radial").psnr, abs=0.06
    )
    assert visitor.page.locator("[data-viewer=mri] .stale").count() == 0


def test_cheap_panels_do_not_wait_for_the_network(visit):
    visitor, held = visit(), []
    visitor.page.route("**/mri/network", lambda route: held.append(route))
    for acceleration in ("8", "2"):
        visitor.control("acceleration").fill(acceleration)
        expect(visitor.panel("mri", "kspace")).to_contain_text(f"{acceleration}.0")
    expect(visitor.panel("mri", "hifi-mamba")).to_have_class("stale")
    expect(visitor.panel("mri", "hifi-mamba")).to_have_css("opacity", "0.5")
    visitor.page.unroute_all(behavior="ignoreErrors")


def test_hover_zoom_window_wipe_and_save_need_no_server(visit):
    visitor = visit()
    assert visitor.views_asked_for()
    stored = np.asarray(Image.open(bundled("assets") / "mri/head.png"))
    visitor.point("mri", "hifi-mamba", 0.45, 0.4)
    visitor.settle()
    x, y, value = map(
        float,
        re.findall(r"[\d.]+", visitor.panel("mri", "reference").locator(".value").text_content()),
    )
    assert (x, y) == pytest.approx((0.45 * 256, 0.4 * 256), abs=2)
    assert value == stored[int(y), int(x)]

    tools, seen = visitor.page.locator("[data-viewer=mri]"), set()
    actions = [
        lambda: None,
        lambda: [tools.get_by_label("Zoom in").click() for _ in range(3)],
        lambda: visitor.drag("mri", "zero-filled", (0.3, 0.3), (0.6, 0.7)),
        lambda: tools.get_by_label("Window top").fill("0.8"),
    ]
    for action in actions:
        action()
        visitor.page.mouse.move(0, 0)
        visitor.settle()
        seen.add(visitor.pixels("mri", "reference"))
    assert len(seen) == len(actions)
    row = (
        visitor.panel("mri", "reference")
        .locator(".picture")
        .evaluate("(canvas) => [...canvas.getContext('2d').getImageData(0, 100, 256, 1).data]")
    )
    assert 10 < np.count_nonzero(np.diff(row[::4])) <= 256 / 8 + 1  # Enlarged pixels stay flat.

    assert Image.open(visitor.download(tools.get_by_label("Save figure"))).width == 1920
    tools.get_by_label("Wipe between two panels").click()
    expect(visitor.panel("mri", "wipe")).to_contain_text("Reference | HiFi-Mamba")
    before = visitor.pixels("mri", "wipe")
    tools.get_by_label("Wipe position").fill("0.1")
    visitor.settle()
    assert visitor.pixels("mri", "wipe") != before
    assert visitor.views_asked_for() == []


def test_drawing_and_erasing_change_the_mask(visit):
    visitor, rates = visit("mask=blank"), []
    for tool in (None, "Draw", "Erase"):
        if tool:
            visitor.page.get_by_role("button", name=tool, exact=True).click()
        visitor.drag("mri", "kspace", (0.2, 0.5), (0.4 if tool == "Erase" else 0.8, 0.5))
        rates.append(number(visitor.caption("mri", "kspace")))
    assert rates[0] > rates[2] > rates[1]
    assert rates[1] == pytest.approx(256**2 / (0.6 * 256 * 9), rel=0.15)
    for button, rate in zip(("Clear drawing", "Undo", "Undo"), (0, 2, 1), strict=True):
        visitor.page.get_by_role("button", name=button).click()
        visitor.settle()
        assert number(visitor.caption("mri", "kspace")) == rates[rate]


def test_subbands_frequency_and_sweep(visit):
    visitor = visit("acquisition=abdomen&subbands_show=error&levels=2&family=db2")
    panels = visitor.open("subbands").locator("figure:visible")
    shares = [
        number(text)
        for text in panels.locator(".caption").all_text_contents()
        if "split" not in text
    ]
    assert (len(shares), sum(shares)) == (7, pytest.approx(100, abs=0.5))
    expect(visitor.open("frequency").get_by_role("img")).to_have_accessible_name(
        re.compile("HiFi-Mamba")
    )

    sweep = visitor.open("sweep")
    sweep.get_by_text("Run the sweep").dblclick()
    expect(sweep).to_contain_text("Cancelled.")
    sweep.get_by_text("Run the sweep").click()
    expect(sweep).to_contain_text("Done.")
    rows = visitor.table(sweep.locator("[data-chart=sweep_psnr]"))
    psnr = [float(row["PSNR (dB)"]) for row in rows if row["method"] == "hifi-mamba"]
    assert len(psnr) == 8
    assert psnr[0] > psnr[4] > psnr[7]


def test_a_bad_file_then_a_volume_and_its_export(visit, tmp_path, slices):
    visitor, name = visit(), "<b onmouseover=x>scan,1.nii"
    visitor.upload("acquisition", {"name": name, "mimeType": "text/plain", "buffer": b"not a scan"})
    expect(problem(visitor)).to_contain_text("cut short, damaged")
    expect(visitor.control("acquisition").locator("option:checked")).to_have_text(name)

    nibabel.save(nibabel.Nifti1Image(slices.T, np.diag([-1, -1, 3, 1])), tmp_path / "scan.nii.gz")
    visitor.upload("acquisition", tmp_path / "scan.nii.gz")
    expect(problem(visitor)).to_have_count(0)
    expect(visitor.control("slice")).to_have_value("1")
    before = visitor.pixels("mri", "reference")
    visitor.set("slice", 2)
    assert visitor.pixels("mri", "reference") != before

    np.save(tmp_path / "mask.npy", np.arange(48) % 3 == 0)
    visitor.page.get_by_text("More options").click()
    visitor.upload("mask", tmp_path / "mask.npy")
    assert visitor.caption("mri", "kspace").startswith("3.00×")
    saved = visitor.download(visitor.export("mri-export").first).rename(tmp_path / "out.nii.gz")
    assert nibabel.load(saved).shape == slices.T.shape


def test_undersampled_data_has_no_scores_and_says_why(visit, tmp_path, slices):
    np.save(tmp_path / "k.npy", hifi.to_kspace(slices) * hifi.make_mask("equispaced", (40, 48), 2))
    visitor = visit("coils=2")
    visitor.upload("acquisition", tmp_path / "k.npy")
    expect(visitor.control("coils")).to_have_value("1")
    expect(visitor.page.locator("[data-text=mri_notes]")).to_contain_text(
        re.compile("3 coils.*no scores or error maps")
    )
    assert re.fullmatch(r"\d+ ms", visitor.caption("mri", "hifi-mamba"))
    expect(visitor.panel("mri", "hifi-mamba-error")).to_have_attribute("hidden", "")
    expect(visitor.control("acceleration")).to_be_disabled()


def test_what_a_file_leaves_unsaid_can_be_said_and_goes_with_it(visit, tmp_path, slices):
    np.save(tmp_path / "k.npy", hifi.to_kspace(slices).transpose(2, 1, 0))
    visitor = visit()
    visitor.upload("acquisition", tmp_path / "k.npy")
    visitor.page.get_by_text("More options").click()
    visitor.control("axes").fill("column,row,slice")
    visitor.control("axes").press("Enter")
    expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
    expect(visitor.control("slice")).to_be_visible()
    before = visitor.pixels("mri", "reference")
    visitor.set("shift", "image")
    assert visitor.pixels("mri", "reference") != before
    visitor.set("acquisition", "head")
    assert [visitor.control(name).input_value() for name in ("axes", "shift")] == ["", ""]


def test_pixels_with_no_data_are_shown_as_such_and_not_counted(visit, tmp_path, cube):
    np.save(tmp_path / "gaps.npy", np.where(np.arange(77)[:, None] < 20, np.nan, cube))
    visitor = visit("tab=Spectral")
    visitor.upload("scene", tmp_path / "gaps.npy")
    visitor.point("spectral", "truth", 0.1, 0.5)
    expect(visitor.panel("spectral", "truth").locator(".value")).to_contain_text("no data")
    scene = read_scene(tmp_path / "gaps.npy")
    error = (m3sr.reconstruct(scene.rgb) - scene.cube)[:, 20:, 15]
    assert number(visitor.caption("spectral", "error")) == pytest.approx(
        np.sqrt(np.mean(error**2)), abs=1e-4
    )


def test_bands_spectra_and_pins(visit):
    visitor = visit("tab=Spectral&scene=marbles")
    scene, chart = (
        read_scene(bundled("assets") / "scenes/marbles.npz"),
        visitor.page.locator("[data-chart=spectrum]"),
    )
    assert visitor.views_asked_for()
    before = visitor.pixels("spectral", "estimate")
    visitor.set("band", 650)
    assert visitor.pixels("spectral", "estimate") != before
    expect(visitor.panel("spectral", "error")).to_contain_text("650 nm")
    visitor.point("spectral", "truth", 0.25, 0.5)
    expect(chart.get_by_role("img")).to_have_accessible_name(
        re.compile(r"Pixel \(9[56], 12[78]\), truth")
    )
    visitor.drag("spectral", "photo", (0.1, 0.1), (0.1, 0.1))
    visitor.page.keyboard.down("Shift")
    visitor.drag("spectral", "photo", (0.3, 0.3), (0.5, 0.6))
    visitor.page.keyboard.up("Shift")
    for field, value in (("x", "90"), ("y", "30"), ("size", "12")):
        visitor.page.locator(f"#pin-{field}").fill(value)
    visitor.page.keyboard.press("Enter")
    expect(visitor.page.locator("#pins li")).to_have_text(
        [re.compile(r"1: \("), re.compile(r"2: 7\d × 7\d"), re.compile("3: 12 × 12")]
    )
    assert set(visitor.views_asked_for()) <= {"spectral/pointed"}

    rows = visitor.table(chart)
    for method, cube in (("m3sr", m3sr.reconstruct(scene.rgb)), ("truth", scene.cube)):
        found = [
            (row["Reflectance"], row["standard deviation"])
            for row in rows
            if (row["x"], row["y"], row["width"], row["method"]) == ("90", "30", "12", method)
        ]
        region = cube[30:42, 90:102]
        np.testing.assert_allclose(
            np.array(found, float).T, [region.mean((0, 1)), region.std((0, 1))], atol=1e-4
        )

    expect(visitor.open("bands").locator("figure:visible")).to_have_count(31)
    expect(visitor.open("truth")).to_contain_text(f"{m3sr.METHODS.baseline.label}: spectral angle")
    expect(visitor.open("band-subbands")).to_contain_text("Estimate, 650 nm")
    expect(visitor.open("relight")).to_contain_text("Truth, relit")


def test_a_photo_by_upload_paste_and_webcam(visit, tmp_path, photo):
    visitor = visit("tab=Spectral")
    Image.fromarray(photo).resize((1500, 1000)).save(tmp_path / "large.jpg")
    visitor.upload("scene", tmp_path / "large.jpg")
    expect(visitor.panel("spectral", "photo")).to_contain_text(
        "1000 × 1500, previewed at 500 × 750"
    )
    visitor.page.evaluate(
        """async () => {
            const canvas = new OffscreenCanvas(30, 20);
            canvas.getContext("2d").fillRect(0, 0, 9, 9);
            const clipboardData = new DataTransfer();
            clipboardData.items.add(new File([await canvas.convertToBlob()], "image.png"));
            document.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }"""
    )
    expect(visitor.panel("spectral", "photo")).to_contain_text("20 × 30")
    visitor.page.get_by_text("Webcam…").click()
    visitor.page.wait_for_function("document.querySelector('#webcam-dialog video').videoWidth > 0")
    visitor.page.get_by_text("Take the photo").click()
    expect(visitor.panel("spectral", "photo")).to_contain_text("480 × 640")
    visitor.set("scene", "chart")
    visitor.open("spectral-export")
    visitor.set("spectral_format", "npy")
    assert np.load(visitor.download(visitor.export("spectral-export").first)).shape == (
        256,
        384,
        31,
    )


def test_inside_follows_the_current_inputs(visit):
    visitor = visit("acceleration=8&scene=chart")
    score = visitor.caption("mri", "hifi-mamba").split(" · ")[0]
    visitor.tab("Inside")
    before = visitor.pixels("part", "all")
    visitor.page.get_by_role("radio", name="Unit 8").check()
    visitor.page.get_by_role("radio", name="Guided scan").check()
    expect(visitor.panel("part", "all")).to_contain_text("Low stream, scanned")
    assert visitor.pixels("part", "all") != before
    visitor.open("streams")
    assert visitor.caption("streams", "estimate").startswith(f"{score} · SSIM")
    expect(visitor.open("groups").locator("figure:visible")).to_have_count(9)
    visitor.open("mri-silence").get_by_label("Silence data consistency").check()
    expect(visitor.panel("mri_silenced", "silenced")).to_contain_text("Without consistency")
    assert number(visitor.caption("mri_silenced", "silenced")) < number(score) - 1

    visitor.open("inside-m3sr").get_by_label("MPF block 3").check()
    visitor.open("branches")
    assert sum(
        number(visitor.caption("branches", name)) for name in ("spatial", "frequency", "spectral")
    ) == pytest.approx(1, abs=0.002)
    visitor.open("spectral-silence").get_by_label("Silence the spatial branch").check()
    expect(visitor.panel("spectral_silenced", "silenced")).to_contain_text("Without spatial")
    visitor.open("influence")
    before = visitor.pixels("mri_influence", "scan")
    visitor.drag("mri_influence", "input", (0.3, 0.7), (0.3, 0.7))
    assert float(visitor.control("mri_y").input_value()) == pytest.approx(70, abs=1)
    assert visitor.pixels("mri_influence", "scan") != before


def test_a_link_restores_the_view(visit):
    lecturer = visit(permissions=["clipboard-read", "clipboard-write"])
    for name, value in (
        ("acquisition", "shoulder"),
        ("mask", "spiral"),
        ("acceleration", 6),
    ):
        lecturer.set(name, value)
    lecturer.page.get_by_role("button", name="Erase").click()
    lecturer.drag("mri", "kspace", (0.1, 0.2), (0.7, 0.4))
    lecturer.page.locator("[data-viewer=mri]").get_by_label("Zoom in").click()
    lecturer.settle()
    expected = lecturer.pixels("mri", "hifi-mamba")
    lecturer.tab("Spectral")
    lecturer.set("scene", "chart")
    lecturer.set("band", 450)
    lecturer.drag("spectral", "photo", (0.4, 0.4), (0.4, 0.4))
    lecturer.open("relight")
    lecturer.page.get_by_text("Copy link").click()

    student = visit(urlsplit(lecturer.page.evaluate("navigator.clipboard.readText()")).query)
    expect(student.panel("spectral", "estimate")).to_contain_text("450 nm")
    expect(student.page.locator("#pins")).to_have_text(
        lecturer.page.locator("#pins").text_content()
    )
    expect(student.page.locator("[data-fold=relight]")).to_have_attribute("open", "")
    student.tab("MRI")
    assert student.pixels("mri", "hifi-mamba") == expected


def test_a_link_from_before_the_renaming_still_opens(visit):
    wipe = '{"wipe":{"left":"reference","right":"compressed-sensing","at":0.5}}'
    visitor = visit(f"scan=shoulder&mask=random&folds=frequency&mri_view={wipe}")
    expect(visitor.control("acquisition")).to_have_value("shoulder")
    expect(visitor.panel("mri", "wipe")).to_contain_text("Reference | Compressed sensing")
    expect(visitor.page).to_have_url(re.compile(r"\?acquisition=shoulder&mask=random"))


def test_a_mangled_link_still_opens(visit):
    visitor = visit(
        "acquisition=nothing&acceleration=x&mri_view={%22zoom&tab=Nope&pins=9999.1&folds=what"
    )
    assert "dB" in visitor.caption("mri", "hifi-mamba")


def test_two_visitors_never_see_each_others_data(visit, tmp_path, slices):
    visitors = visit(), visit()
    for number_, visitor in enumerate(visitors):
        (tmp_path / str(number_)).mkdir()
        np.save(tmp_path / str(number_) / "same name.npy", slices[number_, : 30 + number_])
        visitor.page.locator("[data-upload=acquisition]").set_input_files(
            tmp_path / str(number_) / "same name.npy"
        )
    for number_, visitor in enumerate(visitors):
        visitor.page.bring_to_front()
        expect(visitor.panel("mri", "reference")).to_contain_text(f"{30 + number_} × 48")
        visitor.set("acceleration", 2)
        expect(visitor.page).to_have_url(re.compile(r"\?acceleration=2&uploads=acquisition$"))
    assert visit().caption("mri", "reference").startswith("256 × 256")


def test_the_keyboard_reaches_pixels_and_pins(visit):
    visitor = visit("tab=Spectral&scene=chart")
    visitor.panel("spectral", "photo").get_by_role("img").focus()
    for key in ("+", "ArrowRight", "Shift+ArrowDown", "Enter"):
        visitor.page.keyboard.press(key)
    expect(visitor.page.locator("#pins")).to_contain_text("(193, 138)")


def test_a_phone_in_dark_mode(visit):
    visitor = visit(width=390, height=844, color_scheme="dark", has_touch=True)
    for tab in ("Spectral", "Inside", "Learn", "MRI"):
        visitor.tab(tab)
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 390
        picture = visitor.page.locator(".picture:visible").first
        assert picture.bounding_box()["width"] > (150 if tab in ("MRI", "Spectral") else 60)
        if tab != "Learn":  # It opens with words.
            expect(picture).to_be_in_viewport()
    ink = (
        visitor.panel("mri", "reference")
        .locator(".title")
        .evaluate("(title) => getComputedStyle(title).color")
    )
    assert number(ink) > 200
