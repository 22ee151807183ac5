"""Folders of cubes for training and scoring."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from freqcore import InputError
from freqcore.files.arrays import ARRAY_SUFFIXES
from freqcore.files.folders import files_under
from freqcore.files.limits import dimensions
from freqcore.files.splits import Split, select_split, split_of
from freqcore.files.spool import spooled
from m3sr.files.cubes import SUFFIXES, cave_bands, read_scene
from m3sr.files.ntire import camera_behind, is_ntire
from m3sr.files.photos import read_photo
from m3sr.physics.camera import Camera
from m3sr.scene import Pair

_FITTED_SCENES = 40
# CAVE comes unsplit. This is the M3SR paper's split; the other scenes are for training.
_CAVE_SPLITS = dict.fromkeys(("face_ms", "fake_and_real_beers_ms", "watercolors_ms"), "val")
_CAVE_SPLITS |= dict.fromkeys(
    ("balloons_ms", "oil_painting_ms", "fake_and_real_strawberries_ms"), "test"
)


def scenes_under(folder: Path) -> list[Path]:
    """Each readable file below a folder; a CAVE scene is stood for by its own folder."""
    files = files_under(folder)
    cave = {path.parent for path in files if cave_bands([path])}
    found = (p.parent if p.parent in cave else p for p in files if p.suffix.lower() in SUFFIXES)
    return list(dict.fromkeys(found))


def read_split(folder: Path, split: Split, scoring: bool = False) -> dict[str, Pair]:
    """The scenes of a split by name. A JPEG named like a cube, as NTIRE's are, is its photo.

    Pixels with no data are NaN. In the train split they are patched, unless it is for `scoring`.
    """
    patch = split == "train" and not scoring

    def arrays() -> Iterator[tuple[str, NDArray[np.float32]]]:
        for path, photo in _files(folder, split).items():
            if pair := _read_pair(path, photo):
                name = (
                    path.relative_to(folder).with_suffix("") if path != folder else Path(path.name)
                )
                yield from ((name.as_posix(), x) for x in (_patched(*pair) if patch else pair))

    return {name: (rgb, cube) for name, (*_, rgb, cube) in spooled(arrays()).items()}


def camera_of(folder: Path, split: Split) -> Camera | None:
    """If the split's photos are NTIRE's linear ones, their camera, fitted to training scenes."""
    files = _files(folder, split)
    linear = [bool(photo and is_ntire(photo)) for photo in files.values()]
    if not any(linear):
        return None
    if not all(linear):
        raise InputError(
            f"Only {sum(linear)} of the {len(linear)} cubes in {folder} have one of NTIRE's linear "
            "JPEGs. Add the missing ones, or keep other scenes in another folder."
        )
    scored = set(files)
    with suppress(InputError):
        training = _files(folder, "train")
        files = {k: x for k, x in training.items() if x and is_ntire(x)} or files
    if scored & set(files):
        logging.getLogger(__name__).warning(
            "NTIRE's camera and exposure were fitted to scenes that are scored, for want of others."
        )
    spread = [*files.items()][:: math.ceil(len(files) / _FITTED_SCENES)]
    return camera_behind(filter(None, starmap(_read_pair, spread)))


def _files(folder: Path, split: Split) -> dict[Path, Path | None]:
    """Each file of the split that may hold a cube, with the JPEG that is its photo."""
    found = scenes_under(folder)
    photos = defaultdict(list)
    for path in found:
        if path.suffix.lower() in (".jpg", ".jpeg"):
            photos[path.stem].append(path)
    paths = [
        p
        for p in found
        if p.is_dir() or p.suffix.lower() in (*ARRAY_SUFFIXES, ".hdr", ".tif", ".tiff")
    ]
    wanted = "test" if split == "unseen" else split
    cave = [path for path in paths if wanted in (_CAVE_SPLITS.get(path.name, "train"), "all")]
    is_whole_cave = {*_CAVE_SPLITS} <= {path.name for path in paths} and not split_of(
        folder, paths[0]
    )
    chosen = cave if is_whole_cave else select_split(folder, paths, split)
    return {path: _photo_of(folder, path, photos[path.stem]) for path in chosen}


def _read_pair(path: Path, photo: Path | None) -> Pair | None:
    if (scene := read_scene(path)).cube is None:
        return None
    rgb = read_photo(photo) if photo else scene.rgb
    if photo and rgb.shape != scene.rgb.shape:
        raise InputError(
            f"{photo.name} is {dimensions(rgb.shape[:2])}, but its cube, "
            f"{path.name}, is {dimensions(scene.rgb.shape[:2])}."
        )
    return rgb, scene.cube


def _patched(rgb: NDArray[np.float32], cube: NDArray[np.float32]) -> Pair:
    """Give each pixel with no data the colour and the spectrum of the nearest that has some."""
    if not (missing := np.isnan(cube[..., 0])).any():
        return rgb, cube
    rows, columns = distance_transform_edt(missing, return_distances=False, return_indices=True)
    return rgb[rows, columns], cube[rows, columns]


def _photo_of(folder: Path, cube: Path, namesakes: list[Path]) -> Path | None:
    """The namesake beside a cube, or else the one that is in no other split."""
    beside = [path for path in namesakes if path.parent == cube.parent]
    split = split_of(folder, cube)
    fitting = beside or [p for p in namesakes if not split or split_of(folder, p) in (split, None)]
    if len(fitting) > 1:
        raise InputError(
            f"{len(fitting)} photos are named like {cube.relative_to(folder)}. "
            "Leave one, or put its own beside it."
        )
    return fitting[0] if fitting else None
