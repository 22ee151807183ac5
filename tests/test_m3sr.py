from itertools import product

import colour
import numpy as np
import pytest
import torch

import m3sr
import m3sr.tiles
from freqcore import InputError
from m3sr.metrics import colour_difference
from m3sr.network import M3SR, PRESETS, Config, build
from m3sr.network.blocks import Mamba
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import decode_srgb, encode_srgb
from m3sr.physics.illuminants import ILLUMINANTS, illuminant
from m3sr.training import samples
from m3sr.training.samples import remixed_batch
from studies import lights, reflectances


@pytest.mark.parametrize(("groups", "count"), [(2, 2_684_384), (4, 2_786_188), (8, 2_989_796)])
def test_the_paper_preset_has_the_published_size(groups, count):
    assert sum(p.numel() for p in M3SR(Config(groups=groups)).parameters()) == count


def test_the_spectral_mamba_matches_mambapy():
    from mambapy.mamba import MambaBlock, MambaConfig

    ours, theirs = Mamba(31, PRESETS["paper"]), MambaBlock(MambaConfig(31, 1))
    names = {"widen": "in_proj", "causal": "conv1d", "select": "x_proj", "scan.to_step": "dt_proj"}
    names |= {"narrow": "out_proj", "scan.log_rate": "A_log", "scan.skip": "D"}
    weights = {}
    for name, value in ours.state_dict().items():
        prefix = next(prefix for prefix in names if name.startswith(prefix))
        weights[name.replace(prefix, names[prefix])] = (
            value.squeeze(2) if value.ndim == 4 else value
        )
    theirs.load_state_dict(weights)
    tokens = torch.randn(50, 4, 31)
    torch.testing.assert_close(ours(tokens), theirs(tokens))


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("size", [(1, 1), (3, 50), (17, 9)])
def test_every_preset_takes_any_size(preset, size, photo):
    cube = m3sr.reconstruct(
        photo[: size[0], : size[1]], method=build(PRESETS[preset]), device="cpu"
    )
    assert (cube.shape, cube.dtype) == ((*size, 31), np.float32)
    assert np.isfinite(cube).all()


def test_the_camera_matches_colour_science(cube):
    shape = colour.SpectralShape(400, 700, 10)
    observer = colour.MSDS_CMFS["CIE 1964 10 Degree Standard Observer"].copy().align(shape)
    spectra = np.vstack([np.ones(31), cube[7, ::6]])
    xyz = colour.msds_to_XYZ(
        spectra,
        observer,
        colour.SDS_ILLUMINANTS["D65"].copy().align(shape),
        method="Integration",
        shape=shape,
    )
    white, *linear = colour.XYZ_to_sRGB(xyz / 100, apply_cctf_encoding=False)
    expected = colour.cctf_encoding((0.99 * np.array(linear) / white).clip(0, 1))
    np.testing.assert_allclose(m3sr.render(spectra[1:]), expected, atol=1e-4)


def test_srgb_encoding_is_undone():
    levels = torch.linspace(0, 1, 256)
    torch.testing.assert_close(encode_srgb(decode_srgb(levels)), levels)


def test_a_bulb_turns_white_orange_unless_balanced():
    red, green, blue = m3sr.Camera.srgb(illuminant("A"), white_balance=False).response.sum(0)
    assert red > 1.5 * green > 3 * blue
    torch.testing.assert_close(
        m3sr.Camera.srgb(illuminant("A")).response.sum(0), SRGB.response.sum(0)
    )


@pytest.mark.parametrize("light", ILLUMINANTS)
def test_white_balance_is_cat16_and_so_invents_no_colours(light):
    np.testing.assert_allclose(illuminant(light), lights.banded(light), rtol=1e-4)
    patches = reflectances.held_out()["ColorChecker"]
    observer = colour.MSDS_CMFS["CIE 1964 10 Degree Standard Observer"][m3sr.WAVELENGTHS]
    lamp, day = (illuminant(name)[:, None] * observer for name in (light, "D65"))
    xyz = colour.adaptation.chromatic_adaptation_VonKries(
        patches @ lamp, lamp.sum(0), day.sum(0), "CAT16"
    )
    white, *linear = colour.XYZ_to_sRGB(np.vstack([day.sum(0), xyz]), apply_cctf_encoding=False)
    expected = colour.cctf_encoding((0.99 * np.array(linear) / white).clip(0, 1))
    found = m3sr.render(patches, m3sr.Camera.srgb(illuminant(light)))
    assert colour_difference(found, expected).max() < 0.5


