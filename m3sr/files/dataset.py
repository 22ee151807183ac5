"""Folders of cubes for training and scoring."""

from collections import defaultdict
from collections.abc import Iterator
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
from m3sr.files.photos import read_photo
from m3sr.scene import Pair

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
    patch = split == "train" and not scoring

    def arrays() -> Iterator[tuple[str, NDArray[np.float32]]]:
        for path in cave if is_whole_cave else select_split(folder, paths, split):
            scene = read_scene(path)
            if scene.cube is not None:
                name = (
                    path.relative_to(folder).with_suffix("") if path != folder else Path(path.name)
                )
                photo = _photo_of(folder, path, photos[path.stem])
                rgb = read_photo(photo) if photo else scene.rgb
                if photo and rgb.shape != scene.rgb.shape:
                    raise InputError(
                        f"{photo.name} is {dimensions(rgb.shape[:2])}, but its cube, "
                        f"{path.name}, is {dimensions(scene.rgb.shape[:2])}."
                    )
                pair = _patched(rgb, scene.cube) if patch else (rgb, scene.cube)
                yield from ((name.as_posix(), array) for array in pair)

    return {name: (rgb, cube) for name, (*_, rgb, cube) in spooled(arrays()).items()}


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
