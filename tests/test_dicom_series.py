"""DICOM series as scanners and archives export them, held to dcm2niix where it reads them."""

import struct

import dcm2niix
import nibabel
import numpy as np
import pytest
from dicoms import dicom, save
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, uid
from scipy.spatial.transform import Rotation

from freqcore import InputError
from hifi.files import read_volume, write_volume
from hifi.files.dataset import volumes_under

ACROSS, DOWN, NORMAL = Rotation.from_euler("xyz", [20, -10, 5], degrees=True).as_matrix().T


@pytest.fixture
def stack(slices):
    """Five different slices."""
    return np.stack([np.roll(slices[i % 3], i, 1) for i in range(5)]).astype(np.uint16)


def position(index):
    return ((10, -20, 30) + 3 * index * NORMAL).round(5).tolist()


def image(pixels, index, number, part="M", **attributes):
    defaults = {
        "Modality": "MR",
        "SeriesNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY", part, "ND"],
        "ImageOrientationPatient": np.round([*ACROSS, *DOWN], 7).tolist(),
        "ImagePositionPatient": position(index),
        "PixelSpacing": [0.5, 2],
        "SliceThickness": 2,
        "SpacingBetweenSlices": 3,
        "RepetitionTime": 1500,
        "InstanceNumber": number,
    }
    return dicom(pixels, **defaults | attributes)


def images(stack, first=1, **attributes):
    return [image(x, i, first + i, **attributes) for i, x in enumerate(stack)]


@pytest.fixture
def export(tmp_path, rng):
    def write(files):
        for name, file in zip(rng.permutation(len(files)), files, strict=True):
            save(file, tmp_path / "series" / f"IM{name}")
        return tmp_path / "series"

    return write


def assert_like_dcm2niix(folder):
    volume, out = read_volume(folder), folder.parent
    write_volume(out / "ours.nii", volume.data[:, 0], {}, volume.geometry)
    options = ["-b", "n", "-z", "n", "-f", "theirs", "-o", str(out), str(folder)]
    dcm2niix.main(options, check=True, capture_output=True)
    ours, theirs = (nibabel.load(out / f"{name}.nii") for name in ("ours", "theirs"))
    for code in ("qform_code", "sform_code"):
        assert ours.header[code] == theirs.header[code]
    ours, theirs = map(nibabel.as_closest_canonical, (ours, theirs))
    assert_array_equal(ours.get_fdata(), theirs.get_fdata())
    assert_allclose(ours.affine, theirs.affine, atol=0.01)
    assert_allclose(ours.header.get_zooms(), theirs.header.get_zooms(), atol=1e-3)


@pytest.mark.parametrize(
    "numbering",
    [lambda t, i: 5 * t + i, lambda t, i: 3 * i + t, lambda t, i: 5 * t + 4 - i],
    ids=["by volume", "by slice", "descending"],
)
def test_time_points_match_dcm2niix(export, stack, numbering):
    files = [
        image(x + 7 * t, i, 1 + numbering(t, i)) for t in range(3) for i, x in enumerate(stack)
    ]
    assert_like_dcm2niix(export(files))


@pytest.mark.parametrize(
    "clock",
    [
        lambda t: {"TemporalPositionIdentifier": t + 1},
        lambda t: {"AcquisitionNumber": t + 1},
        lambda t: {"AcquisitionTime": f"1200{t:02}.5"},
        lambda t: {"TriggerTime": 40 * t},
        lambda t: {"EchoTime": 5 + t},
    ],
)
def test_a_stated_time_overrules_the_numbering(export, stack, rng, clock):
    numbers = rng.permutation(15).reshape(3, 5)
    files = [
        image(x + t, i, numbers[t, i], **clock(t)) for t in range(3) for i, x in enumerate(stack)
    ]
    volume = read_volume(export(files))
    assert_array_equal(volume.data[:, 0], [*stack, *(stack + 1), *(stack + 2)])
    assert (volume.geometry.frames, volume.spacing) == (3, (0.5, 2))


def tiled(stack, down, across):
    tiles = np.pad(stack, ((0, down * across - len(stack)), (0, 0), (0, 0)))
    return np.block([list(row) for row in tiles.reshape(down, across, *stack.shape[1:])])


def csa(**fields):
    packed = b"SV10\4\3\2\1" + struct.pack("<2I", len(fields), 77)
    for name, (kind, values) in fields.items():
        packed += struct.pack("<64si4s3i", name.encode(), len(values), kind, 0, len(values), 77)
        for text in (str(value).encode().ljust(24, b"\0") for value in values):
            packed += struct.pack("<4i", 24, 24, 77, 24) + text
    return packed


def siemens_mosaic(stack, number, direction=1):
    file = image(tiled(stack, 3, 3), 0, number, Manufacturer="SIEMENS", AcquisitionNumber=number)
    file.ImageType.append("MOSAIC")
    file.ImagePositionPatient = (position(0) - 40 * 0.5 * DOWN - 48 * 2 * ACROSS).round(5).tolist()
    header = csa(
        NumberOfImagesInMosaic=(b"US", [5]),
        SliceNormalVector=(b"FD", (direction * NORMAL).round(7)),
    )
    file.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", header)
    return file


@pytest.mark.parametrize("direction", [1, -1])
def test_siemens_mosaics_match_dcm2niix(export, stack, direction):
    folder = export([siemens_mosaic(stack + t, t + 1, direction) for t in range(2)])
    assert_array_equal(read_volume(folder).data[:5, 0], stack[::direction])
    assert_like_dcm2niix(folder)


