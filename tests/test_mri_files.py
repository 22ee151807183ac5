import json
import shutil

import h5py
import nibabel
import numpy as np
import pytest
import tifffile
from dicoms import PATIENT, dicom, save, save_series
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pydicom import Dataset, uid
from scipy.io import savemat

import hifi
from freqcore import InputError
from freqlab.jobs import MriJob
from hifi.acquisition import Sampling, acquire, reference_image
from hifi.files import VolumeOptions, read_mask, read_volume

LOSSLESS = MriJob(Sampling(acceleration=1), method="zero-filled")


def images(path, **options):
    volume = read_volume(path, VolumeOptions(**options))
    return np.stack([reference_image(volume, i) for i in range(len(volume))]) + volume.offset


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.JPEG2000Lossless])
def test_dicom_frames_with_any_compression_and_no_extension(tmp_path, slices, syntax):
    dataset = dicom(slices.astype(np.uint16))
    if syntax:
        dataset.compress(syntax)
    assert_array_equal(images(save(dataset, tmp_path / "IM0001")), slices)


@pytest.mark.parametrize("syntax", ["JPEGLosslessProcess14_1", "JPEGLSLossless"])
def test_dicom_in_the_lossless_jpegs_of_hospital_archives(tmp_path, slices, syntax):
    import imagecodecs
    from pydicom.encaps import encapsulate

    pixels = slices[0].astype(np.uint16)
    dataset, is_ls = dicom(pixels), syntax == "JPEGLSLossless"
    frame = (
        imagecodecs.jpegls_encode(pixels)
        if is_ls
        else imagecodecs.jpeg8_encode(pixels, lossless=True, bitspersample=16)
    )
    dataset.PixelData = encapsulate([bytes(frame)])
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = uid.JPEGLSLossless if is_ls else uid.JPEGLosslessSV1
    assert_array_equal(images(save(dataset, tmp_path / "x.dcm"))[0], pixels)


def test_dicom_signed_rescaled_and_inverted(tmp_path, slices):
    signed = dicom((slices[0] - 500).astype(np.int16), RescaleSlope=2, RescaleIntercept=7)
    assert_array_equal(images(save(signed, tmp_path / "a.dcm"))[0], 2 * (slices[0] - 500) + 7)
    inverted = dicom(
        (slices[0].max() - slices[0]).astype(np.uint16), PhotometricInterpretation="MONOCHROME1"
    )
    assert_array_equal(images(save(inverted, tmp_path / "b.dcm"))[0], slices[0])


def test_enhanced_dicom_has_a_place_and_a_scale_for_each_frame(tmp_path, slices):
    def item(**attributes):
        dataset = Dataset()
        dataset.update(attributes)
        return dataset

    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -i])],
            PixelValueTransformationSequence=[item(RescaleSlope=i + 1)],
        )
        for i in range(3)
    ]
    path = save(
        dicom(slices.astype(np.uint16), PerFrameFunctionalGroupsSequence=frames), tmp_path / "x.dcm"
    )
    assert_array_equal(images(path), (slices * np.arange(1, 4)[:, None, None])[::-1])


def test_a_series_is_in_anatomical_order_as_a_folder_or_a_zip(tmp_path, slices):
    folder = save_series(slices, tmp_path / "series")
    (folder / ".DS_Store").write_bytes(b"x")
    (folder / "notes.txt").write_text("x")
    assert_array_equal(images(folder), slices)
    assert_array_equal(
        images(shutil.make_archive(tmp_path / "s", "zip", tmp_path, "series")), slices
    )
    save(dicom(slices[0].astype(np.uint16), SeriesInstanceUID="1.2.4"), folder / "other")
    with pytest.raises(InputError, match="mixes 2 DICOM series"):
        read_volume(folder)


def test_a_series_exports_to_its_place_in_space_without_its_patient(tmp_path, slices):
    report = LOSSLESS(save_series(slices, tmp_path / PATIENT), tmp_path / "out.nii")
    written = nibabel.load(tmp_path / "out.nii")
    assert_allclose(written.get_fdata(), slices.T, atol=0.01)
    assert_allclose(written.affine @ [4, 6, 2, 1], [-(10 + 4 * 2), -(20 + 6 * 0.5), 36, 1])
    assert b"Private" not in (tmp_path / "out.nii").read_bytes()
    assert "Private" not in json.dumps(report)


