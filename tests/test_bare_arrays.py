"""The axes and FFT shifts of MR arrays whose files do not state them."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

import hifi
from freqcore import InputError
from freqcore.files import arrays
from freqlab.cli import main
from hifi.acquisition import reference_image
from hifi.files import VolumeOptions, read_volume


@pytest.fixture
def kspace(slices):
    """(3 slices, 4 coils, 40, 48)."""
    y, x = np.mgrid[-1:1:40j, -1:1:48j]
    places = np.exp(2j * np.pi * np.arange(4) / 4)[:, None, None]
    return hifi.to_kspace(slices[:, None] * places * np.exp(-(abs(x + 1j * y - places) ** 2) / 2))


@pytest.fixture
def read(tmp_path):
    def through(values, suffix=".npy", name="array", **options):
        path = tmp_path / f"x{suffix}"
        if suffix == ".mat":
            savemat(path, {name: values})
        elif suffix == ".h5":
            with h5py.File(path, "w") as file:
                file[name] = values
        else:
            np.save(path, values)
        return read_volume(path, VolumeOptions(**options))

    return through


def parts(values, axis):
    return np.stack([values.real, values.imag], axis)


def assert_is(volume, kspace):
    assert volume.is_kspace
    assert volume.data.shape == kspace.shape
    assert_allclose(volume.data, kspace, atol=0.02)


@pytest.mark.parametrize("suffix", [".npy", ".mat", ".h5"])
@pytest.mark.parametrize(
    ("slices_kept", "coils_kept", "layout"),
    [
        (1, 1, lambda k: parts(k[0, 0], 0)),
        (1, 1, lambda k: parts(k[0, 0], -1)),
        (1, 1, lambda k: parts(k[0], 1)),
        (1, 4, lambda k: parts(k, 1)),
        (3, 4, lambda k: parts(k, 2)),
        (3, 1, lambda k: k),
        (3, 1, lambda k: np.moveaxis(k, 1, -1)),
        (1, 4, lambda k: k),
        (3, 4, lambda k: k[None]),
        (3, 4, lambda k: np.moveaxis(k, 1, -1)),
        (3, 4, lambda k: parts(np.moveaxis(k, 1, -1), -1)),
        (3, 4, lambda k: k.transpose(2, 3, 0, 1)),
    ],
)
def test_layouts_that_leave_no_doubt(read, kspace, suffix, slices_kept, coils_kept, layout):
    kspace = kspace[:slices_kept, :coils_kept]
    assert_is(read(layout(kspace), suffix), kspace)


@pytest.mark.parametrize(
    ("layout", "axes", "doubt"),
    [
        (lambda k: k.transpose(2, 3, 1, 0), "row,column,coil,slice", "holds the coils"),
        (lambda k: k.transpose(1, 2, 3, 0), "Coils, rows, columns, slices", "holds the coils"),
        (lambda k: k.reshape(3, 2, 2, 40, 48), None, "holds the coils"),
        (lambda k: np.moveaxis(np.tile(k, (20, 1, 1, 1)), 1, -1), None, "hold the image"),
    ],
)
def test_a_doubt_is_named_and_the_axes_settle_it(read, kspace, layout, axes, doubt):
    with pytest.raises(InputError, match=f"{doubt}.*axes option"):
        read(layout(kspace), ".mat")
    if axes:
        assert_is(read(layout(kspace), ".mat", axes=axes), kspace)


def test_two_planes_are_slices_unless_they_are_signed(read, slices):
    assert_allclose(read(slices[:2]).data[:, 0], slices[:2])
    image = slices[0] * np.exp(1j * np.linspace(-3, 3, 48))
    with pytest.raises(InputError, match="real and imaginary"):
        read(parts(image, 0))
    assert_allclose(read(parts(image, 0), axes="complex row column").data[0, 0], image, atol=1e-3)


@pytest.mark.parametrize("axes", ["row,coil", "row,column,echo", "row,row,column", "row,column"])
def test_axes_that_cannot_be_right(read, kspace, axes):
    with pytest.raises(InputError, match="axes"):
        read(kspace, axes=axes)


@pytest.mark.parametrize(("suffix", "name"), [(".h5", "kspace"), (".npy", "")])
def test_cc359_interleaves_the_parts_of_its_coils(read, kspace, suffix, name):
    images = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(kspace, (2, 3))), (2, 3))
    stored = np.ascontiguousarray(np.moveaxis(np.fft.fft2(images), 1, -1), "c8").view("f4")
    assert_is(read(stored, suffix, name), kspace)


@pytest.mark.parametrize(
    ("shape", "suffix", "name", "expected"),
    [
        ((90, 16, 16), ".npy", "", (90, 1, 16, 16)),
        ((90, 20, 24), ".mat", "slices", (90, 1, 20, 24)),
        ((30, 40, 24, 3), ".npy", "", (72, 1, 30, 40)),
        ((16, 16, 20, 24), ".npy", "", (256, 1, 20, 24)),
        ((64, 54, 42, 24), ".h5", "kspace", (64, 12, 54, 42)),
    ],
)
def test_many_slices_are_not_taken_for_a_side_of_the_image(
    read, rng, shape, suffix, name, expected
):
    assert read(rng.random(shape, "f4"), suffix, name).data.shape == expected


def test_hdf5_kspace_may_have_its_coils_last(read, kspace):
    assert_is(read(np.moveaxis(kspace, 1, -1), ".h5", "kspace"), kspace)
    assert_is(read(kspace[:, 0], ".h5", "kspace"), kspace[:, :1])


@pytest.mark.parametrize("dimensions", ["40 48 1 4 1 3", "40 1 48 4 1 1 1 1 1 1 1 1 1 3"])
def test_barts_readout_runs_down_the_rows(tmp_path, kspace, dimensions):
    (tmp_path / "X.HDR").write_text(f"# Dimensions\n{dimensions}\n")
    kspace.swapaxes(2, 3).tofile(tmp_path / "X.CFL")
    assert_is(read_volume(tmp_path / "X.HDR"), kspace)


def test_arrays_inside_structs_and_groups(read, kspace, monkeypatch):
    one = kspace[:1, :1]
    fields = {"TE": 4.2, "name": "text", "raw": {"KSpace": one[0, 0], "maps": one[0, 0] * 2}}
    assert_is(read(fields, ".mat", "acquisition"), one)
    assert_is(read(fields, ".mat", "a", variable="a.raw.maps"), one * 2)
    assert_is(read(one, ".h5", "acquisition/raw/values"), one)
    monkeypatch.setattr(arrays, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match="limit"):
        read(fields, ".mat")


def test_filtered_corners_are_not_undersampling(read, kspace):
    y, x = np.mgrid[-1:1:40j, -1:1:48j]
    filtered = kspace * (x * x + y * y <= 1)
    assert read(filtered).mask is None
    filtered[..., 9] = 0
    assert not read(filtered).mask[..., 9].any()


@pytest.mark.parametrize("shift", ["none", "kspace", "image", "both"])
def test_the_shift_option_overrules_the_guess(tmp_path, slices, shift):
    truth = np.fft.fftshift(np.pad(slices[0], (8, 9)))  # It looks split, and is not.
    values = hifi.to_kspace(np.fft.ifftshift(truth) if shift in ("image", "both") else truth)
    np.save(tmp_path / "x.npy", np.fft.ifftshift(values) if shift in ("kspace", "both") else values)
    options = ["--shift", shift, "--axes", "row,column", "--acceleration", "1"]
    command = ["mri", str(tmp_path / "x.npy"), "-o", str(tmp_path / "y.npy"), *options]
    assert main([*command, "--method", "zero-filled"]) == 0
    assert_allclose(np.load(tmp_path / "y.npy"), truth, atol=0.01)


def test_a_dark_middle_alone_does_not_move_an_image(read, slices):
    image = slices[0] + 400
    image[19:21] *= 0.23
    image[:, 23:25] *= 0.23
    assert_allclose(reference_image(read(hifi.to_kspace(image)), 0), image, atol=0.01)
