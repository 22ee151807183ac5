"""Error bars, metamers, and what is computed from a cube."""

import numpy as np
import pytest
import spectral
import torch

import m3sr
from freqcore import InputError
from freqcore.bundled import shipped
from freqcore.checkpoint import Checkpoint
from m3sr.metrics import all_scores, interval_scores
from m3sr.network import QUANTILES
from m3sr.physics.camera import SRGB, response_to
from m3sr.physics.materials import CHART
from studies import cameras, priors

LAMP = m3sr.Camera(m3sr.sensitivity("canon-5d-mark-ii"), m3sr.illuminant("FL11"))


@pytest.mark.parametrize("camera", [None, LAMP])
def test_intervals_nest_round_the_estimate_and_cover_the_truth(camera, cube):
    rgb = m3sr.photograph(cube, camera) if camera else m3sr.render(cube)
    estimate = m3sr.reconstruct(rgb, camera=camera)
    narrow, usual = (m3sr.interval(rgb, level, camera=camera) for level in (0.5, 0.9))
    nested = np.stack([0 * estimate, usual[0], narrow[0], estimate, narrow[1], usual[1]])
    assert (np.diff(nested, axis=0) >= 0).all()
    assert 0.8 < interval_scores(*usual, cube)[0] < 0.99
    assert interval_scores(*narrow, cube)[0] < 0.75


def test_the_fast_quantiles_are_the_plain_ones():
    rgb, cpu = torch.rand(1, 9, 7, 3), torch.device("cpu")
    fast, plain = (QUANTILES.shared(shipped("interval"), cpu, x)(rgb) for x in (True, False))
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("level", [0, 1, 90, np.nan])
def test_a_level_is_a_share(level, photo):
    with pytest.raises(InputError, match="between 0 and 1"):
        m3sr.interval(photo, level)


def test_winklers_score_is_the_width_plus_a_fine():
    truth = np.array([0.3, 0.6, 0.1, np.nan])
    assert interval_scores(np.full(4, 0.2), np.full(4, 0.4), truth) == pytest.approx((1 / 3, 2.2))


@pytest.mark.parametrize("camera", [SRGB, LAMP])
def test_metamers_share_a_colour_and_nothing_else(camera):
    for spectrum in CHART[[0, 2, 6, 13, 14, 20]]:
        others = m3sr.metamers(spectrum, 3, camera)
        colours = response_to(others, camera)
        np.testing.assert_allclose(colours, [response_to(spectrum, camera)] * 3, atol=5e-4)
        assert 0 <= others.min() < others.max() <= 1
        assert torch.pdist(torch.tensor(np.vstack([spectrum, others]))).min() > 0.02


def test_angles_match_spectral_python(cube):
    expected = np.degrees(spectral.spectral_angles(cube.astype(float), CHART[:1])[..., 0])
    np.testing.assert_allclose(m3sr.angle_to(cube, 40 * CHART[0]), expected, atol=1e-3)


def test_false_colour_and_ratios_take_the_named_bands(cube):
    picture = m3sr.false_colour(cube, (700, 400, 550))
    for channel, band in enumerate((30, 0, 15)):
        assert np.corrcoef(picture[..., channel].ravel(), cube[..., band].ravel())[0, 1] > 0.98
    ramp = np.stack([m3sr.WAVELENGTHS / 1000, np.zeros(31)])[None]
    np.testing.assert_allclose(m3sr.band_ratio(ramp, 600, 400), [[1.5, np.nan]])
    with pytest.raises(InputError, match="555 is not one"):
        m3sr.band_ratio(cube, 555, 400)


def test_mrae_is_guarded_unless_by_ntires_convention():
    truth = np.full((264, 264, 1), 0.5)
    truth[:128] = 0
    assert m3sr.mrae(truth + 0.1, truth) == pytest.approx((128 * 10 + 136 * 0.2) / 264)
    assert all_scores(truth + 0.1, truth, ntire=True)["mrae"] == pytest.approx(0.2)
    truth[130, 130] = 0
    assert all_scores(truth + 0.1, truth, ntire=True)["mrae"] == np.inf


def test_training_finds_the_quantiles_of_what_it_is_given():
    spectra = priors.in_gamut(torch.tensor(CHART).float())
    network = QUANTILES.load(priors.quantiles(spectra, spectra, 200))
    low, high = network(torch.tensor(m3sr.render(spectra)))
    assert ((low < spectra) & (spectra < high)).float().mean() > 0.85
    assert (high - low).mean() < 0.2


def test_the_studies_score_every_case(tmp_path, spectral_data):
    np.savez(tmp_path / "test.npz", chart=CHART.astype(np.float32))
    for row in cameras.intervals(spectral_data, tmp_path, "test"):
        shares = [float(row[f"coverage at {level}%"][:-1]) for level in (50, 90, 99)]
        assert 30 < shares[0] < shares[1] < shares[2]
    for name in cameras._CAMERAS["test"]:
        table = np.column_stack([m3sr.WAVELENGTHS, LAMP.sensitivity])
        np.savetxt(tmp_path / f"{name}_380_780_5.json", table)
    *pairs, mean = cameras.cameras(spectral_data, tmp_path, "test")
    assert len(pairs) == 16
    assert float(mean["m3sr"]) > 20


@pytest.mark.parametrize("name", ["interval", "wiener"])
def test_the_model_card_has_their_hashes(name):
    path = shipped(name)
    assert Checkpoint.read(path).sha256[:16] in path.with_name("README.md").read_text("utf-8")
