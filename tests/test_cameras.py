"""Real cameras and lights: their files, RAW, and calibration from the picture."""

import json
import re
from itertools import product

import colour
import numpy as np
import pytest
import tifffile
from dngs import write_dng
from PIL import Image
from skimage.transform import estimate_transform, warp

import m3sr
from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqlab.cli import main
from m3sr import WAVELENGTHS, Camera, calibration
from m3sr.files import Capture, read_scene, read_sensitivity, read_spectrum, write_cube
from m3sr.files.curves import banded
from m3sr.files.dataset import camera_of
from m3sr.physics.camera import SRGB, response_to
from m3sr.physics.colorimetry import D65, OBSERVER
from m3sr.physics.materials import CHART
from m3sr.physics.sensors import SENSORS
from m3sr.wiener import second_moments
from studies import lights

NIKON = m3sr.sensitivity("nikon-d5100")
BULB = Camera(NIKON, m3sr.illuminant("A"))
TABLE = np.column_stack([WAVELENGTHS, NIKON])
PATCHES = CHART.reshape(4, 6, 31).repeat(16, 0).repeat(16, 1).astype(np.float32)
CORNERS = (8, 8, 88, 8, 88, 56, 8, 56)
GREY = (36, 52, 8, 8)  # Within the third patch of the last row.


def centres(image):
    return image[8::16, 8::16]


def estimated(scene):
    return m3sr.reconstruct(scene.rgb, camera=scene.camera)


def run(capsys, *words):
    status = main([*map(str, words), "--json"])
    out, error = capsys.readouterr()
    return error if status else json.loads(out)


@pytest.mark.parametrize(("name", "light"), [*product(SENSORS, ["A", "FL11"])])
@pytest.mark.parametrize("method", m3sr.METHODS)
def test_spectra_render_back_through_their_camera(name, light, method, cube):
    camera = Camera(7 * m3sr.sensitivity(name), m3sr.illuminant(light))
    raw = m3sr.photograph(cube, camera)
    found = m3sr.reconstruct(raw, camera=camera, method=method)
    assert np.abs(response_to(found, camera) - raw).max() < 1e-3
    assert m3sr.psnr(found, cube) > m3sr.psnr(m3sr.reconstruct(m3sr.render(cube)), cube) - 2
    assert method == "wiener" or found.min() >= 0


def test_the_srgb_observer_is_a_camera_like_any_other(cube):
    linear = response_to(cube, SRGB).clip(0.001, 0.999)
    expected = m3sr.reconstruct(colour.cctf_encoding(linear))
    np.testing.assert_allclose(m3sr.reconstruct(linear, camera=SRGB), expected, atol=5e-3)


def test_black_clipped_and_impossible_colours_give_sensible_spectra():
    raw = np.array([[*product((0, 0.5, 1), repeat=3)]], np.float32).repeat(4, 0)
    kept, found = raw.copy(), m3sr.reconstruct(raw, camera=BULB)
    assert 0 <= found.min() <= found[0, 0].max() < 0.01
    assert np.isfinite(found).all()
    assert m3sr.angle_to(found, np.ones(31))[0, -1] < 20  # A blown highlight is white.
    np.testing.assert_array_equal(raw, kept)


@pytest.mark.parametrize(
    ("rgb", "camera", "cause"),
    [
        (4095.0, BULB, "white at about 1"),
        (0.5, "nikon-d5100", "must be an m3sr.Camera"),
        (0.5, Camera(np.ones((31, 3)), D65), "three distinct"),
    ],
)
def test_what_cannot_be_linear_data_is_explained(rgb, camera, cause):
    with pytest.raises(InputError, match=cause):
        m3sr.reconstruct(np.full((4, 4, 3), rgb), camera=camera)


def test_wiener_is_the_least_squares_fit_to_its_statistics(rng):
    spectra = np.linalg.cholesky(second_moments().numpy()).T  # These have its second moments.
    matrix = np.linalg.lstsq(spectra @ BULB.response.double().numpy(), spectra)[0]
    raw = rng.random((3, 3, 3))
    found = m3sr.reconstruct(raw, camera=BULB, method="wiener")
    np.testing.assert_allclose(found, raw @ matrix, atol=1e-4)


