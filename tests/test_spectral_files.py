import json
import shutil

import h5py
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import spectral
import tifffile
from numpy.testing import assert_allclose
from PIL import Image, ImageOps
from scipy.io import savemat
from scipy.io.matlab import matfile_version

import m3sr
from freqcore import InputError
from m3sr.files import CubeOptions, read_photo, read_scene, write_cube

pillow_heif.register_heif_opener()


def levels(path):
    return 255 * read_photo(path)


@pytest.mark.parametrize(
    ("suffix", "tolerance"),
    [("png", 0), ("bmp", 0), ("tif", 0), ("webp", 0), ("JPG", 1), ("heic", 1.5)],
)
def test_photo_formats(tmp_path, photo, suffix, tolerance):
    best = {
        "JPG": {"quality": 100, "subsampling": 0},
        "heic": {"quality": -1, "chroma": 444},
        "webp": {"lossless": True},
    }
    Image.fromarray(photo).save(tmp_path / f"x.{suffix}", **best.get(suffix, {}))
    assert np.abs(levels(tmp_path / f"x.{suffix}") - photo).mean() <= tolerance + 1e-4


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["jpg", "tif", "heic"])
def test_exif_rotation_matches_pillow(tmp_path, photo, orientation, suffix):
    exif = Image.Exif()
    exif[0x0112] = orientation
    if suffix == "heic":  # Versions of libheif differ on the chroma of a flipped odd side.
        photo = photo[:, :74]
    Image.fromarray(photo).save(tmp_path / f"x.{suffix}", exif=exif.tobytes())
    with Image.open(tmp_path / f"x.{suffix}") as image:
        assert_allclose(levels(tmp_path / f"x.{suffix}"), ImageOps.exif_transpose(image), atol=1e-3)


def test_sixteen_bit_colour_keeps_its_depth(tmp_path, rng):
    pixels = rng.integers(65536, size=(9, 8, 3), dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    tifffile.imwrite(tmp_path / "b.tif", pixels, compression="lzw")
    tifffile.imwrite(
        tmp_path / "c.tif", np.moveaxis(pixels, -1, 0), photometric="rgb", planarconfig="separate"
    )
    for name in ("a.png", "b.tif", "c.tif"):
        assert_allclose(65535 * read_photo(tmp_path / name), pixels, atol=0.01)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("L", "png"),
        ("1", "png"),
        ("P", "png"),
        ("P", "gif"),
        ("P", "tif"),
        ("LA", "png"),
        ("RGBA", "tif"),
        ("CMYK", "tif"),
        ("CMYK", "jpg"),
    ],
)
def test_other_modes_match_pillow(tmp_path, photo, mode, suffix):
    Image.fromarray(photo).convert(mode).save(tmp_path / f"x.{suffix}")
    with Image.open(tmp_path / f"x.{suffix}") as image:
        assert_allclose(levels(tmp_path / f"x.{suffix}"), image.convert("RGB"), atol=1.01)


def test_transparency_is_laid_on_white(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0, 0], [0, 0, 0, 51]]] * 2, np.uint8)).save(
        tmp_path / "x.png"
    )
    assert_allclose(levels(tmp_path / "x.png")[0, :, 0], [255, 204], atol=1e-3)


@pytest.mark.parametrize("depth", [np.uint8, np.uint16])
def test_a_colour_profile_is_honoured(tmp_path, photo, depth):
    import colour

    photo = photo.clip(5, 250)
    adobe = colour.RGB_to_RGB(
        photo / 255, "sRGB", "Adobe RGB (1998)", apply_cctf_decoding=True, apply_cctf_encoding=True
    )
    pixels = np.rint(adobe.clip(0, 1) * np.iinfo(depth).max).astype(depth)
    tifffile.imwrite(tmp_path / "x.tif", pixels, iccprofile=imagecodecs.cms_profile("adobergb"))
    assert np.abs(255 * adobe - photo).mean() > 5
    assert np.abs(levels(tmp_path / "x.tif") - photo).mean() < 0.8


@pytest.mark.parametrize("suffix", ["npy", "hdr", "mat", "tif"])
def test_exports_open_in_their_usual_readers_and_in_ours(tmp_path, cube, suffix):
    path = tmp_path / f"x.{suffix}"
    write_cube(path, cube, {"checkpoint_sha256": "abc123"})
    if suffix == "npy":
        values, record = np.load(path), (tmp_path / "x.npy.json").read_text()
        wavelengths = json.loads(record)["wavelengths_nm"]
    elif suffix == "hdr":
        image = spectral.open_image(str(path))
        values, wavelengths, record = (
            image.open_memmap(),
            image.bands.centers,
            image.metadata["description"],
        )
    elif suffix == "mat":
        assert matfile_version(path) == (2, 0)
        with h5py.File(path) as file:
            values, wavelengths, record = (
                file["cube"][()].T,
                file["bands"][:, 0],
                file["freqlab"][()].tobytes().decode("utf-16"),
            )
    else:
        with tifffile.TiffFile(path) as file:
            values, record = np.moveaxis(file.asarray(), 0, -1), file.imagej_metadata["Info"]
            wavelengths = [
                int(label.removesuffix(" nm")) for label in file.imagej_metadata["Labels"]
            ]
    assert_allclose(values, cube)
    assert list(wavelengths) == list(range(400, 701, 10))
    assert "abc123" in record
    assert_allclose(read_scene(path).cube, cube)


