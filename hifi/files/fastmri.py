"""fastMRI's HDF5 files."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from freqcore import InputError
from freqcore.files.arrays import Stored, own_dataset
from freqcore.files.limits import dimensions
from hifi.files.conventions import acquired_mask, unless_full
from hifi.files.size import check_size
from hifi.physics.fourier import crop_centre, fft2c, ifft2c
from hifi.physics.masks import fit_mask
from hifi.volume import Geometry, Volume

_TARGETS = ("reconstruction_esc", "reconstruction_rss")


def is_fastmri(path: Path, arrays: dict[str, Stored]) -> bool:
    """Other data sets call their k-space the same, but have neither its targets nor its header."""
    marked = any(name in arrays for name in _TARGETS) or bool(_header(path))
    return marked and "kspace" in arrays and len(arrays["kspace"].shape) > 2


def _header(path: Path) -> bytes:
    import h5py

    with h5py.File(path) as file:
        header = own_dataset(file, "ismrmrd_header")
        return header[()] if header is not None and header.shape == () else b""


def _sizes(header: bytes, space: bytes, field: bytes) -> tuple[float, float] | None:
    """A field's x and y."""
    inside = header.partition(b"<%s>" % space)[2].partition(b"</%s>" % space)[0]
    found = re.search(rb"<%s>\s*<x>([^<]+)</x>\s*<y>([^<]+)" % field, inside)
    return (float(found[1]), float(found[2])) if found else None


def read_fastmri(path: Path, arrays: dict[str, Stored]) -> Volume:
    shape = arrays["kspace"].shape
    slices, coils, height, width = shape[0], math.prod(shape[1:-2]), *shape[-2:]
    check_size(slices, coils, height, width, bytes_each=0)  # `load` knows better.
    kspace: np.ndarray = arrays["kspace"].load(copies=2).reshape(slices, coils, height, width)
    if not np.iscomplexobj(kspace):
        raise InputError("its kspace is not complex, as fastMRI's is.")
    kspace = kspace.astype(np.complex64, copy=False)
    target = next((arrays[name].shape[-2:] for name in _TARGETS if name in arrays), None)
    if "mask" in arrays:
        mask = unless_full(fit_mask(arrays["mask"].load(), (height, width)))
    else:
        mask = None if target else acquired_mask(kspace)
    header = _header(path)
    shown = target or _sizes(header, b"reconSpace", b"matrixSize") or (height, width)
    crop = (min(int(shown[0]), height), min(int(shown[1]), width))
    check_size(slices, coils, *crop, bytes_each=0)
    spacing = geometry = None
    if (millimetres := _sizes(header, b"encodedSpace", b"fieldOfView_mm")) and all(millimetres):
        spacing = (millimetres[0] / height, millimetres[1] / width)
        geometry = Geometry.unplaced((1, *spacing))
    volume = Volume(kspace, True, mask, geometry=geometry, spacing=spacing)
    if crop == (height, width):
        return volume

    # The readout is fully sampled, so its spare field of view can go before reconstruction.
    if mask is None or (mask == mask[..., :1, :]).all():
        mask = None if mask is None else mask[..., : crop[0], :]
        images = (crop_centre(ifft2c(torch.from_numpy(k)), (crop[0], width)) for k in kspace)
        cut = np.dtype((np.complex64, (coils, crop[0], width)))  # A list would be a third copy.
        kspace = np.fromiter((fft2c(image).numpy() for image in images), cut, slices)
    note = f"The {height}×{width} acquisition is cropped to its {dimensions(crop)} field of view."
    return replace(volume, data=kspace, mask=mask, crop=crop, notes=(note,))
