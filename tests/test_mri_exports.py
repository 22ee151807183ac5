"""Exports, read back by other people's libraries."""

import json

import nibabel
import numpy as np
import pytest
import SimpleITK
from dicoms import save_series
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from freqcore import InputError
from freqlab.jobs import MriJob
from hifi.acquisition import Sampling
from hifi.files import read_volume, write_volume

LOSSLESS = MriJob(Sampling(acceleration=1), method="zero-filled")
SAGITTAL = np.array([[0, 0, -4.0, 9], [2, 0, 0, 8], [0, -1, 0, 7], [0, 0, 0, 1]])


def assert_same_to_itk(path, original):
    exported = SimpleITK.ReadImage(path)
    for name in ("GetOrigin", "GetSpacing", "GetDirection"):
        assert_allclose(getattr(exported, name)(), getattr(original, name)(), atol=1e-4)
    assert_allclose(*map(SimpleITK.GetArrayFromImage, (exported, original)), atol=0.01)


@pytest.mark.parametrize("codes", [(1, 4), (1, 1), (1, 0), (0, 2), (0, 0)])
def test_nifti_keeps_both_its_spaces(tmp_path, slices, codes):
    source = nibabel.Nifti1Image(slices.T, None)
    source.header.set_qform(SAGITTAL, codes[0])
    source.header.set_sform(nibabel.affines.from_matvec(SAGITTAL[:3, :3], [1, 2, 3]), codes[1])
    nibabel.save(source, tmp_path / "in.nii")
    LOSSLESS(tmp_path / "in.nii", tmp_path / "out.nii")
    written = nibabel.load(tmp_path / "out.nii").header
    for form in ("get_qform", "get_sform"):
        for found, expected in zip(
            *(getattr(h, form)(True) for h in (written, source.header)), strict=True
        ):
            assert found is expected is None or np.allclose(found, expected, atol=1e-5)
    assert_same_to_itk(tmp_path / "out.nii", SimpleITK.ReadImage(tmp_path / "in.nii"))


def test_itk_lays_an_export_over_its_series(tmp_path, slices):
    folder = save_series(slices, tmp_path / "series")
    LOSSLESS(folder, tmp_path / "out.nii.gz")
    assert_same_to_itk(tmp_path / "out.nii.gz", SimpleITK.ReadImage([folder / n for n in "cab"]))


def test_a_numpy_export_records_how_it_was_turned(tmp_path, slices):
    nibabel.save(nibabel.Nifti1Image(slices.T, SAGITTAL), tmp_path / "in.nii")
    LOSSLESS(tmp_path / "in.nii", tmp_path / "out.npy")
    values = np.load(tmp_path / "out.npy")
    geometry = json.loads((tmp_path / "out.npy.json").read_text())["geometry"]
    restored = nibabel.Nifti1Image(values, geometry["affine"])
    restored = restored.as_reoriented(np.array(geometry["orientation_to_input"]))
    assert_allclose(restored.get_fdata(), slices.T, atol=0.01)
    assert_allclose(restored.affine, SAGITTAL)
    assert read_volume(tmp_path / "in.nii").spacing == (1, 2)


@pytest.mark.parametrize(("before", "after"), [(3, 2), (3, 1), (1, 3)])
def test_a_png_export_replaces_the_earlier_one_and_nothing_else(tmp_path, slices, before, after):
    Image.new("L", (4, 4)).save(tmp_path / "x-0003.png")
    others = [tmp_path / "x-0003.png", *write_volume(tmp_path / "x-0004.png", slices[:1], {})]
    write_volume(tmp_path / "x.png", slices[:before], {})
    written = write_volume(tmp_path / "x.png", slices[:after], {})
    assert set(tmp_path.iterdir()) == {*written, *others}


def test_a_failed_png_export_leaves_the_earlier_one_whole(tmp_path, slices, monkeypatch):
    def save(image, path, save=Image.Image.save, **options):
        if path.name.endswith("2.png"):
            raise KeyboardInterrupt
        save(image, path, **options)

    before = {path: path.read_bytes() for path in write_volume(tmp_path / "x.png", slices, {})}
    monkeypatch.setattr(Image.Image, "save", save)
    with pytest.raises(KeyboardInterrupt):
        write_volume(tmp_path / "x.png", slices[::-1], {})
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_complex_exports(tmp_path, slices):
    values = (slices * np.exp(0.7j)).astype(np.complex64)
    for name in ("x.npy", "x.nii.gz"):
        write_volume(tmp_path / name, values, {})
        assert_array_equal(read_volume(tmp_path / name).data[:, 0], values)
    assert_array_equal(SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / name)), values)
    with pytest.raises(InputError, match="PNG cannot hold complex"):
        write_volume(tmp_path / "x.png", values, {})
