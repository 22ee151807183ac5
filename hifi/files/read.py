"""One entry point for every kind of MR file."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from freqcore import InputError
from freqcore.files.arrays import ARRAY_SUFFIXES, choose_array, open_arrays
from freqcore.files.folders import members
from freqcore.files.limits import reading
from freqcore.files.pictures import PICTURE_SUFFIXES, read_picture
from hifi.files.conventions import Domain, Stack
from hifi.files.dicom import is_dicom, read_dicom
from hifi.files.nifti import NIFTI_SUFFIXES, read_nifti
from hifi.files.raw import read_arrays, read_cfl
from hifi.files.size import check_size
from hifi.physics.masks import Mask
from hifi.volume import Volume

SUFFIXES = (*NIFTI_SUFFIXES, *ARRAY_SUFFIXES, *PICTURE_SUFFIXES, ".cfl", ".zip")

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class VolumeOptions:
    """What a file of bare arrays may leave unsaid. A volume's notes tell what was assumed."""

    variable: str | None = None  # Which array, in a file of several.
    domain: Domain | None = None  # What complex values are.
    stack: Stack | None = None  # What the layers of a complex 3-D array are.

    def __post_init__(self) -> None:
        if self.domain not in (None, "image", "kspace") or self.stack not in (
            None,
            "slices",
            "coils",
        ):
            raise InputError("The domain is image or kspace, and the stack is slices or coils.")


def read_volume(path: str | Path, options: VolumeOptions | None = None) -> Volume:
    """Read MR images or k-space from a file, a zip or a folder; docs/files.md lists the formats."""
    path, options = Path(path), options or VolumeOptions()
    with reading(path):
        if path.is_dir() or path.suffix.lower() == ".zip":
            with members(path) as files:
                return _checked(_read_several(files, options))
        return _checked(_read_file(path, options))


def read_mask(path: str | Path) -> Mask:
    """Read a centred mask from an array or a picture. Zero, or black, means not acquired."""
    path = Path(path)
    with reading(path):
        if path.suffix.lower() in ARRAY_SUFFIXES:
            with open_arrays(path) as arrays:
                values = arrays[
                    "mask" if "mask" in arrays else choose_array(arrays, None, (), axes=1)
                ].load()
        else:
            values = read_picture(path).pages[0].max(-1)
        if len(np.unique(values[values != 0])) != 1 or not np.isfinite(values).all():
            raise InputError(
                "a mask holds zero and one other value, which marks the acquired samples."
            )
        return values != 0


def _read_file(path: Path, options: VolumeOptions) -> Volume:
    suffix = path.suffix.lower()
    if path.name.lower().endswith(NIFTI_SUFFIXES):
        return read_nifti(path)
    if suffix in ARRAY_SUFFIXES:
        return read_arrays(path, options.variable, options.domain, options.stack)
    if suffix in (".cfl", ".hdr"):
        return read_cfl(path, options.domain)
    if suffix in PICTURE_SUFFIXES:
        return _read_pictures([path])
    if is_dicom(path):
        return read_dicom([path])
    raise InputError(
        "this is not DICOM, NIfTI, a picture, or a .npy, .npz, .mat, .h5 or .cfl file."
    )


def _read_several(files: list[Path], options: VolumeOptions) -> Volume:
    if series := [path for path in files if is_dicom(path)]:
        return read_dicom(series)
    known = [path for path in files if path.name.lower().endswith(SUFFIXES)]
    if known and all(path.suffix.lower() in PICTURE_SUFFIXES for path in known):
        return _read_pictures(known)
    if len(known) != 1:
        raise InputError("it should hold one DICOM series, one stack of pictures, or one volume.")
    return _read_file(known[0], options)


def _read_pictures(paths: list[Path]) -> Volume:
    stacks, notes = [], set()
    for path in paths:
        pages = read_picture(path).pages
        check_size(len(pages) * len(paths), 1, *pages.shape[1:3])
        if pages.shape[-1] == 4:
            raise InputError("it is in CMYK, which holds no MR intensities. Save it as grey.")
        if (pages != pages[..., :1]).any():
            pages = (pages @ _LUMA)[..., None]
            notes.add("The picture's colours were turned to grey.")
        stacks.append(pages[..., 0].astype(np.complex64 if np.iscomplexobj(pages) else np.float32))
    if len({pages.shape[1:] for pages in stacks}) > 1:
        raise InputError("its pictures differ in size, so they are not one stack.")
    return Volume(np.concatenate(stacks)[:, None], notes=tuple(notes))


def _checked(volume: Volume) -> Volume:
    data = volume.data
    if bad := sum(np.count_nonzero(~np.isfinite(layer)) for layer in data):
        raise InputError(f"{bad:,} of its values are NaN or infinite.")
    if all((layer == data.flat[0]).all() for layer in data):
        raise InputError(f"it is blank: every value is {np.real_if_close(data.flat[0]):g}.")
    if np.iscomplexobj(data) or (lowest := float(data.min())) >= 0:
        return volume
    note = f"Values go down to {lowest:g}. They are raised for the scan, and exports undo that."
    return replace(volume, data=data - lowest, offset=lowest, notes=(*volume.notes, note))