def test_the_tables_are_those_of_colour_science():
    found = [m3sr.sensitivity(name) for name in SENSORS]
    np.testing.assert_allclose(found, lights.sensitivities(), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("kelvins", [2000, 3200, 5500, 9000])
def test_colour_temperatures_match_colour_science(kelvins):
    daylight = colour.temperature.CCT_to_xy_CIE_D(max(kelvins, 4000))
    table = colour.sd_CIE_illuminant_D_series(daylight, M1_M2_rounding=False)
    table = table if kelvins > 5000 else colour.sd_blackbody(kelvins)
    power = banded(table.wavelengths, table.values)
    np.testing.assert_allclose(m3sr.of_temperature(kelvins), power / power.max(), atol=0.003)
    assert calibration.temperature_of(power @ NIKON, NIKON) == pytest.approx(kelvins, rel=0.02)


def rows(table, delimiter=","):
    return "\n".join(delimiter.join(f"{x:.6f}" for x in row) for row in table)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (rows(TABLE), "ascii"),
        (rows(TABLE, ", ").replace("0.000000, ", "0, "), "ascii"),
        ("Nikon, 2015\n\nnm;R;G;B\n" + rows(TABLE, ";").replace(".", ",") + "\n;;;\n", "utf-8-sig"),
        ("λ (µm)\tblue\tgreen\tred\r\n" + rows(TABLE[::-1, [0, 3, 2, 1]], "\t"), "utf-16"),
        ("Wavelength[nm],R,G1,G2,B\n" + rows(TABLE[:, [0, 1, 2, 2, 3]]), "ascii"),
        (",wavelength,R,G,B\n" + rows(np.column_stack([np.arange(31), TABLE])), "ascii"),
        (rows(TABLE[:, [0, 3, 2, 1]] / [1000, 1, 1, 1], "   "), "ascii"),
    ],
)
def test_sensitivities_are_read_as_people_save_them(tmp_path, text, encoding):
    (path := tmp_path / "camera.csv").write_text(text, encoding)
    np.testing.assert_allclose(read_sensitivity(path), NIKON, atol=1e-6)


