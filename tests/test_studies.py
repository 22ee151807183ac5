"""The studies behind docs/results.md, on small inputs."""

import json
import runpy
import shutil
import sys
from functools import partial

import numpy as np
import pytest
import scipy.stats
import torch

import hifi
import m3sr
from freqcore.bundled import bundled
from freqlab.lessons.ablations import effects, error_by_band
from m3sr.inputs import unit_rgb
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import decode_srgb
from studies import ablations, mri, scanner, spectra


def test_the_network_is_never_worse_than_zero_filling(tmp_path, head):
    np.save(tmp_path / "head.npy", head[::2, ::2])
    for row in mri.stress(tmp_path, None):
        assert float(row["hifi-mamba"]) > float(row["zero-filled"]), row


def test_every_mask_is_scored_at_every_rate(tmp_path, head):
    np.save(tmp_path / "head.npy", head[::4, ::4])
    rows = list(mri.masks(tmp_path, None))
    assert len(rows) == 2 * len(hifi.MASKS)
    for row in rows:
        gentle, harsh = (float(row[rate].split("/")[0]) for rate in ("2×", "12×"))
        assert gentle > harsh


def test_the_network_wins_on_other_anatomy():
    for row in mri.unseen(None):
        assert float(row["hifi-mamba"]) > float(row["compressed-sensing"]), row


@pytest.mark.skipif(not shutil.which("bart"), reason="needs BART")
def test_bart_is_given_its_data_rightly(tmp_path, head):
    images = head[::4, 10:242:4] * hifi.simulated_maps(4, (64, 58)).numpy()
    (tmp_path / "test").mkdir()
    np.save(tmp_path / "test/kspace.npy", hifi.to_kspace(images)[None])
    *_, clinical = scanner.bart(tmp_path)
    mask = hifi.make_mask("clinical", (64, 58), 4)
    plain = abs(hifi.reconstruct(hifi.to_kspace(images), mask, method="zero-filled"))
    assert clinical["psnr"] > hifi.psnr(plain, head[::4, 10:242:4]) + 3
    for row in scanner.spikes(tmp_path, None):
        assert float(row["hifi-mamba"]) > float(row["zero-filled"]), row


def test_every_ablation_trains_once_and_is_scored(tmp_path, mri_data, spectral_data, monkeypatch):
    study = partial(ablations.ablations, mri_data, spectral_data, tmp_path / "runs", 1, 1, 1)
    first = list(study())
    monkeypatch.setattr(ablations, "train", None)
    assert list(study()) == first
    for problem in ("mri", "spectral"):
        full, *others = effects(problem, tmp_path / "runs/ablations.json")
        assert [x.name for x in (full, *others)] == list(ablations.VARIANTS[problem])
        assert all(x.parameters < full.parameters or x.name == "no-split" for x in others)
        assert all(x.verdict == "unclear" for x in others)  # One seed shows nothing.


@pytest.mark.parametrize("problem", ["mri", "spectral"])
def test_the_manual_has_every_shipped_ablation(problem):
    manual = (bundled("docs") / "results.md").read_text(encoding="utf-8")
    assert [x.name for x in effects(problem)] == list(ablations.VARIANTS[problem])
    for effect in effects(problem):
        assert len(effect.runs) == 3
        assert ", ".join(f"{x:.2f}" for x in effect.runs) in manual


def test_the_bands_share_out_the_error(rng):
    error = rng.normal(size=(3, 21, 30))
    assert np.square(error_by_band(error)).sum() == pytest.approx(np.square(error).mean())
    ripple = np.cos(2 * np.pi * 3 / 16 * np.arange(32)) * np.ones((8, 1))
    assert error_by_band(ripple) == pytest.approx([0, 0, 0.5**0.5, 0], abs=1e-9)


def test_two_variants_get_the_paired_t_interval(tmp_path):
    scores = {"full": [30.0, 30.4, 29.9], "less": [29.5, 29.7, 29.35]}
    variants = {
        name: {
            "label": name,
            "parameters": 1,
            "runs": [{"psnr": x, "band_error": [1]} for x in each],
        }
        for name, each in scores.items()
    }
    (path := tmp_path / "runs.json").write_text(json.dumps({"mri": {"variants": variants}}))
    _, effect = effects("mri", path)
    interval = scipy.stats.ttest_rel(scores["less"], scores["full"]).confidence_interval()
    assert (effect.low, effect.high) == pytest.approx(interval)
    assert effect.verdict == "worse"


def test_a_linear_method_loses_to_jpeg_only_its_colour_error(cube):
    inverse = np.linalg.pinv(SRGB.response.numpy())

    def linear(photo):
        return decode_srgb(torch.tensor(unit_rgb(photo))).numpy() @ inverse

    changes = spectra._changes(linear, m3sr.render(cube), cube)
    assert changes["JPEG 85"] == pytest.approx(changes["Its colour error alone"], abs=1e-3)
    assert changes["JPEG 85"] < -0.05
    assert [changes["Half exposure"], changes["Double"]] == pytest.approx([0, 0], abs=0.02)


def test_held_out_materials_are_recovered():
    for row in spectra.materials(None):
        assert row["rmse"] < 0.08, row


@pytest.mark.parametrize("program", ["studies", "studies.priors", "benchmarks"])
def test_each_program_starts(program, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [program, "--help"])
    with pytest.raises(SystemExit, match="0"):
        runpy.run_module(program, run_name="__main__")
    assert f"python -m {program}" in capsys.readouterr().out
