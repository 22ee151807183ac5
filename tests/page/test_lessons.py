"""Each test is what one part of the story claims, checked on the arrays behind its pictures."""

import json
import re

import numpy as np
import pytest
import torch
from views import ask, uploaded, view

import hifi
import m3sr
from freqcore.bundled import shipped
from freqlab.lessons import ablations, evidence, scanning
from freqlab.lessons.glossary import glossary
from freqlab.page import SITE
from freqlab.server import wire
from freqlab.server.site import settings_of
from hifi.acquisition import Sampling, acquire
from hifi.network import blocks
from hifi.volume import Volume

MARKUP = SITE.markup(device="CPU")
LESSONS = [name for name in SITE.views if name.startswith("learn/")]


def lesson(name, **settings):
    sheet = view(f"learn/{name}", **settings)
    return sheet, [panel.values for panel in sheet.viewers.get(name, {}).values()]


def series(sheet):
    (chart,) = sheet.charts.values()
    return {each["label"]: np.array(each["y"]) for each in chart.series}


def right_choice(name):
    """The words on the button that the page will tick."""
    start, part = re.search(
        rf'<article([^>]*data-view="{name}"[^>]*)>(.*?)</art', MARKUP, re.S
    ).groups()
    stated = re.search(r'data-answer="(\w+)"', start)
    answer = stated[1] if stated else view(f"learn/{name}").data["answer"]
    return re.search(rf'value="{answer}">([^<]*)<', part)[1]


def middle(image, axis):
    return np.average(np.arange(image.shape[axis]), weights=image.sum(1 - axis))


def steepness(image):
    return np.hypot(*np.gradient(image)).mean()


@pytest.mark.parametrize("cut", [0.01, 0.06, 0.3])
def test_1a_low_and_high_add_up_to_the_image(head, cut):
    _, (image, low, high, *_) = lesson("low_high", cut=cut)
    np.testing.assert_allclose(image, head, atol=1e-6)
    np.testing.assert_allclose(low + high, head, atol=1e-6)


def test_1a_low_has_the_energy_and_high_the_edges(head):
    sheet, (_, low, high, *_) = lesson("low_high")
    said = float(re.search(r"hold ([\d.]+)%", sheet.text["low_high_found"])[1])
    assert said == pytest.approx(100 * (low**2).sum() / (head**2).sum(), abs=2)
    assert steepness(high) > 1.5 * steepness(low)
    assert right_choice("low_high") == "Most of it"


def test_1b_from_afar_the_low_frequencies_win_and_close_up_the_high():
    _, (image, photo, mixed, _) = lesson("hybrid")
    own, theirs = (
        np.corrcoef(np.diff(mixed).ravel(), np.diff(x).ravel())[0, 1] for x in (image, photo)
    )
    assert theirs > 0.9 > 0.3 > own
    assert right_choice("hybrid") == "The MR image"