def test_rawtoaces_json_holds_cameras_and_lights(tmp_path):
    def written(names, nms, values):
        data = dict(zip(map(str, nms), values.tolist(), strict=True))
        document = {"spectral_data": {"index": {"main": names}, "data": {"main": data}}}
        (path := tmp_path / "curves.json").write_text(json.dumps(document))
        return path

    np.testing.assert_allclose(read_sensitivity(written([*"RGB"], WAVELENGTHS, NIKON)), NIKON)
    lamp = colour.SDS_ILLUMINANTS["FL11"]
    found = read_spectrum(written(["power"], lamp.wavelengths, lamp.values[:, None]))
    np.testing.assert_allclose(found, m3sr.illuminant("FL11"), rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows(TABLE[:15]), "does not cover"),
        (rows(TABLE[:, :3]), "needs three"),
        (rows(TABLE.T), "a row for each wavelength"),
        (rows(TABLE).replace(f"{NIKON[9, 1]:.6f}", "n/a"), "line 10 has 'n/a'"),
        (rows(TABLE) + "\n700,1,1,1", "different values for 700"),
        ("390,,,\n" + rows(TABLE), "line 1 has ''"),
        ("{}", "no spectral_data"),
    ],
)
def test_a_table_in_doubt_is_refused(tmp_path, text, cause):
    (path := tmp_path / "camera.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_sensitivity(path)


def dng_of(path, spectra, camera, **options):
    from_xyz = np.linalg.lstsq(CHART * D65 @ OBSERVER, CHART * D65 @ NIKON)[0].T
    raw, neutral = response_to(spectra, camera), camera.white / camera.white[1]
    return write_dng(path, raw, neutral, from_xyz / from_xyz.max(), **options)


def test_raw_is_linear_upright_and_unbalanced(tmp_path):
    scene = read_scene(dng_of(tmp_path / "a.DNG", 0.85 * PATCHES, BULB, orientation=6))
    expected = np.rot90(response_to(0.85 * PATCHES, BULB), -1)
    np.testing.assert_allclose(centres(scene.rgb), centres(expected), atol=3e-4)
    assert read_scene(dng_of(tmp_path / "b.dng", 9 * PATCHES, BULB)).rgb[56, 8].tolist() == [1] * 3


@pytest.mark.parametrize(
    ("capture", "note", "least"),
    [
        (Capture(), "file's own colour matrix", 23),
        (Capture("nikon-d5100"), r"taken as 28\d0 K", 26),
        (Capture("nikon-d5100", "2856K"), "Full scale", 26),
    ],
)
def test_raw_gives_the_reflectance_and_says_what_was_assumed(tmp_path, capture, note, least):
    scene = read_scene(dng_of(tmp_path / "a.dng", PATCHES, BULB), capture=capture)
    assert m3sr.psnr(centres(estimated(scene)), centres(PATCHES)) > least
    assert re.search(note, " ".join(scene.notes))


@pytest.mark.parametrize("camera", [None, "nikon-d5100"])
def test_a_grey_patch_sets_the_light_and_the_exposure(tmp_path, camera):
    np.save(path := tmp_path / "linear.npy", 0.2 * response_to(PATCHES, BULB))
    grey = float(CHART[20, 5:].mean())
    scene = read_scene(path, capture=Capture(camera, None, True, GREY, grey))
    found = centres(estimated(scene))
    np.testing.assert_allclose(found[3, :, 5:25].mean(-1), CHART[18:, 5:25].mean(-1), atol=0.03)


@pytest.mark.parametrize(
    ("gain", "capture", "cause"),
    [
        (9, Capture(linear=True, patch=GREY), "overexposed"),
        (1e-3, Capture(linear=True, patch=GREY), "all but black"),
        (1, Capture(patch=(500, 0, 1, 1)), "outside the picture"),
        (1, Capture("nikon-d5100"), "set the linear option"),
        (1, Capture(light="README.md"), "Unknown light"),
        (1, Capture(light=300), "from 1500"),
        (1, Capture(chart=(8, 8, 40, 8, 40, 40, 8, 40)), "No 24-patch"),
        (1, Capture(chart=(8, 8) * 4), "well apart"),
    ],
)
def test_a_capture_in_doubt_is_refused(tmp_path, gain, capture, cause):
    np.save(path := tmp_path / "photo.npy", (gain * response_to(PATCHES, BULB)).clip(0, 1))
    with pytest.raises(InputError, match=cause):
        read_scene(path, capture=capture)


@pytest.mark.parametrize("clicked", [CORNERS, (0, 0, 96, 64, 96, 0, 0, 64)])
def test_a_chart_fits_an_unknown_camera_however_it_lies(clicked, cube, rng):
    frame, seen = [(0, 0), (96, 0), (96, 64), (0, 64)], [(90, 10), (99, 140), (15, 125), (20, 20)]
    tilt = estimate_transform("projective", np.array(frame), np.array(seen))
    raw = warp(0.4 * response_to(PATCHES, BULB), tilt.inverse, output_shape=(150, 110), order=0)
    raw += rng.normal(0, 0.002, raw.shape)
    fit = calibration.fit_chart(raw, tilt(np.reshape(clicked, (4, 2))).ravel(), SRGB)
    assert 0.05 < fit.errors.mean() < 2
    other = 0.4 * response_to(cube, BULB)
    known = m3sr.psnr(m3sr.reconstruct(other / 0.4, camera=BULB), cube)
    assert m3sr.psnr(m3sr.reconstruct(other, camera=fit.camera), cube) > known - 1.5


def test_a_patch_is_scored_by_a_fit_that_has_not_seen_it():
    raw = response_to(PATCHES, BULB)
    raw[:16, :16] *= 1.3
    left_out = calibration.fitted(SRGB, CHART[1:], centres(raw).reshape(24, 3)[1:])
    assert response_to(CHART[0], left_out) == pytest.approx(raw[0, 0] / 1.3, rel=0.05)
    errors = calibration.fit_chart(raw, CORNERS, SRGB).errors
    assert errors.argmax() == 0
    assert errors[0] > 3


def test_the_command_writes_radiance_and_error_bars(tmp_path, capsys, cube):
    raw = np.rint(65535 * response_to(cube, BULB)).astype(np.uint16)
    tifffile.imwrite(photo := tmp_path / "photo.tif", raw)
    (table := tmp_path / "secret.csv").write_text(rows(TABLE))
    options = ["--linear", "--camera", table, "--light", "a", "--radiance", "--interval", 0.8]
    (report,) = run(capsys, "spectral", photo, "-o", tmp_path / "out.npy", *options)
    expected = (m3sr.reconstruct(raw, camera=BULB), *m3sr.interval(raw, 0.8, camera=BULB))
    for name, values in zip(("out", "out-low", "out-high"), expected, strict=True):
        lit = values * BULB.light / BULB.light.max()
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), lit, atol=1e-3)
    assert "secret" not in str(report["settings"])


