"""Folders of MR data for training and scoring."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.folders import files_under
from freqcore.files.splits import Split, select_split
from freqcore.files.spool import spooled
from hifi.acquisition import coil_images, combine_coils
from hifi.files.dicom import is_dicom, series_of
from hifi.files.read import is_volume, read_volume
from hifi.physics.simulation import Image, unit_range
from hifi.volume import Volume


def volumes_under(folder: Path) -> list[Path]:
    """Each readable file below a folder. A DICOM series counts once, as its folder."""
    found, series = [], defaultdict(list)
    for path in files_under(folder):
        if is_volume(path):
            found.append(path)
        elif is_dicom(path) and (name := series_of(path)) is not None:
            series[path.parent, name].append(path)
    found += [parent if len(files) > 1 else files[0] for (parent, _), files in series.items()]
    return list(dict.fromkeys(found))


def split_paths(folder: Path, split: Split) -> list[Path]:
    return select_split(folder, volumes_under(folder), split)


def read_split(folder: Path, split: Split) -> dict[Path, list[NDArray[Any]]]:
    return read_slices(split_paths(folder, split))


def read_slices(paths: list[Path]) -> dict[Path, list[NDArray[Any]]]:
    """The slices of each volume, less blank ones, each with a peak of 1.

    Magnitudes are (H, W), rescaled to [0, 1]. Complex data stays coil images, (coils, H, W).
    """
    held = spooled((path, image) for path in paths for image in _slices(path))
    return {
        path: [x.view(np.complex64) if x.ndim == 3 else x for x in slices]
        for path, slices in held.items()
    }


def read_whole(path: Path) -> Volume:
    volume = read_volume(path)
    if volume.mask is not None:
        raise InputError(f"{path.name} is already undersampled, so it has no reference image.")
    return volume


def _slices(path: Path) -> Iterator[Image]:
    volume = read_whole(path)
    for images in (coil_images(volume, index) for index in range(len(volume))):
        if np.ptp(magnitude := combine_coils(images)) and np.iscomplexobj(images):
            yield np.ascontiguousarray(images / magnitude.max()).view(np.float32)
        elif np.ptp(magnitude):
            yield unit_range(magnitude)
