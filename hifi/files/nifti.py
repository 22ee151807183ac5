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


def read_nifti(path: Path, pair_header: Path | None = None) -> Volume:
    """`path` is a whole file, or the .img of a pair, which may also be Analyze's."""
    import nibabel
    from nibabel.orientations import apply_orientation, axcodes2ornt, io_orientation, ornt_transform

    image: Any = _load_pair(pair_header, path) if pair_header else nibabel.load(path, mmap=False)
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
    geometry = _geometry(image, ornt_transform(shown, stored), frames)
    sizes = nibabel.affines.voxel_sizes(geometry.affine)
    _, down, across = sizes[geometry.to_file[:, 0].astype(int)].tolist()
    note = f"Slices are {plane}" + (
        f", with {frames} time points one after another." if frames > 1 else "."
    )
    data = data.reshape(-1, 1, *data.shape[2:])
    return Volume(data, geometry=geometry, notes=(note,), spacing=(down, across))


def _load_pair(header: Path, values: Path) -> Any:
    """nibabel.load would look for the other half by its own rules for names."""
    import nibabel

    with nibabel.openers.ImageOpener(str(header)) as file:
        start = file.read(540)
    kinds: Any = (nibabel.Nifti1Pair, nibabel.Nifti2Pair, nibabel.Spm2AnalyzeImage)
    kind = next(each for each in kinds if each.header_class.may_contain_header(start))
    files = {"header": str(header), "image": str(values), "mat": str(header.with_suffix(".mat"))}
    return kind.from_file_map(kind.make_file_map(files), mmap=False)


def _geometry(image: Any, to_file: NDArray[Any], frames: int) -> Geometry:
    header = image.header
    if "qform_code" not in header:  # Analyze
        return Geometry(image.affine, to_file, frames)
    length, time = header.get_xyzt_units()
    to_millimetres = np.diag([_MILLIMETRES.get(length, 1.0)] * 3 + [1.0])
    qform, _ = header.get_qform(coded=True)
    return Geometry(
        to_millimetres @ image.affine,
        to_file,
        frames,
        float(header["pixdim"][4]) * _SECONDS.get(time, 1),
        (int(header["qform_code"]), int(header["sform_code"])),
        None if qform is None else to_millimetres @ qform,
    )


def _slice_axis(shape: tuple[int, ...], spacing: NDArray[Any], stored: NDArray[Any]) -> int:
    """The axis along which the volume was stacked, where that shows; else the axial one."""
    if min(shape) < sorted(shape)[1] / 2:
        return int(np.argmin(shape))
    if spacing.max() > 1.25 * np.median(spacing):
        return int(spacing.argmax())
    return int(stored[:, 0].argmax())


def write_nifti(path: Path, images: NDArray[Any], geometry: Geometry | None, record: str) -> None:
    """A fresh header gets the geometry alone, so no text from the input can leak into it."""
    import nibabel

    place = geometry or Geometry.unplaced()
    data = np.moveaxis(images.reshape(place.frames, -1, *images.shape[1:]), 0, 3)
    data = nibabel.apply_orientation(data, place.to_file)
    image = nibabel.Nifti1Image(data if place.frames > 1 else data[..., 0], None)
    image.header.set_qform(place.affine if place.qform is None else place.qform, place.codes[0])
    image.header.set_sform(place.affine, place.codes[1])
    if geometry is not None:
        image.header.set_xyzt_units("mm", "sec")
        image.header["pixdim"][4] = geometry.frame_seconds
    image.header.extensions.append(nibabel.nifti1.Nifti1Extension("comment", record.encode()))
    nibabel.save(image, path)


def placement(shape: tuple[int, ...], geometry: Geometry) -> dict[str, Any]:
    """How (slices, H, W) lies, for formats that have no header for it."""
    from nibabel.orientations import inv_ornt_aff

    from_file = inv_ornt_aff(geometry.to_file, (shape[0] // geometry.frames, *shape[1:]))
    return {
        "time_points": geometry.frames,
        "affine": (geometry.affine @ np.linalg.inv(from_file)).tolist(),
        "orientation_to_input": geometry.to_file.astype(int).tolist(),
    }
