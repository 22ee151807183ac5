import contextlib
import struct
import tracemalloc
import zipfile
import zlib

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from dicoms import dicom, save
from PIL import Image
from scipy.io import savemat

import hifi
from freqcore import InputError
from freqcore.files import folders
from hifi.files import read_mask, read_volume
from m3sr.files import read_scene, write_cube

MRI = [
    "x.dcm",
    "x.nii.gz",
    "x.png",
    "x.jpg",
    "x.tif",
    "x.npy",
    "x.npz",
    "x.mat",
    "x.h5",
    "x.cfl",
    "x.zip",
]
SPECTRAL = ["x.png", "x.jpg", "c.tif", "c.npy", "c.mat", "c.img"]
READINGS = [*((read_volume, name) for name in MRI), *((read_scene, name) for name in SPECTRAL)]


@pytest.fixture
def files(tmp_path, slices, cube):
    save(dicom(slices.astype(np.uint16)), tmp_path / "x.dcm")
    nibabel.save(nibabel.Nifti1Image(slices.T, np.eye(4)), tmp_path / "x.nii.gz")
    for suffix in ("png", "jpg", "tif"):
        Image.fromarray((slices[0] / 4).astype(np.uint8)).save(tmp_path / f"x.{suffix}")
    np.save(tmp_path / "x.npy", slices)
    np.savez(tmp_path / "x.npz", slices)
    savemat(tmp_path / "x.mat", {"x": slices})
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["kspace"] = hifi.to_kspace(slices)
    hifi.to_kspace(slices).tofile(tmp_path / "x.cfl")
    (tmp_path / "x.hdr").write_text("# Dimensions\n48 40 1 3\n")
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.write(tmp_path / "x.dcm", "x.dcm")
    for suffix in ("tif", "npy", "mat", "hdr"):
        write_cube(tmp_path / f"c.{suffix}", cube, {})
    return tmp_path


@pytest.mark.parametrize(("read", "name"), READINGS)
def test_cut_short_empty_and_wrong_kind(files, read, name):
    path = files / name
    read(path)
    whole = path.read_bytes()
    for content, cause in (
        (whole[: len(whole) // 2], "cut short"),
        (b"", "empty"),
        (b"Dear diary" * 99, name),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=cause) as caught:
            read(path)
        assert str(caught.value).startswith(f"{name}: ")
        assert str(files) not in str(caught.value)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.full((32, 32), 7.0), "every value is 7"),
        (np.where(np.eye(32), np.nan, 1), "32 of its values are NaN"),
        (np.ones((1, 1)), "no slice"),
        (np.eye(5), "from 16 to 2048"),
        (np.array([{}, {}]), "no array of numbers"),
    ],
)
def test_unusable_mr_values(tmp_path, values, cause):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((9, 9, 31)), "blank"),
        (np.full((9, 9, 31), np.inf), "NaN or inf"),
        (np.ones((1, 1, 3)), "only 1×1"),
        (np.eye(9), "not a real 3-D cube"),
    ],
)
def test_unusable_spectral_values(tmp_path, values, cause):
    np.save(tmp_path / "x.npy", values)
    with pytest.raises(InputError, match=cause):
        read_scene(tmp_path / "x.npy")


def test_files_meant_for_something_else(files):
    with pytest.raises(InputError, match="not a picture"):
        read_scene(files / "x.dcm")
    with pytest.raises(InputError, match="zero and one other value"):
        read_mask(files / "x.png")
    (files / "x.hdr").unlink()
    with pytest.raises(InputError, match="needs both"):
        read_volume(files / "x.cfl")


@pytest.mark.parametrize(
    ("read", "name", "target"),
    [
        (read_volume, "x.hdr", "x.cfl"),
        (read_scene, "c.hdr", "c.img"),
        (read_volume, "x.npy", "x.npy"),
    ],
)
def test_fuzzed_headers_are_read_or_refused(files, read, name, target, rng):
    """These are the formats whose layout is worked out here, and not by a library."""
    original, refused = (files / name).read_bytes(), 0
    for _ in range(300):
        mutant = bytearray(original)
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(min(len(mutant), 300))
            mutant[at : at + rng.integers(3)] = bytes(
                rng.choice(list(b"0123456789 -.\n{}=\xff"), rng.integers(5)).tolist()
            )
        (files / name).write_bytes(mutant)
        try:
            result = read(files / target)
        except InputError:
            refused += 1
        else:
            assert np.isfinite(result.data if read is read_volume else result.cube).all()
    assert 0 < refused < 300


def giant(folder, name):
    """A small file whose header promises far too much."""
    path = folder / name
    if name.endswith(".png"):
        header = b"IHDR" + struct.pack(">IIBBBBB", 10_000, 10_000, 8, 2, 0, 0, 0)
        whole = (folder / "x.png").read_bytes()
        path.write_bytes(whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    elif name.endswith(".tif"):
        tifffile.imwrite(path, shape=(20_000, 20_000), dtype="u1")
    elif name.endswith(".npy"):
        with path.open("wb") as file:
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (2000, 2000, 2000)}
            )
    elif name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.create_dataset("kspace", (900, 32, 640, 640), "c8", chunks=True)
    elif name.endswith(".nii"):
        header = nibabel.Nifti1Header()
        header.set_data_shape((2000, 2000, 2000))
        path.write_bytes(header.binaryblock + bytes(4))
    elif name.endswith(".dcm"):
        save(dicom(np.ones((32, 32), np.uint16), NumberOfFrames=10**6), path)
    return path


@pytest.mark.parametrize(
    ("read", "name"),
    [
        *((read_volume, f"big.{s}") for s in ("png", "tif", "npy", "h5", "nii", "dcm")),
        *((read_scene, f"big.{s}") for s in ("png", "tif", "npy", "h5")),
    ],
)
def test_too_much_is_refused_from_the_header(files, read, name):
    path = giant(files, name)
    with contextlib.suppress(InputError):
        read(path)  # Imports the format's library, which is not what is being weighed.
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="limit"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_FILES"])
def test_an_archive_is_weighed_before_it_is_unpacked(files, monkeypatch, limit):
    with zipfile.ZipFile(files / "x.zip", "a") as archive:
        archive.writestr("more", "x")
    monkeypatch.setattr(folders, limit, 1)
    monkeypatch.setattr(zipfile.ZipFile, "extractall", lambda *_: pytest.fail("unpacked"))
    with pytest.raises(InputError, match=r"limit|accepted"):
        read_volume(files / "x.zip")


def test_hdf5_cannot_point_at_another_file(files):
    with h5py.File(files / "pointer.h5", "w") as file:
        file["linked"] = h5py.ExternalLink(str(files / "x.h5"), "kspace")
        file.create_dataset("external", (32, 32), "u1", external=[(str(files / "x.dcm"), 0, 1024)])
    with pytest.raises(InputError, match="no array"):
        read_volume(files / "pointer.h5")