@pytest.mark.parametrize(("interleave", "byteorder"), [("bsq", 0), ("bil", 1), ("bip", 0)])
def test_envi_is_resampled_from_its_wavelengths(tmp_path, interleave, byteorder, rng):
    nm, gain = np.arange(1000, 350, -2.5), rng.uniform(0.5, 1, (5, 6, 1))
    metadata = {"wavelength": nm / 1000, "reflectance scale factor": 10000}
    spectral.envi.save_image(
        str(tmp_path / "x.hdr"),
        (10 * nm * gain).astype(np.uint16),
        interleave=interleave,
        byteorder=byteorder,
        metadata=metadata,
    )
    for name in ("x.hdr", "x.img"):
        assert_allclose(read_scene(tmp_path / name).cube, gain * m3sr.WAVELENGTHS / 1000, atol=2e-4)


def test_a_loosely_written_envi_header(tmp_path, cube):
    (cube * 1000).astype("<u2").tofile(tmp_path / "x.raw")
    lines = [
        "ENVI",
        "; a comment in µm",
        "Samples = 77",
        "lines = 52",
        "bands = 31",
        "data type = 12",
        "interleave = BIP",
    ]
    (tmp_path / "x.raw.hdr").write_text(
        "\r\n".join([*lines, " wavelength = {", *(f"{nm}," for nm in m3sr.WAVELENGTHS), "}"]),
        "latin-1",
    )
    with pytest.raises(InputError, match="white option"):
        read_scene(tmp_path / "x.raw")
    assert_allclose(read_scene(tmp_path / "x.raw", CubeOptions(white=1000)).cube, cube, atol=1e-3)


def test_arrays_with_the_bands_first_or_last(tmp_path, cube):
    np.save(tmp_path / "a.npy", np.moveaxis(cube, -1, 0))
    savemat(tmp_path / "b.mat", {"anything": cube})
    for name in ("a.npy", "b.mat"):
        scene = read_scene(tmp_path / name)
        assert_allclose(scene.cube, cube)
        assert_allclose(scene.rgb, m3sr.render(cube))
        assert "taken as 400 to 700 nm" in scene.notes[0]


def test_a_cave_scene_as_a_folder_or_a_zip(tmp_path, cube):
    (folder := tmp_path / "toys_ms" / "toys_ms").mkdir(parents=True)
    for band in range(31):
        Image.fromarray(np.rint(65535 * cube[..., band]).astype(np.uint16)).save(
            folder / f"toys_ms_{band + 1:02d}.png"
        )
    Image.new("RGB", (77, 52), (51, 0, 0)).save(folder / "toys_RGB.bmp")
    for path in (folder.parent, shutil.make_archive(tmp_path / "toys", "zip", folder.parent)):
        assert_allclose(read_scene(path).cube, cube, atol=1e-5)
        assert read_scene(path).rgb[0, 0, 0] == pytest.approx(0.2)


@pytest.mark.parametrize(
    ("shape", "scale", "cause", "options"),
    [
        ((31, 40, 31), 1, "band axis option", {"band_axis": 2}),
        ((70, 80, 28), 1, "28 bands have no wavelengths", {"wavelengths": (400, 700)}),
        ((70, 80, 31), 4095, "white option", {"white": 4095}),
    ],
)
def test_an_ambiguous_cube_asks_and_takes_the_answer(tmp_path, shape, scale, cause, options):
    np.save(tmp_path / "x.npy", scale * np.broadcast_to(np.linspace(0.2, 0.8, shape[2]), shape))
    with pytest.raises(InputError, match=cause):
        read_scene(tmp_path / "x.npy")
    assert_allclose(
        read_scene(tmp_path / "x.npy", CubeOptions(**options)).cube[3, 4],
        np.linspace(0.2, 0.8, 31),
        atol=1e-5,
    )


def test_infrared_is_not_passed_off_as_visible(tmp_path, cube):
    np.savez(tmp_path / "x.npz", cube=cube, wavelengths=np.linspace(900, 1700, 31))
    with pytest.raises(InputError, match="900 to 1700 nm"):
        read_scene(tmp_path / "x.npz")


