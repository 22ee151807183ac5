"""The studies behind docs/results.md, on small inputs."""

import shutil

import numpy as np
import pytest
import torch

import hifi
import m3sr
from m3sr.inputs import unit_rgb
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import decode_srgb
from studies import baselines, mri, scanner, spectra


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


@pytest.mark.parametrize("study", [baselines.unet, baselines.convolutional])
def test_a_baseline_trains_once_and_is_scored(tmp_path, mri_data, study):
    first, again = (list(study(mri_data, tmp_path / "net", steps)) for steps in (2, 10**6))
    assert first == again
    assert first[0]["psnr"] > first[1]["psnr"] > 10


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
