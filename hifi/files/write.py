"""Exports. Each function writes atomically and returns the files that it made."""

import glob
import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.atomic import atomic_path
from freqcore.files.record import Record, write_npy
from hifi.files.nifti import NIFTI_SUFFIXES, placement, write_nifti
from hifi.files.size import MAX_SLICES
from hifi.physics.masks import Mask
from hifi.volume import Geometry

OUTPUT_SUFFIXES = (".npy", *NIFTI_SUFFIXES, ".png")


def write_volume(
    path: Path, images: NDArray[Any], record: Record, geometry: Geometry | None = None
) -> list[Path]:
    """Write (slices, H, W), float32 or complex64, in the format that the name asks for."""
    name = path.name.lower()
    if name.endswith(NIFTI_SUFFIXES):
        with atomic_path(path) as draft:
            write_nifti(draft, images, geometry, json.dumps(record))
        return [path]
    if geometry is not None:
        record = record | {"geometry": placement(images.shape, geometry)}
    if name.endswith(".npy"):
        return write_npy(path, images[0] if len(images) == 1 else images, record)
    if not name.endswith(".png"):
        raise InputError(f"{path.name}: the name must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    if np.iscomplexobj(images):
        raise InputError(f"{path.name}: PNG cannot hold complex values. Use .npy or NIfTI.")
    return _write_stack(path, images, record)


def _write_stack(path: Path, images: NDArray[np.float32], record: Record) -> list[Path]:
    """Replace an earlier export of this name as a whole, however many slices it had."""
    black = min(0.0, float(images.min()))
    step = (float(images.max()) - black) / 65535 or 1.0
    record = record | {"black": black, "value_per_level": step, "slices": len(images)}
    paths = png_paths(path, len(images))
    stale = [each for each in numbered_like(path) if each not in paths and _slices_in(each) > 1]
    stale += [path] if path not in paths and _slices_in(path) else []
    with ExitStack() as drafts:
        for image, each in zip(images, paths, strict=True):
            pixels = np.rint((image - black) / step).astype(np.uint16)
            _write_png(drafts.enter_context(atomic_path(each)), pixels, record)
    for each in stale:
        each.unlink()
    return paths


def numbered_like(path: Path) -> list[Path]:
    """The files that have the names of a stack's slices."""
    return list(path.parent.glob(f"{glob.escape(path.stem)}-{'[0-9]' * 4}{path.suffix}"))


def _slices_in(path: Path) -> int:
    """The length of the exported stack that a file belongs to; 0 if it is no such export."""
    from PIL import Image

    try:
        with Image.open(path, formats=["PNG"]) as picture:
            record = json.loads(picture.info["FreqLab"])
    except (OSError, KeyError, ValueError):
        return 0
    return record.get("slices", MAX_SLICES) if "value_per_level" in record else 0


def png_paths(path: Path, slices: int) -> list[Path]:
    return (
        [path] if slices == 1 else [path.with_stem(f"{path.stem}-{i:04d}") for i in range(slices)]
    )


def write_mask(path: Path, mask: Mask, record: Record) -> list[Path]:
    """Write a centred (H, W) mask as boolean .npy, or as a PNG that is white where acquired."""
    if path.suffix.lower() == ".npy":
        return write_npy(path, mask, record)
    if path.suffix.lower() != ".png":
        raise InputError(f"{path.name}: a mask's name must end in .npy or .png.")
    with atomic_path(path) as draft:
        _write_png(draft, mask * np.uint8(255), record)
    return [path]


def _write_png(path: Path, pixels: NDArray[Any], record: Record) -> None:
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    text = PngInfo()
    text.add_text("FreqLab", json.dumps(record))
    Image.fromarray(pixels).save(path, pnginfo=text, compress_level=3)