def save_envi(path, cube, **metadata):
    metadata = {name.replace("_", " "): value for name, value in metadata.items()}
    spectral.envi.save_image(str(path), cube, metadata={"wavelength": m3sr.WAVELENGTHS} | metadata)
    return path


@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"photometric": "minisblack", "planarconfig": "contig"},
        {"photometric": "rgb", "planarconfig": "contig", "extrasamples": [0] * 28},
    ],
)
def test_tiff_with_the_bands_last(tmp_path, cube, layout):
    tifffile.imwrite(tmp_path / "x.tif", cube, **layout)
    assert_allclose(read_scene(tmp_path / "x.tif").cube, cube)


def test_a_cubes_axes_can_be_named(tmp_path, cube):
    np.save(tmp_path / "x.npy", cube.transpose(1, 2, 0))
    assert_allclose(read_scene(tmp_path / "x.npy", CubeOptions(axes="column,band,row")).cube, cube)
    with pytest.raises(InputError, match="row, column and band"):
        CubeOptions(axes="row,column")


@pytest.mark.parametrize("scale", ["data", "data_reflectance"])
def test_envi_gains_and_offsets(tmp_path, cube, scale):
    gains, offsets = np.linspace(1e-4, 2e-4, 31), np.linspace(-0.2, -0.1, 31)
    counts = np.rint((cube - offsets) / gains).astype(np.uint16)
    metadata = {f"{scale}_gain_values": gains, f"{scale}_offset_values": offsets}
    assert_allclose(
        read_scene(save_envi(tmp_path / "x.hdr", counts, **metadata)).cube, cube, atol=2e-4
    )


@pytest.mark.parametrize(("junk", "listed"), [(900, True), (np.nan, False)])
def test_bad_bands_are_bridged(tmp_path, cube, junk, listed):
    spoilt, bridged = cube.copy(), cube.copy()
    spoilt[..., 7], bridged[..., 7] = junk, (cube[..., 6] + cube[..., 8]) / 2
    path = save_envi(tmp_path / "x.hdr", spoilt, bbl=[int(i != 7 or not listed) for i in range(31)])
    assert_allclose(read_scene(path).cube, bridged, atol=1e-6)


@pytest.mark.parametrize("name", ["Wavelength", "WL", "lambda", "wave_lengths_in_nm", "wvl"])
def test_wavelengths_by_other_names_and_in_structs(tmp_path, cube, name):
    arrays = {"Cube": cube, "dark": 0 * cube, name: m3sr.WAVELENGTHS + 20}
    for content in (arrays, {"scene": arrays}):
        savemat(tmp_path / "x.mat", content)
        assert_allclose(read_scene(tmp_path / "x.mat").cube[..., 2:], cube[..., :-2], atol=1e-6)


@pytest.mark.parametrize(
    "names",
    [
        ("X.HDR", "X.IMG"),
        ("x.hdr", "x.RAW"),
        ("x.1.hdr", "x.1"),
        ("x" * 251 + ".hdr", "x" * 251 + ".img"),
    ],
    ids=["capitals", "mixed", "no ending", "long"],
)
def test_envi_pairs_by_either_half(tmp_path, cube, names):
    save_envi(tmp_path / "a.hdr", cube)
    for old, new in zip(("a.hdr", "a.img"), names, strict=True):
        (tmp_path / old).rename(tmp_path / new)
    for name in names:
        assert_allclose(read_scene(tmp_path / name).cube, cube)
    (tmp_path / names[1]).rename(tmp_path / "renamed.img")
    assert_allclose(read_scene(tmp_path).cube, cube)


@pytest.mark.parametrize("mark", [np.nan, -9999, 0])
def test_pixels_with_no_data_count_in_no_score(tmp_path, cube, rng, mark):
    cube = cube + 0.01
    cube[20, 20, 5] = 0
    marked = cube.copy()
    marked[:9] = mark
    scene = read_scene(save_envi(tmp_path / "x.hdr", marked, data_ignore_value=mark))
    assert np.isnan(scene.cube[:9]).all()
    assert not scene.rgb[:9].any()
    estimate = cube + rng.normal(0, 0.02, cube.shape).astype(np.float32)
    assert_allclose(m3sr.score(estimate, scene.cube), m3sr.score(estimate[9:], cube[9:]), rtol=1e-5)


def test_nan_outside_the_visible_costs_no_pixel(tmp_path, cube):
    wide = np.concatenate([cube, cube[..., :5]], -1)
    wide[3, 4, -1] = wide[5, 6, 2] = np.nan
    np.savez(tmp_path / "x.npz", cube=wide, wavelengths=np.arange(400, 751, 10))
    assert np.argwhere(np.isnan(read_scene(tmp_path / "x.npz").cube[..., 9])).tolist() == [[5, 6]]
