"""Results that were made elsewhere, read and checked against the input that they are for."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import hifi
import m3sr
from freqcore import InputError, Method, NotApplicable
from freqcore.files.limits import dimensions
from freqlab.bench.sources import MethodFailed, Saved
from freqlab.lessons import Array
from hifi.acquisition import reference_image
from hifi.files import VolumeOptions, read_volume
from hifi.files.dataset import volumes_under
from hifi.physics.fourier import crop_centre
from hifi.volume import Volume
from m3sr.files import read_scene
from m3sr.files.dataset import scenes_under
from m3sr.scene import Scene

LISTS: dict[str, Callable[[Path], list[Path]]] = {"mri": volumes_under, "spectral": scenes_under}

_SAME_SCALE = (0.8, 1.25)


def find(folder: Path, source: Path, problem: str) -> Path:
    """The result named like `source`. Of several, the one whose folders are named most like its."""
    wanted, alike = _names(source), {}
    for path in LISTS[problem](folder):
        pairs = zip(_names(path.relative_to(folder.parent)), wanted, strict=False)
        alike[path] = [*(a == b for a, b in pairs), False].index(False)
    best = [path for path, count in alike.items() if count and count == max(alike.values())]
    if len(best) != 1:
        raise MethodFailed(f"{folder.name} has {len(best) or 'no'} results named {wanted[0]}.")
    return best[0]


def _names(path: Path) -> list[str]:
    """Its name without the ending, and then its folders' from the innermost out."""
    stem = Path(path.name.removesuffix(".gz")).stem if not path.is_dir() else path.name
    return [name.casefold() for name in (stem, *reversed(path.parent.parts))]


def images_by(
    method: Method, source: Path, volume: Volume, mask: Callable[[], Array], only: int | None = None
) -> tuple[Array | None, str]:
    """`read_images` of the method's result for `source`, or None if it is one to be run."""
    if not isinstance(method.function, Saved):
        return None, ""
    check_sampling(path := find(method.function.folder, source, "mri"), mask())
    return read_images(path, volume, only)


def cube_by(method: Method, source: Path, scene: Scene, device: str | None) -> Array:
    """The method's saved result for `source`, or else what it makes of the scene."""
    if isinstance(method.function, Saved):
        return read_cube(find(method.function.folder, source, "spectral"), scene.rgb.shape[:2])
    return m3sr.reconstruct(scene.rgb, camera=scene.camera, method=method, device=device)


def read_images(path: Path, volume: Volume, only: int | None = None) -> tuple[Array, str]:
    """Magnitudes, (slices, H, W), on the scale of `volume`; and a note if that took a factor.

    With `only`, just that slice, which the file may hold alone.
    """
    saved = _read(lambda: read_volume(path, VolumeOptions(domain="image", stack="slices")))
    if len(saved) != len(volume) and not (only is not None and len(saved) == 1):
        raise MethodFailed(f"The result has {len(saved)} slices, and the input {len(volume)}.")
    middle = len(volume) // 2 if only is None else only
    reference = reference_image(volume, middle)
    chosen = range(len(saved)) if only is None else [min(only, len(saved) - 1)]
    images = np.stack([reference_image(saved, index) for index in chosen])
    if images.shape[1:] == volume.data.shape[2:]:
        images = crop_centre(images, reference.shape)
    _expect(images.shape[1:], reference.shape)
    images = images + np.float32(saved.offset - volume.offset)
    sample = images[len(images) // 2].astype(float)
    gain = float(np.vdot(sample, reference) / (np.vdot(sample, sample) or math.inf))
    if gain <= 0 or _SAME_SCALE[0] < gain < _SAME_SCALE[1]:
        return images, ""
    return images * np.float32(gain), f"scaled by {gain:.3g} to match the input"


def check_sampling(path: Path, mask: Array) -> None:
    """Our own .npy exports record their acceleration, which keeps them from the wrong table."""
    try:
        theirs = float(json.loads(Path(f"{path}.json").read_bytes())["achieved_acceleration"])
    except (OSError, ValueError, LookupError, TypeError):
        return
    if not math.isclose(theirs, ours := hifi.achieved_acceleration(mask), rel_tol=0.01):
        raise NotApplicable(f"{path.name} was made at {theirs:.2f}×, and this is {ours:.2f}×.")


def read_cube(path: Path, size: tuple[int, ...]) -> Array:
    """Reflectance, (H, W, 31), for a photo of this size."""
    if (cube := _read(lambda: read_scene(path)).cube) is None:
        raise MethodFailed("The result is a photo, where a cube of spectra is needed.")
    _expect(cube.shape[:2], size)
    if np.isnan(cube).any():
        raise MethodFailed("The result has pixels with no data.")
    return cube


def _read(reader: Callable[[], Any]) -> Any:
    try:
        return reader()
    except InputError as error:
        raise MethodFailed(str(error)) from error


def _expect(found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if tuple(found) != tuple(wanted):
        raise MethodFailed(
            f"The result is {dimensions(found)}, and the input {dimensions(wanted)}."
        )