def test_any_camera_sees_white_as_one_and_can_be_matched(rng):
    peaks = np.exp(-(((m3sr.WAVELENGTHS[:, None] - [600, 540, 460]) / 45) ** 2))
    camera = m3sr.Camera(900 * peaks, illuminant("A"))
    assert camera.forward(torch.ones(31)).max() == pytest.approx(1)
    truth, guess = 0.1 + 0.6 * torch.rand(2, 50, 31)
    colours = torch.rand(50, 3)
    torch.testing.assert_close(
        (camera.forward(truth) * colours).sum(), (truth * camera.adjoint(colours)).sum()
    )
    matched = camera.consistent(guess, camera.forward(truth))
    torch.testing.assert_close(camera.forward(matched), camera.forward(truth), atol=3e-4, rtol=0)
    with pytest.raises(InputError, match=r"\(31, 3\)"):
        m3sr.Camera(peaks.T, illuminant("A"))


@pytest.mark.parametrize("method", m3sr.METHODS)
def test_spectra_render_back_to_the_photo(method, photo):
    cube, learned = m3sr.reconstruct(photo, method=method), method == "m3sr-paper"  # Not built in.
    assert colour_difference(m3sr.render(cube), photo / 255).mean() < (3 if learned else 0.1)


@pytest.mark.parametrize("method", ["m3sr", "per-pixel"])
def test_extreme_colours_give_sensible_spectra(method):
    for rgb in product((0, 255), repeat=3):
        flat = np.full((16, 16, 3), rgb, np.uint8)
        cube = m3sr.reconstruct(flat, method=method)
        assert 0 <= cube.min() <= cube.max() < (2 if any(rgb) else 0.01)
        assert colour_difference(m3sr.render(cube), flat / 255).max() < 2


def test_measured_materials_are_recovered_better_than_by_a_flat_spectrum(cube):
    rgb = m3sr.render(cube)
    flat = np.broadcast_to(cube.mean(-1, keepdims=True), cube.shape)
    assert m3sr.psnr(m3sr.reconstruct(rgb), cube) > m3sr.psnr(flat, cube) + 4


def test_underexposure_only_scales_the_spectra(cube):
    dark, darker = (m3sr.reconstruct(m3sr.render(cube * gain)) / gain for gain in (0.5, 0.3))
    assert np.abs(dark - darker).mean() < 1e-3


def test_training_photos_are_pictures_of_their_cubes(cube):
    rgb, truth = remixed_batch([(m3sr.render(cube), cube)], 24, np.random.default_rng(0))
    unclipped = (SRGB.forward(truth) < 1).all(-1) & (rgb < 1).all(-1)
    errors = (rgb - encode_srgb(SRGB.forward(truth))).abs().amax(-1).mul(unclipped).mean((1, 2))
    assert errors.max() < 0.06
    assert errors.min() < 1 / 255 < errors.max()  # Only some have been through JPEG.


def test_training_paints_with_no_held_out_material():
    np.testing.assert_allclose(samples.MATERIALS, reflectances.for_training(), atol=6e-4)
    for spectra in reflectances.held_out().values():
        assert torch.cdist(samples.MATERIALS, torch.tensor(spectra).float()).min() > 0.019 * 31**0.5


def test_every_type_of_pixel_gives_the_same_cube(photo):
    expected = m3sr.reconstruct(photo)
    for same in (photo.astype(np.uint16) * 257, photo / 255, np.asfortranarray(photo)):
        np.testing.assert_allclose(m3sr.reconstruct(same), expected, atol=1e-4)


def test_scores_have_their_known_values():
    truth = np.zeros((8, 8, 31))
    truth[1:, :, 0] = 0.5
    estimate = truth + np.roll(truth, 1, axis=-1)
    scores = m3sr.score(estimate, truth)
    assert scores.angle == pytest.approx(45)
    assert scores.rmse == pytest.approx(0.5 * np.sqrt(7 / 8 / 31))
    assert scores.psnr == pytest.approx(-20 * np.log10(scores.rmse))
    assert 30 / 31 <= scores.ssim < 0.97


@pytest.mark.parametrize(
    ("rgb", "cause"),
    [
        (np.zeros((4, 4)), "H, W, 3"),
        (np.full((4, 4, 3), 200.0), r"\[0, 1\]"),
        (np.full((4, 4, 3), np.nan), "NaN"),
        (np.zeros((4, 4, 3), np.int64), "range of int64"),
    ],
)
def test_bad_input_is_explained(rgb, cause):
    with pytest.raises(InputError, match=cause):
        m3sr.reconstruct(rgb)


@pytest.mark.parametrize("size", [(513, 513), (40, 7001), (1500, 977)])
def test_tiles_are_bounded_and_leave_no_seam(size, rng):
    def estimate(tile):
        assert max(tile.shape) <= m3sr.tiles.SIDE
        return tile[..., :1].repeat(31, -1)

    rgb = rng.random((*size, 3), np.float32)
    np.testing.assert_allclose(m3sr.tiles.in_tiles(estimate, rgb)[..., 9], rgb[..., 0], atol=1e-6)
