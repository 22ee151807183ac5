"""Each test is one lesson's "What to notice", checked on the arrays behind its pictures."""

import numpy as np
import pytest
from views import view


def lesson(name, **settings):
    sheet = view(f"learn/{name}", **settings)
    return sheet, [panel.values for panel in sheet.viewers[name].values()]


@pytest.mark.parametrize("step", range(1, 7))
def test_skipping_lines_gives_evenly_spaced_dimmer_copies(step):
    _, (head, _, folded) = lesson("aliasing", keep_every=step)
    np.testing.assert_allclose(
        folded, sum(np.roll(head, i * 240 // step, 1) for i in range(step)) / step, atol=1e-5
    )


def test_few_coefficients_hold_the_image(head):
    sheet, (sizes, kept, _) = lesson("sparsity", keep_percent=10)
    assert sheet.data["low_share"] > 0.9
    assert sheet.data["psnr"] > 35
    assert (kept > kept.min()).mean() == pytest.approx(0.1, abs=0.005)
    edges = np.hypot(*np.gradient(head[::2, ::2])) > 0.05
    assert (10 ** sizes[128:, :128])[edges].mean() > 5 * (10 ** sizes[128:, :128])[~edges].mean()


@pytest.mark.parametrize("cycles", [8, 32, 60, 68, 96, 120])
def test_plain_ll_makes_the_strongest_false_stripes_and_the_pyramid_the_weakest(cycles):
    sheet, _ = lesson("splits", stripe_cycles=cycles)
    false = sheet.data["false"]
    assert false["Plain LL"] > false["W-Laplacian"] > false["Laplacian pyramid"]
    kept = {series["label"]: np.array(series["y"]) for series in sheet.charts["splits"].series}
    assert (kept["Laplacian pyramid"] < kept["W-Laplacian"]).all()


def test_a_scan_smears_rightwards_and_guidance_restores_edges():
    details = []
    for step in (0.02, 0.15, 1):
        sheet, (head, plain, _) = lesson("scanning", step_size=step)
        assert np.average(np.arange(256), weights=plain.sum(0)) > np.average(
            np.arange(256), weights=head.sum(0)
        )
        assert sheet.data["guided"] > sheet.data["plain"] + 0.3
        details.append(sheet.data["plain"])
    assert details[0] < details[1] < details[2]


@pytest.mark.parametrize("amount", [-1, 0.8])
def test_metamers_match_in_daylight_only_and_get_one_spectrum(amount):
    sheet, _ = lesson("metamers", hidden_amount=amount)
    a, b, estimate_a, estimate_b = (
        np.array(series["y"]) for series in sheet.charts["metamers"].series
    )
    assert sheet.data["D65"] < 0.01
    assert sheet.data["FL11"] > 3
    assert b.min() > 0
    assert np.abs(estimate_a - estimate_b).max() < np.abs(a - b).max() / 10


def test_a_lesion_survives_2x_and_not_16x():
    gentle, severe = (lesson("lesion", lesion_acceleration=r)[0].data for r in (2, 16))
    assert gentle["kept"] > 0.7
    assert severe["kept"] < 0.5  # "Most of it is gone."
    assert severe["worst"] >= 1
