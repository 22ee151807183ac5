"""Exports. Each function writes atomically and returns the files that it made."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.atomic import atomic_path
from freqcore.files.record import Record, write_npy
from hifi.files.nifti import NIFTI_SUFFIXES, write_nifti
from hifi.physics.masks import Mask
from hifi.volume import Geometry

OUTPUT_SUFFIXES = (".npy", *NIFTI_SUFFIXES, ".png")


def write_volume(
    path: Path, images: NDArray[np.float32], record: Record, geometry: Geometry | None = None
) -> list[Path]:
    """Write magnitudes, (slices, H, W), in the format that the name asks for."""
    name = path.name.lower()
    if name.endswith(".npy"):
        return write_npy(path, images[0] if len(images) == 1 else images, record)
    if name.endswith(NIFTI_SUFFIXES):
        with atomic_path(path) as draft:
            write_nifti(draft, images, geometry, json.dumps(record))
        return [path]
    if not name.endswith(".png"):
        raise InputError(f"{path.name}: the name must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    black = min(0.0, float(images.min()))
    step = (float(images.max()) - black) / 65535 or 1.0
    record = record | {"black": black, "value_per_level": step}
    paths = png_paths(path, len(images))
    for image, each in zip(images, paths, strict=True):
        _write_png(each, np.rint((image - black) / step).astype(np.uint16), record)
    return paths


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
    _write_png(path, mask * np.uint8(255), record)
    return [path]


def _write_png(path: Path, pixels: NDArray[Any], record: Record) -> None:
    from PIL import Image
    from PIL.PngImagePlugin import PngInfo

    text = PngInfo()
    text.add_text("FreqLab", json.dumps(record))
    with atomic_path(path) as draft:
        Image.fromarray(pixels).save(draft, pnginfo=text, compress_level=3)
