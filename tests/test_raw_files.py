"""ISMRMRD and Siemens twix. The same acquisitions are written in both."""

import shutil
import struct
import subprocess
import sys
from dataclasses import dataclass, field

import h5py
import ismrmrd
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from twixtools import mdh_def

import hifi
from freqcore import InputError
from hifi.acquisition import reference_image
from hifi.files import read_volume
from hifi.files.dataset import volumes_under

DWELL_US = 24


@dataclass
class Line:
    samples: np.ndarray  # (coils, samples)
    line: int = 0
    centre: int = 40
    kind: str = "image"
    slice: int = 0
    z: float = 0
    partition: int = 0
    echo: int = 0


@dataclass
class Protocol:
    """40 rows of 2 mm, oversampled twice, and 48 lines of 3 mm."""

    lines: list = field(default_factory=list)
    centre: int = 24
    partitions: int = 1
    separate: bool = False
    radial: bool = False
    phase_oversampling: float = 0


ISMRMRD_FLAGS = {
    "noise": ismrmrd.ACQ_IS_NOISE_MEASUREMENT,
    "reference": ismrmrd.ACQ_IS_PARALLEL_CALIBRATION,
    "navigator": ismrmrd.ACQ_IS_PHASECORR_DATA,
    "backwards": ismrmrd.ACQ_IS_REVERSE,
}
TWIX_FLAGS = {
    "noise": "NOISEADJSCAN",
    "reference": "PATREFSCAN",
    "navigator": "PHASCOR",
    "backwards": "REFLECT",
}


def write_ismrmrd(folder, p):
    def space(rows, millimetres):
        return (
            f"<matrixSize><x>{rows}</x><y>48</y><z>{p.partitions}</z></matrixSize><fieldOfView_mm>"
            f"<x>{2 * rows}</x><y>{millimetres}</y><z>{5 * p.partitions}</z></fieldOfView_mm>"
        )

    header = f"""<ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">
    <experimentalConditions><H1resonanceFrequency_Hz>1</H1resonanceFrequency_Hz>
    </experimentalConditions><encoding><encodedSpace>{space(80, 144)}</encodedSpace>
    <reconSpace>{space(40, 144 / (1 + p.phase_oversampling))}</reconSpace>
    <encodingLimits><kspace_encoding_step_1><minimum>0</minimum><maximum>47</maximum>
    <center>{p.centre}</center></kspace_encoding_step_1></encodingLimits>
    <trajectory>{"radial" if p.radial else "cartesian"}</trajectory>
    <parallelImaging><accelerationFactor><kspace_encoding_step_1>2</kspace_encoding_step_1>
    <kspace_encoding_step_2>1</kspace_encoding_step_2></accelerationFactor>
    <calibrationMode>{"separate" if p.separate else "embedded"}</calibrationMode>
    </parallelImaging></encoding></ismrmrdHeader>"""
    records = []
    for line in p.lines:
        record = ismrmrd.Acquisition.from_array(
            line.samples.astype("c8"), center_sample=line.centre
        )
        record.sample_time_us = 7680 / line.samples.shape[1] if line.kind == "noise" else DWELL_US
        record.idx.kspace_encode_step_1, record.idx.kspace_encode_step_2 = line.line, line.partition
        record.idx.slice, record.idx.contrast, record.position[2] = line.slice, line.echo, line.z
        if line.kind != "image":
            record.set_flag(ISMRMRD_FLAGS[line.kind])
        records.append(record)
    with ismrmrd.File(str(folder / "raw.h5"), "w") as file:
        file["dataset"].header = ismrmrd.xsd.CreateFromDocument(header)
        file["dataset"].acquisitions = records
    return folder / "raw.h5"


def measurement(p, lines, is_vb):
    slab = "sSliceArray.asSlice[0]"
    protocol = f"""### ASCCONV BEGIN ###
sKSpace.lBaseResolution = 40
sKSpace.lPhaseEncodingLines = 48
sKSpace.lPartitions = {p.partitions}
sKSpace.ucDimension = {4 if p.partitions > 1 else 2}
sKSpace.ucTrajectory = {2 if p.radial else 1}
sKSpace.dPhaseOversamplingForDialog = {p.phase_oversampling}
{slab}.dThickness = {5 * p.partitions}
{slab}.dReadoutFOV = 80
{slab}.dPhaseFOV = {144 / (1 + p.phase_oversampling)}
sPat.ucRefScanMode = {4 if p.separate else 2}
sRXSPEC.alDwellTime[0] = {1000 * DWELL_US}

### ASCCONV END ###""".encode()
    header = b"Config\0" + bytes(4) + b"MeasYaps\0" + struct.pack("<I", len(protocol)) + protocol
    content = struct.pack("<2I", 12_000, 2) + header.ljust(11_992, b"\0")
    for line in [*lines, None]:
        head = mdh_def.VB17_header() if is_vb else mdh_def.Scan_header()
        if line is None:
            mdh_def.add_flag(head, "ACQEND")
            return content + bytes(head)
        head.UsedChannels, head.SamplesInScan = line.samples.shape
        head.CenterCol, head.CenterLin, head.CenterPar = line.centre, p.centre, p.partitions // 2
        head.Counter.Lin, head.Counter.Par = line.line, line.partition
        head.Counter.Sli, head.Counter.Eco = line.slice, line.echo
        head.SliceData.SlicePos.Tra = line.z
        if line.kind != "image":
            mdh_def.add_flag(head, TWIX_FLAGS[line.kind])
        before = bytes(head if is_vb else mdh_def.Channel_header())
        content += b"" if is_vb else bytes(head)
        content += b"".join(before + coil.astype("c8").tobytes() for coil in line.samples)


