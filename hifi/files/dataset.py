"""Folders of MR data for training and scoring."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from freqcore import InputError
from freqcore.files.folders import files_under
from freqcore.files.splits import Split, select_split
from freqcore.files.spool import spooled
from hifi.acquisition import reference_image
from hifi.files.dicom import is_dicom, series_of
from hifi.files.manifest import read_anatomy
from hifi.files.options import VolumeOptions
from hifi.files.read import is_volume, read_volume
from hifi.physics.simulation import Image, unit_range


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


def read_split(folder: Path, split: Split) -> dict[Path, list[Image]]:
    """The magnitude slices of each volume in a split, each rescaled to [0, 1], less blank ones."""
    paths = select_split(folder, volumes_under(folder), split)
    return spooled((path, image) for path in paths for image in _slices(path))


def _slices(path: Path) -> Iterator[Image]:
    volume = read_volume(path, VolumeOptions(stack="slices"))
    if volume.mask is not None:
        raise InputError(f"{path.name} is already undersampled, so it has no reference image.")
    images = (reference_image(volume, index) for index in range(len(volume)))
    return (unit_range(image) for image in images if np.ptp(image))


def read_groups(folder: Path, split: Split) -> dict[str, list[Image]]:
    """The same slices, by anatomy."""
    anatomy = read_anatomy(folder)
    groups: dict[str, list[Image]] = defaultdict(list)
    for path, slices in read_split(folder, split).items():
        groups[anatomy.get(path, "all")] += slices
    return dict(sorted(groups.items()))
