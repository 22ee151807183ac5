"""Several coils, phase, and pixels that are not square."""

import nibabel
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from views import uploaded, view

import hifi


@pytest.fixture(scope="module")
def array(head):
    """Coil images with a phase of their own, (10, 64, 64), and their true maps."""
    maps = hifi.simulated_maps(10, (64, 64)).numpy()
    return head[::4, ::4] * np.exp(1j * np.linspace(-1, 1, 64)) * maps, maps


def test_simulated_coils_are_labelled_and_fit_a_laptop(visit):
    visitor = visit()
    expect(visitor.control("rival").locator("[value=grappa]")).to_be_disabled()
    for name, value in (("coils", 4), ("mask", "clinical"), ("rival", "grappa")):
        visitor.set(name, value)
    expect(visitor.panel("mri", "kspace")).to_contain_text("4 simulated coils")
    assert visitor.caption("mri", "kspace").startswith("3.12×")  # 64 columns, and 18 in the centre.
    assert "dB" in visitor.caption("mri", "grappa")
    expect(visitor.page.locator("[data-viewer=mri] figure:visible")).to_have_count(9)
    expect(visitor.page.locator("[data-viewer=mri]")).to_be_in_viewport(ratio=1)

    visitor.set("mask", "radial")
    expect(visitor.panel("mri", "grappa")).to_contain_text("a mask of whole columns")
    expect(visitor.panel("mri", "grappa-error")).to_contain_text("No result")
    assert "dB" in visitor.caption("mri", "hifi-mamba")
    titles = visitor.open("coils").locator("figure:visible .title")
    names = [f"{kind} {n}" for kind in ("Simulated coil", "Estimated map") for n in range(1, 5)]
    expect(titles).to_have_text(names)
    expect(visitor.open("phase").locator("figure:visible")).to_have_count(3)


def test_a_files_own_coils_are_shown_and_never_replaced(array):
    images, maps = array
    settings = {"acquisition": uploaded(hifi.to_kspace(images)), "coils": 4, "acceleration": 2}
    assert (
        view("mri/acquisition", **settings).viewers["mri"]["kspace"].title == "k-space of 10 coils"
    )
    sheet = view("mri/coils", first_coil=9, **settings)
    shown, estimated = (list(sheet.viewers[x].values()) for x in ("coil_images", "coil_maps"))
    assert [panel.title for panel in shown] == ["Coil 9", "Coil 10"]
    np.testing.assert_allclose([panel.values for panel in shown], np.abs(images[8:]), atol=1e-5)
    tissue = np.abs(images).sum(0) > 0.5
    assert np.abs(estimated[1].values - np.abs(maps[9]))[tissue].mean() < 0.03

    phase = view("mri/coils", coil_part="phase", **settings).viewers["coil_images"]["0"].values
    seen = ~np.isnan(phase)
    assert 0.1 < seen.mean() < 0.6
    np.testing.assert_allclose(
        np.exp(1j * phase[seen]), np.exp(1j * np.angle(images[0][seen])), atol=1e-3
    )


def test_the_phase_is_the_datas_own(head):
    phase = np.linspace(-2, 2, 64) * np.ones((64, 1))
    image = uploaded(hifi.to_kspace((head[::4, ::4] + 0.1) * np.exp(1j * phase)))
    panels = view("mri/phases", acquisition=image, acceleration=2).viewers["phases"]
    np.testing.assert_allclose(panels["Reference"].values, phase, atol=1e-4)
    assert np.nanmedian(np.abs(panels["HiFi-Mamba (ours)"].values - phase)) < 0.1


@pytest.mark.parametrize("rows", [False, True])
def test_inside_shows_the_one_pass_over_all_coils(array, rows):
    columns = hifi.make_mask("equispaced", (64, 64), 2)
    mask = uploaded(np.broadcast_to(columns, (64, 64)).T) if rows else "equispaced"
    settings = {"acquisition": uploaded(hifi.to_kspace(array[0])), "mask": mask}
    result = view("mri/network", **settings).viewers["mri"]["hifi-mamba"]
    inside = view("inside/mri_silenced", **settings).viewers["mri_silenced"]["whole"]
    np.testing.assert_allclose(inside.values.T if rows else inside.values, result.values, atol=1e-3)
    assert result.caption.startswith(f"{inside.caption} · ")
    assert "all 10 coils" in view("inside/part", **settings).text["inside_mri_notes"]


def test_pixels_are_drawn_and_saved_at_their_true_aspect(visit, tmp_path, slices):
    affine = np.diag([-1, -2.5, 3, 1])  # 48 columns of 1 mm, and 40 rows of 2.5.
    nibabel.save(nibabel.Nifti1Image(slices.T + 500, affine), tmp_path / "tall.nii")
    visitor = visit()
    visitor.upload("acquisition", tmp_path / "tall.nii")
    expect(visitor.panel("mri", "reference")).to_contain_text("40 × 48")
    expect(visitor.page.locator("[data-viewer=mri]")).to_be_in_viewport(ratio=1)
    picture = visitor.panel("mri", "reference").locator(".picture")
    width, height = picture.evaluate(
        """(c) => [[0, c.height / 2, c.width, 1], [c.width / 2, 0, 1, c.height]]
            .map((line) => c.getContext("2d").getImageData(...line).data)
            .map((data) => data.filter((alpha, i) => i % 4 === 3 && alpha).length)"""
    )
    assert width / height == pytest.approx(48 / 100, abs=0.01)

    save = visitor.page.locator("[data-viewer=mri]").get_by_label("Save figure")
    grey = np.asarray(Image.open(visitor.download(save)).convert("L"))[:, :380] < 255
    row = np.flatnonzero(grey[300])
    column = (
        np.flatnonzero(grey[300:, row[0] + 1] == 0)[0]
        + np.flatnonzero(grey[300::-1, row[0] + 1] == 0)[0]
    )
    assert (row[-1] - row[0]) / column == pytest.approx(48 / 100, abs=0.02)