def test_a_mosaic_needs_one_of_its_counts(export, stack):
    file = siemens_mosaic(stack, 1)
    file.remove_private_tags()
    with pytest.raises(InputError, match="mosaic"):
        read_volume(export([file]))
    file.private_block(0x0019, "SIEMENS MR HEADER", create=True).add_new(0x0A, "US", 5)
    file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    assert_array_equal(read_volume(export([file])).data[:, 0], stack)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian])
def test_uih_grids_match_dcm2niix(export, stack, syntax):
    file = image(tiled(stack, 2, 3), 0, 1, Manufacturer="UIH")
    file.ImageType.append("VFRAME")
    tiles = [Dataset() for _ in stack]
    for index, tile in enumerate(tiles):
        tile.ImagePositionPatient = position(index)
    block = file.private_block(0x0065, "Image Private Header", create=True)
    block.add_new(0x50, "DS", 5)
    block.add_new(0x51, "SQ", tiles)
    file.file_meta.TransferSyntaxUID = syntax
    folder = export([file])
    assert_array_equal(read_volume(folder).data[:, 0], stack)
    if not syntax.is_implicit_VR:
        assert_like_dcm2niix(folder)


def test_the_slices_after_a_missing_one_stay_in_place(export, stack):
    volume = read_volume(export([f for i, f in enumerate(images(stack)) if i != 2]))
    stack[2] = 0
    assert_array_equal(volume.data[:, 0], stack)
    assert_allclose(volume.geometry.affine[:3, 2], 3 * NORMAL * (-1, -1, 1), atol=1e-4)
    assert "1 missing" in volume.notes[0]


def test_uneven_slices_are_given_no_false_place(export, stack):
    volume = read_volume(export([image(x, i**1.3, i) for i, x in enumerate(stack)]))
    assert_array_equal(volume.data[:, 0], stack)
    assert volume.geometry is None
    assert "unevenly" in volume.notes[0]


@pytest.mark.parametrize(("copied", "first"), [(1, 1), (5, 1), (2, 90)])
def test_copies_count_once(export, stack, copied, first):
    volume = read_volume(export([*images(stack), *images(stack[:copied], first)]))
    assert_array_equal(volume.data[:, 0], stack)


def test_a_stopped_series_keeps_its_whole_volumes(export, stack):
    files = [*images(stack), *images(stack + 1, 6), *images(stack[:2] + 2, 11)]
    volume = read_volume(export(files))
    assert_array_equal(volume.data[:, 0], [*stack, *(stack + 1)])
    assert "stopped" in volume.notes[0]


@pytest.mark.parametrize("lost", [0, 3])
def test_time_points_are_not_mixed_to_fill_a_gap(export, stack, lost):
    files = [*images(stack), *images(stack + 1, 6)]
    del files[lost]
    with pytest.raises(InputError, match="missing or repeated"):
        read_volume(export(files))


@pytest.mark.parametrize(
    ("slope", "intercept", "series"),
    [
        (2, -4096, "1.2.4"),
        (1.53436, -3142, "1.2.3"),
        (0.00153436, -3.142, "1.2.3"),
        (1, 0, "1.2.3"),
    ],
)
def test_phase_is_kept_in_each_makers_unit(export, stack, rng, slope, intercept, series):
    stored = rng.integers(4096, size=stack.shape, dtype=np.uint16)
    scale = {"RescaleSlope": slope, "RescaleIntercept": intercept, "SeriesInstanceUID": series}
    volume = read_volume(export([*images(stack), *images(stored, 6, part="P", **scale)]))
    assert_allclose(volume.data[:, 0], stack * np.exp(1j * np.pi * (stored / 2048 - 1)), rtol=3e-3)


@pytest.mark.parametrize("parts", ["RI", "MPRI", "MP"])
def test_ges_parts_are_told_by_a_private_code(export, stack, rng, parts):
    truth = stack * np.exp(1j * rng.uniform(-np.pi, np.pi, stack.shape))
    values = {"M": stack, "P": 1000 * np.angle(truth), "R": truth.real, "I": truth.imag}
    files = []
    for part in parts:
        for file in images(np.rint(values[part]).astype(np.int16), len(files) + 1, part="OTHER"):
            block = file.private_block(0x0043, "GEMS_PARM_01", create=True)
            block.add_new(0x2F, "SS", "MPRI".index(part))
            files.append(file)
    assert_allclose(read_volume(export(files)).data[:, 0], truth, atol=1)


def test_objects_without_pixels_are_passed_over(export, stack):
    extra = image(stack[0], 0, 1, SOPClassUID=uid.RawDataStorage, SeriesInstanceUID="1.2.9")
    del extra.PixelData
    folder = export([*images(stack), extra])
    assert volumes_under(folder) == [folder]
    assert_array_equal(read_volume(folder).data[:, 0], stack)


@pytest.mark.parametrize("implicit", [True, False])
def test_a_series_without_preambles_or_endings(tmp_path, stack, implicit):
    for index, file in enumerate(images(stack)):
        del file.file_meta
        file.save_as(tmp_path / f"IM{index}", implicit_vr=implicit, little_endian=True)
    assert_array_equal(read_volume(tmp_path).data[:, 0], stack)