@pytest.mark.parametrize("codes", ["RAS", "LPI", "SLA", "PIR"])
@pytest.mark.parametrize("frames", [1, 2])
def test_nifti_is_upright_however_stored_and_goes_back_as_it_lay(tmp_path, slices, codes, frames):
    data = np.stack([slices.T - 100 * frame for frame in range(frames)], -1).squeeze()
    lps = nibabel.Nifti1Image(
        data, np.array([[-1.0, 0, 0, 5], [0, -2, 0, 6], [0, 0, 4, 7], [0, 0, 0, 1]])
    )
    turn = nibabel.orientations.ornt_transform(
        nibabel.io_orientation(lps.affine), nibabel.orientations.axcodes2ornt(codes)
    )
    stored, source = lps.as_reoriented(turn), tmp_path / "in.nii.gz"
    stored.header["descrip"] = PATIENT
    nibabel.save(stored, source)
    assert_array_equal(images(source)[:3], slices)

    LOSSLESS(source, tmp_path / "out.nii.gz")
    written = nibabel.load(tmp_path / "out.nii.gz")
    assert_allclose(written.get_fdata(), stored.get_fdata(), atol=0.01)
    assert_allclose(written.affine, stored.affine)
    assert written.header["descrip"] == b""
    assert written.header.extensions[0].json()["acceleration"] == 1

    MriJob(LOSSLESS.sampling, method="zero-filled", slice=2)(source, tmp_path / "one.nii")
    assert (
        nibabel.as_closest_canonical(nibabel.load(tmp_path / "one.nii")).affine[2, 3] == 7 + 2 * 4
    )


def test_complex_nifti_keeps_its_phase(tmp_path, slices):
    nibabel.save(
        nibabel.Nifti1Image((1j * slices.T).astype(np.complex64), np.diag([-1, -1, 1, 1])),
        tmp_path / "x.nii",
    )
    assert_array_equal(read_volume(tmp_path / "x.nii").data[:, 0], 1j * slices)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("a.png", np.uint8),
        ("b.png", np.uint16),
        ("c.tif", np.uint16),
        ("d.TIFF", np.float32),
        ("e.bmp", np.uint8),
    ],
)
def test_pictures_keep_their_depth(tmp_path, slices, name, kind):
    pixels = (slices[0] * {np.uint8: 0.25, np.uint16: 60, np.float32: 1e-5}[kind]).astype(kind)
    Image.fromarray(pixels).save(tmp_path / name)
    assert_array_equal(images(tmp_path / name)[0], pixels)


def test_grey_saved_as_colour_jpeg_or_stack(tmp_path, slices):
    pixels = (slices / 4).astype(np.uint8)
    for name, mode, tolerance in (("a.png", "RGBA", 0), ("b.png", "P", 0), ("c.jpg", "RGB", 6)):
        Image.fromarray(pixels[0]).convert(mode).save(tmp_path / name, quality=98)
        assert_allclose(images(tmp_path / name)[0], pixels[0], atol=tolerance)
    tifffile.imwrite(tmp_path / "stack.tif", pixels, photometric="minisblack")
    assert_array_equal(images(tmp_path / "stack.tif"), pixels)
    (tmp_path / "pngs").mkdir()
    for number, each in zip((2, 10, 11), pixels, strict=True):
        Image.fromarray(each).save(tmp_path / "pngs" / f"slice{number}.png")
    assert_array_equal(images(tmp_path / "pngs"), pixels)


def test_arrays_with_the_slices_first_or_last(tmp_path, slices):
    np.save(tmp_path / "a.npy", slices)
    np.savez(tmp_path / "b.npz", volume=slices, spacing=[1, 2])
    savemat(tmp_path / "c.mat", {"volume": np.moveaxis(slices, 0, -1), "name": "text"})
    with h5py.File(tmp_path / "d.mat", "w") as file:
        file["volume"] = np.moveaxis(slices, 0, -1).T
    for name in ("a.npy", "b.npz", "c.mat", "d.mat"):
        assert_array_equal(images(tmp_path / name), slices)


