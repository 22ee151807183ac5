"""One entry point for every kind of MR file."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from freqcore import InputError
from freqcore.files.arrays import ARRAY_SUFFIXES, choose_array, find_array, open_arrays
from freqcore.files.folders import companion, members
from freqcore.files.limits import reading
from freqcore.files.pictures import PICTURE_SUFFIXES, read_picture
from hifi.files.bare import read_arrays, read_cfl
from hifi.files.dicom import is_dicom, read_dicom
from hifi.files.mrd import is_ismrmrd, read_ismrmrd
from hifi.files.nifti import NIFTI_SUFFIXES, read_nifti
from hifi.files.options import VolumeOptions
from hifi.files.size import check_size
from hifi.files.twix import is_twix, read_twix
from hifi.physics.masks import Mask
from hifi.volume import Volume

_SUFFIXES = (*NIFTI_SUFFIXES, *ARRAY_SUFFIXES, *PICTURE_SUFFIXES, ".mrd", ".cfl", ".zip")
_PAIR_HEADERS, _PAIR_VALUES = (".hdr", ".hdr.gz"), (".img", ".img.gz")
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def is_volume(path: Path) -> bool:
    """Whether a file stands for a whole volume, as DICOM's and a pair's header do not."""
    name = path.name.lower()
    if name.endswith(_PAIR_VALUES):
        return companion(path, _PAIR_HEADERS) is not None
    return name.endswith(_SUFFIXES) or (name.endswith(".dat") and is_twix(path))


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
                name = find_array(arrays, ["mask"]) or choose_array(arrays, None, (), axes=1)
                values = arrays[name].load()
        else:
            values = read_picture(path).pages[0].max(-1)
        if len(np.unique(values[values != 0])) != 1 or not np.isfinite(values).all():
            raise InputError(
                "a mask holds zero and one other value, which marks the acquired samples."
            )
        return values != 0


def _read_file(path: Path, options: VolumeOptions) -> Volume:
    name = path.name.lower()
    if name.endswith(NIFTI_SUFFIXES):
        return read_nifti(path)
    if name.endswith(".mrd") or (name.endswith((".h5", ".hdf5")) and is_ismrmrd(path)):
        return read_ismrmrd(path)
    if name.endswith(ARRAY_SUFFIXES):
        return read_arrays(path, options)
    if name.endswith(PICTURE_SUFFIXES):
        return _read_pictures([path])
    if name.endswith(_PAIR_HEADERS):
        if (values := companion(path, (".cfl", *_PAIR_VALUES))) is None:
            raise InputError("a pair needs both its .hdr file and its .cfl or .img file.")
        return _read_file(values, options)
    if name.endswith(".cfl"):
        return read_cfl(path, options)
    if name.endswith(_PAIR_VALUES) and (header := companion(path, _PAIR_HEADERS)):
        return read_nifti(path, header)
    if is_twix(path):
        return read_twix(path)
    if is_dicom(path):
        return read_dicom([path])
    raise InputError(
        "this is not DICOM, NIfTI or both halves of a pair, a picture, ISMRMRD or Siemens raw "
        "data, or a .npy, .npz, .mat, .h5 or .cfl file."
    )


def _read_several(files: list[Path], options: VolumeOptions) -> Volume:
    known = [path for path in files if is_volume(path)]
    if series := [path for path in files if not is_volume(path) and is_dicom(path)]:
        return read_dicom(series)
    if known and all(path.suffix.lower() in PICTURE_SUFFIXES for path in known):
        return _read_pictures(known)
    if len(known) != 1:
        raise InputError("it should hold one DICOM series, one stack of pictures, or one volume.")
    return _read_file(known[0], options)


def _read_pictures(paths: list[Path]) -> Volume:
    stacks, notes = [], set()
    for path in paths:
        pages = (picture := read_picture(path)).pages
        check_size(len(pages) * len(paths), 1, *pages.shape[1:3])
        if pages.shape[-1] == 4:
            raise InputError("it is in CMYK, which holds no MR intensities. Save it as grey.")
        if (pages != pages[..., :1]).any():
            pages = (pages @ _LUMA)[..., None]
            notes.add("The picture's colours were turned to grey.")
        stacks.append(pages[..., 0].astype(np.complex64 if np.iscomplexobj(pages) else np.float32))
    if len({pages.shape[1:] for pages in stacks}) > 1:
        raise InputError("its pictures differ in size, so they are not one stack.")
    return Volume(np.concatenate(stacks)[:, None], notes=tuple(notes), spacing=picture.spacing)


def _checked(volume: Volume) -> Volume:
    data, notes = volume.data, volume.notes
    if bad := sum(np.count_nonzero(~np.isfinite(layer)) for layer in data):
        known = data[~np.isnan(data)]
        if volume.is_kspace or np.isinf(known).any() or (known == known[:1]).all():
            raise InputError(f"{bad:,} of its values are NaN or infinite.")
        data = np.where(np.isnan(data), 0, data)
        notes = (*notes, f"{bad:,} values are NaN, as outside a mask, and were taken as zero.")
    if all((layer == data.flat[0]).all() for layer in data):
        raise InputError(f"it is blank: every value is {np.real_if_close(data.flat[0]):g}.")
    if np.iscomplexobj(data) or (lowest := float(data.min())) >= 0:
        return replace(volume, data=data, notes=notes)
    note = f"Values go down to {lowest:g}. They are raised to zero, and exports undo that."
    return replace(volume, data=data - lowest, offset=lowest, notes=(*notes, note))