@pytest.mark.parametrize("step", range(1, 7))
def test_2a_skipping_lines_gives_evenly_spaced_dimmer_copies(step):
    _, (head, _, folded) = lesson("aliasing", keep_every=step)
    copies = sum(np.roll(head, i * 240 // step, 1) for i in range(step))
    np.testing.assert_allclose(folded, copies / step, atol=1e-5)
    assert right_choice("aliasing") == "Copies of it overlap"


def test_2b_the_middle_spares_the_low_part_until_it_is_taken_away():
    kept, gone = (lesson("damage", centre_columns=count)[0].data for count in (12, 0))
    assert kept["low"] < 0.01 < 0.3 < kept["high"]
    assert gone["low"] > 0.3
    assert right_choice("damage") == "Mostly the high part"


def test_2c_coils_part_the_copies_at_a_cost_in_noise():
    scores = {}
    for count in (1, 3, 8, 12):
        sheet, (*_, solved) = lesson("unfolding", coil_count=count)
        scores[count] = hifi.psnr(solved, lesson("aliasing")[1][0])
        assert sheet.data["growth"] > 3
    assert scores[1] < 20
    assert scores[3] < 25 < 30 < scores[8] < scores[12]
    assert right_choice("unfolding") == "Yes, but the noise grows"


@pytest.mark.parametrize(("across", "down"), [(60, 35), (4, 96), (51, 52)])
def test_3a_a_spot_changes_few_wavelet_coefficients_and_they_follow_it(across, down):
    sheet, (*_, changed) = lesson("places", spot_x=across, spot_y=down)
    assert 10 <= sheet.data["counts"]["wavelet"] <= 26 < 2000 < sheet.data["counts"]["fourier"]
    for subband in (x for half in np.split(changed, 2) for x in np.split(half, 2, axis=1)):
        place = np.unravel_index(subband.argmax(), subband.shape)
        assert place == pytest.approx((0.64 * down, 0.64 * across), abs=2)
    assert right_choice("places") == "A dozen or two"


@pytest.mark.parametrize("cycles", [8, 32, 60, 68, 96, 120])
def test_3b_plain_ll_makes_the_strongest_false_stripes_and_the_pyramid_the_weakest(cycles):
    sheet, _ = lesson("splits", stripe_cycles=cycles)
    false, kept = sheet.data["false"], series(sheet)
    assert false["Plain LL"] > false["W-Laplacian"] > false["Laplacian pyramid"]
    assert (kept["Laplacian pyramid"] < kept["W-Laplacian"]).all()
    assert right_choice("splits") == "The pyramid"


@pytest.mark.parametrize("step", [0.05, 0.15, 1])
def test_4a_a_fixed_scan_smears_rightwards_and_is_a_low_pass_filter(step):
    sheet, (image, scanned) = lesson("fixed", step_size=step)
    assert middle(scanned, 1) > middle(image, 1) + 0.5
    (response,), keep = sheet.charts["fixed"].series, np.exp(-step)
    textbook = (1 - keep) / np.abs(1 - keep * np.exp(-2j * np.pi * np.array(response["x"])))
    np.testing.assert_allclose(response["y"], textbook, atol=2e-4)
    assert right_choice("fixed") == "It smears to the right"


@pytest.mark.parametrize("name", ["fixed", "selective"])
def test_4_the_players_numbers_obey_the_recurrence(name):
    data = lesson(name)[0].data
    (u,), (delta,), B, C, h, (y,) = (np.array(data["tracks"][x]) for x in ("u", "delta", *"BChy"))
    before = np.column_stack([data["before"], h[:, :-1]])
    expected = np.exp(np.outer(data["A"], delta)) * before + delta * B * u
    np.testing.assert_allclose(h, expected, atol=2e-4 * np.abs(h).max())
    np.testing.assert_allclose(y, (C * h).sum(0) + data["D"] * u, atol=2e-4 * np.abs(y).max())


def test_4b_the_walk_is_the_networks_own_scan(head, monkeypatch):
    outputs, scan, image = [], blocks.selective_scan, head[::4, ::4].copy()
    monkeypatch.setattr(
        blocks, "selective_scan", lambda *x, **k: outputs.append(scan(*x, **k)) or outputs[-1]
    )
    measurement, _ = acquire(Volume(image[None, None]), 0, Sampling()).prepared()
    units = scanning.selections(hifi.load().network, measurement, image)
    assert len(units) == len(outputs) > 1
    for unit, y in zip(units, outputs, strict=True):
        np.testing.assert_allclose(unit.walk.y.ravel(), y[0, :, unit.channel], atol=1e-4)


def test_4b_a_step_that_rises_at_edges_keeps_them_and_the_network_has_one():
    edge = np.repeat(np.float32([[0, 1]]), 40, axis=1)
    errors = [
        np.abs(scanning.running_average(edge, np.where(np.arange(80) == 40, x, 0.1)).y - edge).sum()
        for x in (3, 0.1, 0.01)
    ]
    assert errors == sorted(errors)
    assert right_choice("selective") == "Rise, and forget"
    sheet, (image, delta) = lesson("selective")
    slope = np.abs(np.gradient(image, axis=1))
    assert delta[slope > np.percentile(slope, 95)].mean() > 1.5 * delta[image > 0.1].mean()
    lower, same, higher = series(sheet)[""]
    assert higher > 0 < lower + same  # "Not every channel does it."


@pytest.mark.parametrize("step", [0.15, 0.25, 0.5])
def test_5a_two_streams_gain_most_in_the_highest_band_and_little_in_the_lowest(step):
    one, *two = series(lesson("bypass", bypass_step=step)[0]).values()
    for gain in (one - each for each in two):
        assert gain.argmax() == 3
        assert gain[0] < 2 < 20 < gain[3]
    assert right_choice("bypass") == "The highest band"


def test_5b_the_pair_is_what_it_is_called_and_its_scores_are_the_librarys(head):
    mask, scores = hifi.make_mask("equispaced", head.shape, 4), []
    for name, decoupled in (("one-stream", False), ("two-streams", True)):
        config = hifi.load(shipped(name)).network.config
        assert (config.split, config.guidance) == (decoupled, decoupled)
        result = hifi.reconstruct(hifi.to_kspace(head), mask, checkpoint=shipped(name))
        scores.append(hifi.psnr(np.abs(result), head))
    sheet, _ = lesson("pair")
    assert (
        "one stream {:.2f} dB, and two streams {:.2f} dB".format(*scores)
        in sheet.text["pair_found"]
    )
    assert ("within half a dB" in right_choice("pair")) == (np.ptp(scores) < 0.5)


def test_6a_four_scans_blur_and_drag_nothing():
    dot = np.zeros((65, 65), np.float32)
    dot[32, 32] = 1
    scans = scanning.in_four_directions(dot, 0.3)
    moves = {way: [round(middle(x, axis)) - 32 for axis in (0, 1)] for way, x in scans.items()}
    assert moves == {
        "rightwards": [0, 3],
        "downwards": [3, 0],
        "leftwards": [0, -3],
        "upwards": [-3, 0],
    }
    _, (_, low, _, _, _, *four, mean) = lesson("directions")
    np.testing.assert_allclose(mean, np.mean(four, axis=0))
    assert steepness(mean) < 0.6 * steepness(low)
    assert right_choice("directions") == "It blurs evenly, and stays in place"


def test_6b_the_heaviest_branch_is_the_checkpoints():
    block = m3sr.load().network.unet.blocks[2]
    assert right_choice("fusion").lower() == list(block.branches)[torch.argmax(block.logits)]


@pytest.mark.parametrize("amount", [-1, 0.8])
def test_6c_metamers_match_in_daylight_only_and_get_one_spectrum(amount):
    sheet, _ = lesson("metamers", hidden_amount=amount)
    a, b, estimate_a, estimate_b = series(sheet).values()
    assert sheet.data["differences"]["D65"] < 0.01 < 3 < sheet.data["differences"]["FL11"]
    assert b.min() > 0
    assert np.abs(estimate_a - estimate_b).max() < np.abs(a - b).max() / 10
    assert right_choice("metamers") == "One spectrum for both"


def test_7a_silencing_is_reported_as_inside_measures_it(head):
    sheet, (whole, unguided, _, no_high, *_) = lesson("silencing")
    inside = view("inside/mri_silenced", no_guidance=True).viewers["mri_silenced"]["silenced"]
    assert hifi.psnr(unguided, head) == pytest.approx(float(inside.caption.split()[0]), abs=0.06)
    change = hifi.psnr(unguided, head) - hifi.psnr(whole, head)
    assert ("rises" if change > 0 else "falls") in sheet.text["silencing_found"]
    assert (right_choice("silencing") == "It hardly moves") == (abs(change) < 0.5)
    assert hifi.psnr(no_high, head) < hifi.psnr(whole, head) - 3


@pytest.mark.parametrize(
    ("gap", "choice", "words", "summary"),
    [
        (
            -1,
            "Clearly worse",
            "what was left out helps. Its error is larger in the highest band",
            "Yes",
        ),
        (0, "Too close to call", "may well be luck", "Not by enough"),
        (1, "Clearly better", "did harm here. Its error is smaller in the highest band", "Not in"),
    ],
)
def test_7b_the_words_follow_the_runs_whichever_way_they_fall(
    monkeypatch, tmp_path, gap, choice, words, summary
):
    def variant(gap, luck):
        runs = [
            {"psnr": 30 + gap + x, "band_error": [10 ** (-(x + y) / 20) for y in (0, 0, 0, gap)]}
            for x in luck
        ]
        return {"label": "A variant", "parameters": 9, "runs": runs}

    full, other = variant(0, (0.05, -0.05, 0)), variant(gap, (0, 0.05, -0.04))
    study = {
        "mri": {"variants": {"full": full, "one-stream": other}},
        "spectral": {"variants": {"full": full, "no-frequency": other}},
    }
    (tmp_path / "ablations.json").write_text(json.dumps(study))
    monkeypatch.setattr(ablations, "bundled", lambda _: tmp_path)
    assert right_choice("training") == choice
    assert words in lesson("training")[0].text["training_found"]
    assert lesson("verdict")[0].text["verdict_found"].startswith(summary)


def test_7b_one_run_is_not_passed_off_as_a_finding():
    effect = ablations.Effect("x", "X", 9, 29, [29], -1, np.nan, np.nan, [1] * 4, [np.nan] * 4)
    assert "cannot tell that from luck" in evidence.finding(effect, "It")
    assert evidence.by_band(effect).startswith("No band")


@pytest.mark.parametrize("problem", ["mri", "spectral"])
def test_7b_every_shipped_ablation_stands_beside_silencing(problem):
    trained, silenced = lesson("training", evidence_of=problem)[0].data["tables"].values()
    full, *variants = ablations.effects(problem)
    assert [x["change"] for x in trained] == pytest.approx([x.psnr - full.psnr for x in variants])
    assert len({x["change"] for x in silenced}) == 3


def test_8_a_lesion_fades_at_every_step_though_less_than_by_zero_filling():
    network, zero_filled = series(view("learn/lesion_trend")).values()
    assert (np.diff(network) < 0).all()
    assert (network > zero_filled).all()
    assert network[0] > 95 > 60 > network[-1]
    assert lesson("lesions")[0].data["worst"] > 0.7  # Invented folds rival a spot.
    assert right_choice("lesions") == "Only part of it"


def test_the_steps_use_the_visitors_image_but_not_their_mask(slices, head):
    own = lesson("low_high", acquisition=uploaded(slices), slice=2)[1][0]
    assert own.shape == (256, 256)
    assert np.corrcoef(own[22:234].mean(0)[2::16], slices[2].mean(0)[::3])[0, 1] > 0.9
    undersampled = uploaded(hifi.to_kspace(slices[0]) * (np.arange(48) % 2 == 0))
    sheet, (shown, *_) = lesson("low_high", acquisition=undersampled)
    np.testing.assert_allclose(shown, head, atol=1e-6)
    assert "no truth" in sheet.viewers["low_high"]["0"].caption
    blank = uploaded(np.stack([0 * slices[0], slices[1], slices[2]]))
    assert "blank" in ask("learn/fixed", acquisition=blank).error
    assert not {"mask", "coils"} & {
        x for k in LESSONS for x in settings_of(SITE.views[k]).controls()
    }


def test_every_step_copes_with_a_lone_bright_pixel_and_a_tiny_photo(cube):
    dot = np.pad([[1.0]], ((8, 8), (150, 150)))
    inputs = {"acquisition": uploaded(dot), "scene": uploaded(cube[5:7, 5:8])}
    for name in LESSONS:
        assert not re.search(rb"\b(nan|inf)\b", wire.pack(view(name, **inputs)).header), name


def test_no_step_is_heavy_to_send():
    for name in LESSONS:
        packet = wire.pack(view(name))
        assert len(packet.header) + sum(len(x.message) for x in packet.arrays) < 300_000, name


def test_the_story_uses_every_term_of_the_glossary():
    story = MARKUP.partition('data-tab="Learn"')[2].partition('id="glossary"')[0]
    assert len(glossary()) > 30
    assert [x for x in glossary() if not re.search("|".join(x), story, re.I)] == []