def test_one_of_several_arrays_must_be_named(tmp_path, slices):
    np.savez(tmp_path / "x.npz", before=slices[0], after=slices[1])
    with pytest.raises(InputError, match=r"before \(40×48\), after"):
        read_volume(tmp_path / "x.npz")
    assert_array_equal(images(tmp_path / "x.npz", variable="after")[0], slices[1])


def test_a_complex_array_says_what_it_was_taken_for_and_can_be_overruled(tmp_path, slices):
    kspace = hifi.to_kspace(slices[0])
    for values, taken_for in (
        (kspace, "k-space"),
        (np.fft.ifftshift(kspace), "k-space"),
        (np.fft.fft2(slices[0], norm="ortho"), "k-space"),
        (np.fft.fftshift(np.fft.fft2(slices[0], norm="ortho")), "k-space"),
        (slices[0] * 1j, "an image"),
    ):
        np.save(tmp_path / "x.npy", values)
        assert f"taken to be {taken_for}" in read_volume(tmp_path / "x.npy").notes[0]
        assert_allclose(images(tmp_path / "x.npy")[0], slices[0], atol=0.01)
    np.save(tmp_path / "x.npy", kspace)
    assert_allclose(images(tmp_path / "x.npy", domain="image")[0], abs(kspace))


def test_coils_are_combined_and_labelled(tmp_path, slices):
    coils = slices[0] * hifi.simulated_maps(3, slices[0].shape).numpy()
    kspace = hifi.to_kspace(coils)
    np.save(tmp_path / "x.npy", kspace)
    kspace.tofile(tmp_path / "x.cfl")
    (tmp_path / "x.hdr").write_text("# Dimensions\r\n1 48 40 3 1 1\r\n# Command\r\nphantom\r\n")
    for name in ("x.npy", "x.cfl", "x.hdr"):
        assert_allclose(images(tmp_path / name)[0], slices[0], atol=0.01)
        assert "3 coils" in read_volume(tmp_path / name).describe()[-1]
    assert_allclose(images(tmp_path / "x.npy", stack="slices"), abs(coils), atol=0.01)


@pytest.mark.parametrize("kind", ["equispaced", "poisson", "low-pass", "partial-fourier"])
def test_undersampled_data_keeps_its_own_mask(tmp_path, slices, kind):
    mask = np.broadcast_to(hifi.make_mask(kind, (40, 48), 2), (40, 48))
    np.save(tmp_path / "x.npy", hifi.to_kspace(slices[0]) * mask)
    scan = acquire(read_volume(tmp_path / "x.npy"), 0, Sampling("radial", 8))
    assert_array_equal(scan.mask, mask)
    assert scan.reference is None


@pytest.mark.parametrize("coils", [(), (2,)])
@pytest.mark.parametrize("has_target", [True, False])
def test_fastmri_is_cropped_to_its_field_of_view(tmp_path, slices, coils, has_target):
    wide = np.pad(slices, ((0, 0), (20, 20), (3, 4)))
    kspace = hifi.to_kspace(np.stack([wide / np.sqrt(2)] * 2, 1) if coils else wide)
    mask = hifi.make_mask("random", (80, 55), 2)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["ismrmrd_header"] = (
            b"<reconSpace>\n<matrixSize>\n<x>40</x>\n<y>48</y></matrixSize></reconSpace>"
        )
        file["kspace"] = kspace if has_target else kspace * mask
        file.update({"reconstruction_rss": slices} if has_target else {"mask": mask.astype("f")})
    report = LOSSLESS(tmp_path / "x.h5", tmp_path / "out.npy")
    aliased = np.abs(np.fft.ifft(np.fft.fft(wide) * np.fft.ifftshift(mask)))[:, 20:60, 3:51]
    assert_allclose(np.load(tmp_path / "out.npy"), slices if has_target else aliased, atol=0.01)
    assert len(report["scores"]) == 3 * has_target
    assert "cropped" in report["notes"][0]