def write_twix(folder, p, adjustment=None):
    parts = [measurement(p, lines, is_vb=False) for lines in (adjustment, p.lines) if lines]
    index, offset = struct.pack("<2I", 0, len(parts)), 10_240
    for part in parts:
        index += struct.pack("<2I2Q128x", 0, 0, offset, len(part))
        offset += len(part)
    (folder / "raw.dat").write_bytes(index.ljust(10_240, b"\0") + b"".join(parts))
    return folder / "raw.dat"


def write_twix_vb(folder, p):
    (folder / "raw.dat").write_bytes(measurement(p, p.lines, is_vb=True))
    return folder / "raw.dat"


@pytest.fixture(params=[write_ismrmrd, write_twix, write_twix_vb])
def read(request, tmp_path):
    return lambda lines, **p: read_volume(request.param(tmp_path, Protocol(lines, **p)))


@pytest.fixture
def coils(slices):
    """Complex images, (3, 2, 40, 48)."""
    return slices[:, None] * np.exp(1j * np.linspace((0, 1), (1, -2), 48).T[:, None])


def oversampled(images):
    return hifi.to_kspace(np.pad(images, [(0, 0)] * (images.ndim - 2) + [(20, 20), (0, 0)]))


def lines_of(images, numbers=range(48), **attributes):
    kspace = oversampled(images)
    return [Line(kspace[..., n], n, **attributes) for n in numbers]


def assert_kspace(found, images):
    assert found.dtype == np.complex64
    assert_allclose(found, hifi.to_kspace(images), atol=0.02)


def test_interleaved_slices_and_echoes_lose_their_oversampling(read, coils, tmp_path):
    lines = [Line(np.ones((2, 80)), 24, kind="navigator")]
    for number, index in enumerate((0, 2, 1)):
        lines += lines_of(coils[index], slice=number, z=7 * index)
        backwards = lines_of(coils[index] / 2, slice=number, z=7 * index, echo=1, kind="backwards")
        lines += [Line(**vars(x) | {"samples": x.samples[:, ::-1]}) for x in backwards]
    volume = read(lines)
    assert_kspace(volume.data, np.concatenate([coils, coils / 2]))
    assert volume.is_kspace
    assert (volume.mask, volume.calibration, volume.noise_scan) == (None, None, None)
    assert (volume.spacing, volume.geometry.frames) == ((2, 3), 2)
    assert_allclose(np.abs(volume.geometry.affine.diagonal()), [3, 2, 7, 1])
    assert len(volumes_under(tmp_path)) == 1


def test_phase_oversampling_is_cropped_after_reconstruction(read, coils):
    volume = read(lines_of(coils[0]), phase_oversampling=0.5)
    assert (volume.data.shape, volume.crop, volume.spacing) == ((1, 2, 40, 48), (40, 32), (2, 3))


def test_partial_fourier_and_an_early_echo_go_in_the_mask(read, coils):
    kspace = oversampled(coils[0])
    volume = read([Line(kspace[:, 16:, 12 + n], n, centre=24) for n in range(36)], centre=12)
    assert_array_equal(volume.mask[0], np.outer(np.arange(40) >= 8, np.arange(48) >= 12))
    truth = hifi.to_kspace(coils[0]) * volume.mask[0]
    # Removing the oversampling interpolates, which is inexact where the echo breaks off.
    assert np.linalg.norm(volume.data[0] - truth) < 0.02 * np.linalg.norm(truth)


def test_integrated_reference_lines_are_data(read, coils):
    lines = lines_of(coils[0], range(0, 48, 2))
    volume = read(lines + lines_of(coils[0], (21, 23, 25), kind="reference"))
    acquired = np.isin(np.arange(48), [*range(0, 48, 2), 21, 23, 25])
    assert_array_equal(volume.mask[0, 7], acquired)
    assert_allclose(volume.data[0], hifi.to_kspace(coils[0]) * acquired, atol=0.02)
    assert volume.calibration is None


