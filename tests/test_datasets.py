"""Data sets, laid out as their publishers do."""

import json
import tracemalloc

import h5py
import nibabel
import numpy as np
import pytest
from PIL import Image

import hifi
import m3sr
from freqcore import InputError
from freqcore.bundled import shipped
from freqcore.files.splits import select_split
from freqcore.files.spool import spooled
from freqlab.cli import main
from hifi.evaluation import subjects
from hifi.files import dataset as mri
from hifi.physics.simulation import unit_range
from m3sr.files import dataset as spectral
from m3sr.files import write_cube


def write_fastmri(path, slices):
    with h5py.File(path.with_suffix(".h5"), "w") as file:
        file.update(
            {
                "kspace": hifi.to_kspace(np.pad(slices, ((0, 0), (20, 20), (0, 0)))),
                "reconstruction_esc": slices,
            }
        )


def write_cc359(path, slices):
    kspace = np.fft.fft2(slices)
    np.save(path, np.stack([kspace.real, kspace.imag], -1))


def write_nifti(path, slices):
    nibabel.save(
        nibabel.Nifti1Image(slices.T, np.diag([-1, -1, 1, 1])), path.with_suffix(".nii.gz")
    )


@pytest.mark.parametrize(
    ("write", "folders"),
    [
        (write_fastmri, ("singlecoil_train", "singlecoil_val")),
        (write_cc359, ("Train", "Val")),
        (write_nifti, ("train", "validation")),
    ],
)
def test_mr_layouts(tmp_path, slices, write, folders):
    for folder, content in zip(folders, (slices, slices[::-1]), strict=True):
        (tmp_path / folder).mkdir()
        write(tmp_path / folder / "subject", content)
    for split, first in (("train", slices[0]), ("val", slices[2])):
        (found,) = mri.read_split(tmp_path, split).values()
        np.testing.assert_allclose(abs(found[0]).squeeze(), unit_range(first), atol=1e-4)
    with pytest.raises(InputError, match="test split"):
        mri.read_split(tmp_path, "test")


@pytest.mark.parametrize(
    "folders",
    [
        ("training", "validation", "testing"),
        ("TrainData", "ValData", "TestData"),
        ("trainset", "validset", "testset"),
        ("TRAIN", "VAL2", "brain-TEST"),
        ("train_val_test/train", "train_val_test/val", "train_val_test/test"),
        ("train/test_retest", "val/latest", "test/interval"),
    ],
)
def test_each_file_goes_to_the_split_that_its_folder_names(tmp_path, folders):
    paths = [tmp_path / folder / "scan.npy" for folder in folders]
    for split, path in zip(("train", "val", "test"), paths, strict=True):
        assert select_split(tmp_path, paths, split) == [path]


def test_an_unsplit_folder_holds_out_a_tenth(tmp_path, slices):
    for number in range(20):
        np.save(tmp_path / f"{number}.npy", slices[0])
    train, val = (set(mri.read_split(tmp_path, split)) for split in ("train", "val"))
    assert (len(train), len(val), train & val) == (18, 2, set())


def write_grey(path, grey, size=(77, 52)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (grey,) * 3).save(path)


def test_ntire_pairs_each_cube_with_its_jpeg(tmp_path, cube):
    for split, grey in (("Train", 51), ("Valid", 102)):
        write_cube(tmp_path / f"{split}_spectral" / f"ARAD_{grey}.mat", cube, {})
        write_grey(tmp_path / f"{split}_RGB" / f"ARAD_{grey}.jpg", grey)
    ((rgb, found),) = spectral.read_split(tmp_path, "val").values()
    np.testing.assert_allclose(rgb, 0.4)
    np.testing.assert_allclose(found, cube)


@pytest.mark.parametrize(
    ("cubes", "photos"), [("{}", "{}"), ("{}_spectral", "{}_RGB"), ("cubes/{}", "photos/{}")]
)
def test_splits_may_number_their_scenes_alike(tmp_path, cube, cubes, photos):
    greys = {"train": 51, "val": 102, "test": 204}
    for split, grey in greys.items():
        write_cube(tmp_path / cubes.format(split) / "1.mat", cube, {})
        write_grey(tmp_path / photos.format(split) / "1.jpg", grey)
    for split, grey in greys.items():
        ((rgb, _),) = spectral.read_split(tmp_path, split).values()
        np.testing.assert_allclose(rgb, grey / 255)


def test_a_cube_takes_the_photo_beside_it(tmp_path, cube):
    for scene, grey in (("apple", 51), ("pear", 102)):
        write_cube(tmp_path / scene / "scene.mat", cube, {})
        write_grey(tmp_path / scene / "scene.jpg", grey)
    found = spectral.read_split(tmp_path, "test")
    assert [rgb.mean() for rgb, _ in found.values()] == pytest.approx([0.2, 0.4])