def test_png_and_mask_exports_carry_their_scale_and_settings(tmp_path, slices):
    np.save(tmp_path / "x.npy", slices)
    for name in ("out.npy", "out.png"):
        MriJob(Sampling("radial", 3), mask_output=tmp_path / "mask.png")(
            tmp_path / "x.npy", tmp_path / name
        )
    with Image.open(tmp_path / "out-0002.png") as picture:
        record = json.loads(picture.text["FreqLab"])
        values = record["black"] + record["value_per_level"] * np.asarray(picture)
    assert_allclose(values, np.load(tmp_path / "out.npy")[2], atol=record["value_per_level"])
    assert len(record["checkpoint_sha256"]) == 64
    assert json.loads((tmp_path / "out.npy.json").read_text())["mask"] == "radial"
    assert_array_equal(read_mask(tmp_path / "mask.png"), hifi.make_mask("radial", (40, 48), 3))


def test_real_four_dimensional_arrays_are_not_taken_for_coils(tmp_path, slices):
    np.save(tmp_path / "x.npy", np.stack([slices, 2 * slices]))
    assert_array_equal(images(tmp_path / "x.npy"), [*slices, *(2 * slices)])


@pytest.mark.parametrize("acceleration", [1, 2])
def test_a_blank_slice_does_not_spoil_a_volume_of_kspace(tmp_path, slices, acceleration):
    mask = hifi.make_mask("equispaced", (40, 48), acceleration)
    np.save(tmp_path / "x.npy", hifi.to_kspace(slices * [[[1]], [[0]], [[1]]]) * mask)
    report = MriJob(reading=VolumeOptions(stack="slices"))(tmp_path / "x.npy", tmp_path / "out.npy")
    assert np.load(tmp_path / "out.npy").any((1, 2)).tolist() == [True, False, True]
    assert len(report["scores"]) == (2 if acceleration == 1 else 0)


@pytest.mark.parametrize("kind", [nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.AnalyzeImage])
@pytest.mark.parametrize(
    "names", [("x.hdr", "x.img"), ("X.HDR", "X.IMG"), ("x.hdr.gz", "x.img.gz")]
)
def test_a_nifti_pair_by_either_half(tmp_path, slices, kind, names):
    nibabel.save(kind(slices.T[:, ::-1], np.diag([-1, 1, 1, 1])), tmp_path / names[1])
    for name in (*names, "."):
        assert_array_equal(images(tmp_path / name), slices)


def test_nan_outside_a_mask_is_zero_but_spoils_kspace(tmp_path, slices):
    masked = np.where(slices > 100, slices, np.nan)
    nibabel.save(nibabel.Nifti1Image(masked.T, np.diag([-1, -1, 1, 1])), tmp_path / "x.nii")
    assert_array_equal(images(tmp_path / "x.nii"), np.nan_to_num(masked))
    np.save(tmp_path / "x.npy", np.where(np.eye(40, 48, 9), np.nan, hifi.to_kspace(slices[0])))
    with pytest.raises(InputError, match="NaN"):
        read_volume(tmp_path / "x.npy")


def test_spacing_comes_from_fastmris_header_and_imagejs(tmp_path, slices):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file["kspace"] = hifi.to_kspace(slices)
        file["ismrmrd_header"] = (
            b"<encodedSpace><fieldOfView_mm><x>20</x><y>96.0</y></fieldOfView_mm></encodedSpace>"
        )
    scale = {"resolution": (0.5, 2), "metadata": {"unit": "mm"}}
    tifffile.imwrite(tmp_path / "x.tif", slices.astype("f4"), imagej=True, **scale)
    assert [read_volume(tmp_path / name).spacing for name in ("x.h5", "x.tif")] == [(0.5, 2)] * 2


def test_layers_of_kspace_are_told_apart_by_their_anatomy(tmp_path, slices):
    coils = slices[0] * hifi.simulated_maps(3, slices[0].shape).numpy()
    for images, shape in ((slices, (3, 1)), (coils, (1, 3))):
        np.save(tmp_path / "kspace.npy", hifi.to_kspace(images))
        assert read_volume(tmp_path / "kspace.npy").data.shape[:2] == shape
