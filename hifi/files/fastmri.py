"""fastMRI's HDF5 files."""

import math
import re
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
from hifi.volume import Volume

_TARGETS = ("reconstruction_esc", "reconstruction_rss")


def read_fastmri(path: Path, arrays: dict[str, Stored]) -> Volume:
    import h5py

    shape = arrays["kspace"].shape
    slices, coils, height, width = shape[0], math.prod(shape[1:-2]), *shape[-2:]
    check_size(slices, coils, height, width)
    kspace = arrays["kspace"].load().reshape(slices, coils, height, width)
    if not np.iscomplexobj(kspace):
        raise InputError("its kspace is not complex, as fastMRI's is.")
    kspace = kspace.astype(np.complex64, copy=False)
    target = next((arrays[name].shape[-2:] for name in _TARGETS if name in arrays), None)
    if "mask" in arrays:
        mask = unless_full(fit_mask(arrays["mask"].load(), (height, width)))
    else:
        mask = None if target else acquired_mask(kspace)
    if target is None:
        with h5py.File(path) as file:
            header = own_dataset(file, "ismrmrd_header")
            text = header[()] if header is not None and header.shape == () else b""
        size = re.search(rb"<reconSpace>\s*<matrixSize>\s*<x>(\d+)</x>\s*<y>(\d+)</y>", text)
        target = (int(size[1]), int(size[2])) if size else (height, width)
    crop = (min(target[0], height), min(target[1], width))
    check_size(slices, coils, *crop)
    if crop == (height, width):
        return Volume(kspace, True, mask)

    # The readout is fully sampled, so its spare field of view can go before reconstruction.
    if mask is None or (mask == mask[..., :1, :]).all():
        mask = None if mask is None else mask[..., : crop[0], :]
        images = (crop_centre(ifft2c(torch.from_numpy(k)), (crop[0], width)) for k in kspace)
        kspace = np.stack([fft2c(image).numpy() for image in images])
    note = f"The {height}×{width} scan is cropped to its {dimensions(crop)} field of view."
    return Volume(kspace, True, mask, crop, notes=(note,))
