"""Photos whose colours are declared without an ICC profile, held to colour-science."""

import struct
import subprocess
import sys

import colour
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, PngImagePlugin

from freqcore import InputError
from m3sr.files import read_photo, read_scene
from m3sr.files.dataset import scenes_under


@pytest.fixture
def truth(photo):
    return photo[:48, :64].clip(10, 245)


def stored_as(truth, space, encode=colour.models.eotf_inverse_sRGB):
    linear = colour.RGB_to_RGB(truth / 255, "sRGB", space, apply_cctf_decoding=True)
    return np.rint(255 * encode(linear.clip(0, 1))).astype(np.uint8)


def assert_shows(path, truth, levels=1.0):
    assert np.abs(255 * read_scene(path).rgb - truth).mean() < levels


def save_png(path, pixels, **chunks):
    info = PngImagePlugin.PngInfo()
    for name, content in chunks.items():
        info.add(name.encode(), content)
    Image.fromarray(pixels).save(path, pnginfo=info)
    return path


def save_coded(path, pixels, primaries, transfer):
    if path.suffix == ".png":
        save_png(path, pixels, cICP=bytes([primaries, transfer, 0, 1]))
    elif path.suffix == ".avif":
        codes = {"primaries": primaries, "transfer": transfer}
        path.write_bytes(imagecodecs.avif_encode(pixels, speed=10, numthreads=1, **codes))
    else:
        codes = {"color_primaries": primaries, "transfer_characteristics": transfer}
        ten_bits = (pixels * np.uint16(257)).tobytes()
        pillow_heif.encode("RGB;16", (64, 48), ten_bits, path, quality=-1, chroma=444, **codes)
    return path


@pytest.mark.parametrize("suffix", ["png", "avif", "HIF"])
@pytest.mark.parametrize(
    ("space", "encode", "codes"),
    [
        ("Display P3", colour.models.eotf_inverse_sRGB, (12, 13)),
        ("ITU-R BT.2020", colour.models.oetf_BT709, (9, 1)),
        ("sRGB", lambda x: x ** (1 / 2.8), (1, 5)),
    ],
)
def test_cicp_and_nclx(tmp_path, truth, suffix, space, encode, codes):
    path = save_coded(tmp_path / f"x.{suffix}", stored_as(truth, space, encode), *codes)
    assert_shows(path, truth)
    assert scenes_under(tmp_path) == [path]


@pytest.mark.parametrize("suffix", ["png", "avif", "HIF"])
@pytest.mark.parametrize(("transfer", "name"), [(16, "PQ"), (18, "HLG"), (9, "transfer curve 9")])
def test_hdr_is_refused_by_name(tmp_path, truth, suffix, transfer, name):
    with pytest.raises(InputError, match=name):
        read_photo(save_coded(tmp_path / f"x.{suffix}", truth, 9, transfer))


def test_pngs_own_chunks(tmp_path, truth):
    def numbers(*values):
        return struct.pack(f">{len(values)}I", *(round(1e5 * value) for value in values))

    path, p3 = tmp_path / "x.png", numbers(0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
    pixels = stored_as(truth, "Display P3", lambda x: x ** (1 / 1.8))
    assert_shows(save_png(path, pixels, gAMA=numbers(1 / 1.8), cHRM=p3), truth)
    grey = stored_as(truth[..., [1, 1, 1]], "sRGB", np.sqrt)[..., 0]
    assert_shows(save_png(path, grey, gAMA=numbers(0.5)), truth[..., 1:2])
    narrow = np.rint(16 + truth / 255 * 219).astype(np.uint8)
    assert_shows(save_png(path, narrow, cICP=bytes([1, 13, 0, 0])), truth)
    assert_shows(save_png(path, truth, gAMA=numbers(1), sRGB=b"\0"), truth, 1e-3)
    assert_shows(save_png(path, truth, gAMA=numbers(1 / 2.2)), truth, 1e-3)


BY_INDEX, BY_SPACE = {0xA001: 0xFFFF, 0xA005: {1: "R03"}}, {0xA001: 2}


@pytest.mark.parametrize(
    ("suffix", "tags"), [("jpg", BY_INDEX), ("png", BY_INDEX), ("jpg", BY_SPACE), ("tif", BY_SPACE)]
)
def test_adobe_rgb_by_exif(tmp_path, truth, suffix, tags):
    exif = Image.Exif()
    exif[0x8769] = dict(tags)
    pixels = stored_as(truth, "Adobe RGB (1998)", lambda x: x ** (256 / 563))
    best = {"quality": 100, "subsampling": 0} if suffix == "jpg" else {}
    Image.fromarray(pixels).save(tmp_path / f"x.{suffix}", exif=exif.tobytes(), **best)
    assert_shows(tmp_path / f"x.{suffix}", truth, 1.6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    "exif", [b"nonsense", b"II*\0\xff\xff\xff\x7f", b"MM\0*\0\0\0\x08\xff\xff"]
)
def test_broken_exif_does_not_cost_the_photo(tmp_path, truth, suffix, exif):
    best = {"quality": 100, "subsampling": 0, "lossless": True}
    Image.fromarray(truth).save(tmp_path / f"x.{suffix}", exif=b"Exif\0\0" + exif, **best)
    assert_shows(tmp_path / f"x.{suffix}", truth)


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
def test_ycbcr_tiff(tmp_path, truth, compression):
    best = {"quality": 100} if compression == "jpeg" else {}
    ycbcr = Image.fromarray(truth).convert("YCbCr")
    ycbcr.save(tmp_path / "x.tif", compression=compression, **best)
    assert_shows(tmp_path / "x.tif", truth, 1.5)


def test_an_imagej_composite_is_a_photo(tmp_path, truth):
    planes = np.moveaxis(truth * np.uint16(257), -1, 0)
    tifffile.imwrite(tmp_path / "x.tif", planes, imagej=True, metadata={"axes": "CYX"})
    assert_shows(tmp_path / "x.tif", truth, 1e-3)


def test_reading_heif_registers_nothing_with_pillow(tmp_path, truth):
    script = (
        "import sys, m3sr.files, PIL.Image; m3sr.files.read_photo(sys.argv[1]); "
        "assert 'HEIF' not in PIL.Image.OPEN"
    )
    path = save_coded(tmp_path / "x.heic", truth, 1, 13)
    subprocess.run([sys.executable, "-c", script, path], check=True)