def test_error_bars_replace_no_input(tmp_path, capsys, photo):
    np.save(source := tmp_path / "a-low.npy", photo)
    assert "is an input" in run(
        capsys, "spectral", source, "-o", tmp_path / "a.npy", "--interval=.9"
    )


def test_a_true_cube_is_photographed_by_the_chosen_camera(spectral_data, capsys, cube):
    options = ["--camera", "nikon-d5100", "--light", "A", "--methods", "m3sr"]
    row, _ = run(capsys, "evaluate", "spectral", spectral_data, *options)
    found = m3sr.reconstruct(m3sr.photograph(cube, BULB), camera=BULB).clip(0, 1)
    assert (row["psnr"], row["mrae"]) == pytest.approx(
        (m3sr.psnr(found, cube), m3sr.mrae(found, cube))
    )


def test_ntire_jpegs_are_taken_as_a_cameras_linear_values(tmp_path, capsys, cube):
    camera, scene = Camera(NIKON, D65), cube.repeat(4, 0).repeat(4, 1)
    for name, truth in (("Train", scene), ("Train", 0.7 * scene[::-1]), ("Valid", 0.85 * scene)):
        stem, raw = f"ARAD_1K_{truth.sum():.0f}", response_to(truth, camera)
        write_cube(tmp_path / f"{name}_spectral" / f"{stem}.mat", truth, {})
        (folder := tmp_path / f"{name}_RGB").mkdir(exist_ok=True)
        pixels = np.rint(255 * (0.18 * raw / raw.mean()).clip(0, 1)).astype(np.uint8)
        Image.fromarray(pixels).save(path := folder / f"{stem}.jpg", quality=95)
    white = camera_of(tmp_path, "val").white
    np.testing.assert_allclose(white / white.max(), camera.white, atol=0.02)
    row, _ = run(capsys, "evaluate", "spectral", tmp_path, "--split", "val", "--methods", "m3sr")
    assert row["psnr"] > m3sr.psnr(m3sr.reconstruct(pixels), truth) + 5
    assert read_scene(path).camera
    run(
        capsys,
        "train",
        "spectral",
        tmp_path,
        "-o",
        tmp_path / "net",
        "--steps=1",
        "--init",
        m3sr.METHODS.default.weights,
    )
    record = Checkpoint.read(tmp_path / "net").training[-1]
    assert record["validations"][0]["psnr"] == pytest.approx(row["psnr"], abs=0.5)


def test_your_own_function_gets_srgb_unless_it_asks_for_the_camera(cube):
    raw, given, kept = m3sr.photograph(cube, BULB), [], 0.9 * cube

    def plain(rgb):
        given.append(rgb.copy())
        return kept

    def aware(rgb, camera):
        given.append((rgb, camera))
        return kept

    found = m3sr.reconstruct(raw, camera=BULB, method=plain)
    np.testing.assert_allclose(response_to(found, BULB), raw, atol=1e-3)
    assert np.abs(given[0] - m3sr.render(cube)).mean() < 0.02
    np.testing.assert_array_equal(m3sr.reconstruct(raw, camera=BULB, method=aware), 0.9 * cube)
    assert given[-1][1] is BULB
    np.testing.assert_array_equal(given[-1][0], raw)


def test_the_command_reads_raw_as_the_library_does(tmp_path, capsys):
    run(capsys, "spectral", path := dng_of(tmp_path / "a.dng", PATCHES, BULB), "-o", tmp_path / "o")
    np.testing.assert_array_equal(np.load(tmp_path / "o/a.npy"), estimated(read_scene(path)))