def test_a_cube_never_takes_another_splits_photo(tmp_path, cube):
    write_cube(tmp_path / "test" / "1.mat", cube, {})
    write_grey(tmp_path / "train" / "1.jpg", 51)
    ((rgb, _),) = spectral.read_split(tmp_path, "test").values()
    np.testing.assert_allclose(rgb, m3sr.render(cube), atol=1e-6)


@pytest.mark.parametrize(
    ("photos", "size", "message"),
    [(["a/1.jpg", "b/1.jpg"], (77, 52), "2 photos"), (["1.jpg"], (80, 60), "60×80.*52×77")],
)
def test_a_photo_that_may_not_be_the_cubes_is_refused(tmp_path, cube, photos, size, message):
    write_cube(tmp_path / "1.mat", cube, {})
    for name in photos:
        write_grey(tmp_path / name, 51, size)
    with pytest.raises(InputError, match=message):
        spectral.read_split(tmp_path, "test")


def test_cave_gets_the_papers_split(tmp_path, rng):
    for name in (
        "face",
        "fake_and_real_beers",
        "watercolors",
        "balloons",
        "oil_painting",
        "fake_and_real_strawberries",
        "beads",
    ):
        (folder := tmp_path / f"{name}_ms" / f"{name}_ms").mkdir(parents=True)
        for band in range(1, 32):
            Image.fromarray(rng.integers(65536, size=(4, 4), dtype=np.uint16)).save(
                folder / f"{name}_ms_{band:02d}.png"
            )
    assert list(spectral.read_split(tmp_path, "train")) == ["beads_ms/beads_ms"]
    assert "balloons_ms/balloons_ms" in spectral.read_split(tmp_path, "test")


def test_a_data_set_is_not_held_in_memory():
    tracemalloc.start()
    found = spooled((number % 2, np.full((500, 500), number).T) for number in range(40))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [image.mean() for image in found[1]] == list(range(1, 40, 2))
    assert peak < 10 * found[0][0].nbytes


def test_training_gets_no_nan_and_scoring_does(tmp_path, cube):
    holed = cube.copy()
    holed[:3] = np.nan
    write_cube(tmp_path / "val" / "x.npy", holed, {})
    write_cube(tmp_path / "train" / "x.npy", holed, {})
    ((rgb, patched),) = spectral.read_split(tmp_path, "train").values()
    np.testing.assert_allclose(patched, cube[np.maximum(np.arange(52), 3)])
    np.testing.assert_allclose(rgb, m3sr.render(patched), atol=1e-6)
    for split, scoring in (("val", False), ("train", True)):
        ((_, found),) = spectral.read_split(tmp_path, split, scoring).values()
        np.testing.assert_allclose(found, holed)


def test_your_weights_are_not_scored_on_what_they_were_trained_on(tmp_path, cube, capsys):
    def scored(*options):
        command = ["evaluate", "spectral", str(tmp_path), "--json", "--methods", "m3sr"]
        assert main([*command, *options]) == 0
        return {row["scene"] for row in json.loads(capsys.readouterr().out)} - {"mean"}

    for name in "abc":
        np.save(tmp_path / name, cube[:16, :16])
    own = ["--checkpoint", str(shipped("m3sr"))]
    assert scored(*own) == set("abc") - set(spectral.read_split(tmp_path, "train")) == {"a"}
    assert scored(*own, "--split", "all") == scored() == set("abc")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("file;anatomy\r\ntest/a.npy;tête\r\ntest/b.npy;tête\r\n;\r\n", "utf-8-sig"),
        ("Anatomy\t FILE \ntête\ttest\\a.npy\nTête \t./TEST/B.npy\n", "utf-16"),
        ("FILE;ANATOMY\rtest/a.npy;tête\rtest/b.npy;tête", "cp1252"),
        (
            'sep=,\nOur data\n\n"n", "File", "Anatomy"\n1, test/a.npy, tête\n2,test/b.npy,tête',
            "utf-8",
        ),
    ],
)
def test_manifests_as_spreadsheets_save_them(tmp_path, slices, text, encoding):
    (tmp_path / "test").mkdir()
    for name in "ab":
        np.save(tmp_path / "test" / name, slices)
    (tmp_path / "Manifest.CSV").write_bytes(text.encode(encoding))
    found = {(x.about["anatomy"], x.path.stem) for x in subjects(tmp_path, "test")}
    assert found == {("tête", "a"), ("tête", "b")}


@pytest.mark.parametrize(
    ("rows", "cause"),
    [("test/scan.npz,knee\ntest/scan.npz,brain", "two anatomies"), ("other.npz,knee", "none of")],
)
def test_a_manifest_that_cannot_be_right(mri_data, rows, cause):
    (mri_data / "manifest.csv").write_text(f"file,anatomy\n{rows}")
    with pytest.raises(InputError, match=cause):
        list(subjects(mri_data, "test"))
