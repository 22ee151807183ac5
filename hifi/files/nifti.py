"""NIfTI, shown upright as radiologists do, and written back as it lay."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from hifi.files.size import check_size
from hifi.volume import Geometry, Volume

NIFTI_SUFFIXES = (".nii", ".nii.gz")

# For slices across each RAS axis: the plane's name, and where slices, rows and columns run.
_PLANES = (("sagittal", "LIP"), ("coronal", "PIL"), ("axial", "SPL"))
_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}


def read_nifti(path: Path) -> Volume:
    import nibabel
    from nibabel.orientations import apply_orientation, axcodes2ornt, io_orientation, ornt_transform

    image: Any = nibabel.load(path, mmap=False)
    if image.get_data_dtype().names:
        raise InputError("it is a colour NIfTI, which holds no MR intensities.")
    shape, frames = (*image.shape, 1, 1)[:3], math.prod(image.shape[3:])
    stored = io_orientation(image.affine)
    axis = _slice_axis(shape, nibabel.affines.voxel_sizes(image.affine), stored)
    check_size(shape[axis] * frames, 1, *(side for i, side in enumerate(shape) if i != axis))

    plane, directions = _PLANES[int(stored[axis, 0])]
    shown = axcodes2ornt(directions)
    kind = np.complex64 if image.get_data_dtype().kind == "c" else np.float32
    data = np.asarray(image.dataobj, kind).reshape((*shape, frames), order="F")
    data = np.moveaxis(apply_orientation(data, ornt_transform(stored, shown)), 3, 0)
    length, time = image.header.get_xyzt_units()
    affine = np.diag([_MILLIMETRES.get(length, 1.0)] * 3 + [1.0]) @ image.affine
    seconds = float(image.header["pixdim"][4]) * _SECONDS.get(time, 1)
    geometry = Geometry(affine, ornt_transform(shown, stored), frames, seconds)
    note = f"Slices are {plane}" + (
        f", with {frames} time points one after another." if frames > 1 else "."
    )
    return Volume(data.reshape(-1, 1, *data.shape[2:]), geometry=geometry, notes=(note,))


def _slice_axis(shape: tuple[int, ...], spacing: NDArray[Any], stored: NDArray[Any]) -> int:
    """The axis along which the scan was stacked, where that shows; else the axial one."""
    if min(shape) < sorted(shape)[1] / 2:
        return int(np.argmin(shape))
    if spacing.max() > 1.25 * np.median(spacing):
        return int(spacing.argmax())
    return int(stored[:, 0].argmax())


def write_nifti(
    path: Path, images: NDArray[np.float32], geometry: Geometry | None, record: str
) -> None:
    """A fresh header gets the geometry alone, so no text from the input can leak into it."""
    import nibabel

    if geometry is None:
        data, affine = images.T, np.diag([-1.0, -1, 1, 1])
    else:
        data = np.moveaxis(images.reshape(geometry.frames, -1, *images.shape[1:]), 0, 3)
        data = nibabel.apply_orientation(data, geometry.to_file)
        data, affine = data if geometry.frames > 1 else data[..., 0], geometry.affine
    image = nibabel.Nifti1Image(data, affine)
    if geometry is not None:
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = geometry.frame_seconds
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record.encode()))
    nibabel.save(image, path)