@pytest.mark.parametrize("first", [20, 0])
def test_separate_reference_lines_stay_apart(read, coils, first):
    other = oversampled(coils[1])
    reference = [Line(other[..., 20 + n], first + n, kind="reference") for n in range(8)]
    volume = read(reference + lines_of(coils[0], range(0, 48, 2)), separate=True)
    columns = np.arange(48)
    assert_allclose(volume.data[0], hifi.to_kspace(coils[0]) * (columns % 2 == 0), atol=0.02)
    expected = hifi.to_kspace(coils[1]) * ((columns >= 20) & (columns < 28))
    assert_allclose(volume.calibration[0], expected, atol=0.02)


def test_the_noise_scan_has_the_covariance_of_averaged_data(read, rng):
    def noise(samples, dwell):
        white = rng.normal(size=(2, samples)) + 1j * rng.normal(size=(2, samples))
        return np.array([[1, 0], [0.8j, 2]]) @ white / np.sqrt(dwell)

    lines = [Line(noise(1280, 6), kind="noise") for _ in range(8)]
    volume = read(lines + [Line(noise(80, DWELL_US), n) for _ in range(3) for n in range(48)])
    expected = np.array([[1, -0.8j], [0.8j, 4.64]]) * 2 / DWELL_US / 3
    for samples in (volume.noise_scan, volume.data.reshape(2, -1)):
        assert np.linalg.norm(np.cov(samples) - expected) < 0.08 * np.linalg.norm(expected)


def test_twix_finds_the_noise_scan_in_an_adjustment(tmp_path, coils):
    adjustment = [Line(np.ones((2, 80)), kind="noise"), *lines_of(coils[1])]
    volume = read_volume(write_twix(tmp_path, Protocol(lines_of(coils[0])), adjustment))
    assert_kspace(volume.data, coils[:1])
    assert volume.noise_scan.shape == (2, 40)


@pytest.mark.parametrize("step", [1, 2])
def test_a_slab_is_cut_across_a_direction_that_is_whole(read, coils, step):
    def along(transform, x, axis):
        return np.fft.fftshift(transform(np.fft.ifftshift(x, axis), axis=axis, norm="ortho"), axis)

    slab = coils[np.arange(16) % 3, :1]
    encoded = along(np.fft.fft, slab, 0)
    lines = [x for n in range(0, 16, step) for x in lines_of(encoded[n], partition=n)]
    volume = read(lines, partitions=16)
    if step == 1:
        assert_kspace(volume.data, slab)
    else:
        assert_array_equal(volume.mask[3, :, 0], np.arange(16) % 2 == 0)
        expected = hifi.to_kspace(slab.swapaxes(0, 2)) * volume.mask[:, None]
        assert_allclose(volume.data, expected, atol=0.02)
    assert volume.spacing == ((2, 3) if step == 1 else (5, 3))


def test_other_trajectories_are_refused_by_name(read, coils):
    with pytest.raises(InputError, match=r"radial.*Cartesian"):
        read(lines_of(coils[0]), radial=True)
    there, back = range(0, 48, 2), range(1, 48, 2)
    with pytest.raises(InputError, match="EPI"):
        read(lines_of(coils[0], there) + lines_of(coils[0], back, kind="backwards"))


@pytest.mark.parametrize("write", [write_ismrmrd, write_twix, write_twix_vb])
def test_files_that_are_cut_short_or_end_in_zeros(tmp_path, coils, write):
    path = write(tmp_path, Protocol(lines_of(coils[0])))
    start = path.read_bytes()[: path.stat().st_size // 2]
    for content in (start, start + bytes(9000)):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut short"):
            read_volume(path)


def test_a_far_line_is_refused_before_its_grid_is_made(read, coils):
    with pytest.raises(InputError, match="each side must be"):
        read([*lines_of(coils[0]), Line(np.ones((2, 80)), 60_000)])


def test_reading_leaves_the_process_alone(tmp_path, coils):
    paths = [write(tmp_path, Protocol(lines_of(coils[0]))) for write in (write_ismrmrd, write_twix)]
    script = (
        "import sys, warnings, h5py, matplotlib.pyplot, scipy.integrate, hifi.files\n"
        "before = list(warnings.filters)\n"
        "[hifi.files.read_volume(path) for path in sys.argv[1:]]\n"
        "assert warnings.filters == before"
    )
    result = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")


@pytest.mark.skipif(not shutil.which("ismrmrd_recon_cartesian_2d"), reason="needs ismrmrd-tools")
def test_ismrmrds_own_phantom_matches_its_own_reconstruction(tmp_path):
    path = tmp_path / "phantom.h5"
    generate = ["ismrmrd_generate_cartesian_shepp_logan", "-m", "32", "-c", "4", "-C", "-o", path]
    for command in (generate, ["ismrmrd_recon_cartesian_2d", path]):
        subprocess.run(command, check=True, capture_output=True)
    with h5py.File(path) as file:
        theirs = file["dataset/cpp/data"][()].squeeze().T
    volume = read_volume(path)
    ours = reference_image(volume, 0)
    assert_allclose(ours / ours.max(), theirs / theirs.max(), atol=1e-4)
    assert volume.noise_scan.shape == (4, 32)
