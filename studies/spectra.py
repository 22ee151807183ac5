"""M3SR on photos as people take them, and on materials that it has not seen."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import m3sr
from freqlab.tables import Row
from m3sr.files.dataset import read_split
from m3sr.metrics import Cube, psnr, rmse, spectral_angle
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import decode_srgb
from m3sr.physics.photography import eight_bits, exposed, through_jpeg
from studies.reflectances import held_out

_PATCH = 64


def _methods(checkpoint: Path | None) -> dict[str, Callable[[NDArray[Any]], Cube]]:
    methods = (m3sr.METHODS.default.pinned(checkpoint), m3sr.METHODS.baseline)
    return {method.name: partial(m3sr.reconstruct, method=method) for method in methods}


def _changes(estimate: Callable[[NDArray[Any]], Cube], rgb: Cube, truth: Cube) -> dict[str, float]:
    """The change in PSNR, over pixels that are clipped neither before nor after."""
    clean, jpeg = estimate(rgb), through_jpeg(eight_bits(rgb), 85)
    # A spectrum that renders back to the JPEG's colour must move by at least this much.
    shift = decode_srgb(torch.tensor(jpeg) / 255) - decode_srgb(torch.tensor(rgb))
    cases = {
        "JPEG 85": (jpeg, estimate(jpeg)),
        "Its colour error alone": (
            jpeg,
            clean + (shift @ torch.linalg.pinv(SRGB.response)).numpy(),
        ),
    }
    for name, gain in (("Half exposure", 0.5), ("Double", 2)):
        cases[name] = (photo := exposed(rgb, gain), estimate(photo) / gain)
    changes = {}
    for name, (photo, changed) in cases.items():
        kept = (photo < 255).all(-1) & (rgb < 1).all(-1)
        changes[name] = psnr(changed[kept], truth[kept]) - psnr(clean[kept], truth[kept])
    return changes


def photos(data: Path, checkpoint: Path | None) -> Iterator[Row]:
    """What JPEG and another exposure cost on the test split, in dB."""
    scenes = read_split(data, "test")
    for method, estimate in _methods(checkpoint).items():
        rows = {name: _changes(estimate, *pair) for name, pair in scenes.items()}
        each = [*rows.values()]
        rows["mean"] = {case: float(np.mean([row[case] for row in each])) for case in each[0]}
        for name, row in rows.items():
            yield {"method": method, "scene": name} | {k: f"{v:+.2f}" for k, v in row.items()}


def materials(checkpoint: Path | None) -> Iterator[Row]:
    """Measured reflectances that were kept out of training, each shown as a flat patch."""
    for name, spectra in held_out().items():
        patches = (
            eight_bits(m3sr.render(spectra))[:, None, None].repeat(_PATCH, 1).repeat(_PATCH, 2)
        )
        for method, estimate in _methods(checkpoint).items():
            found = np.array([estimate(x)[_PATCH // 2, _PATCH // 2] for x in patches]).clip(0, 1)
            yield {
                "set": name, "materials": len(spectra), "method": method,
                "rmse": rmse(found, spectra), "psnr": psnr(found, spectra),
                "angle": spectral_angle(found, spectra),
            }  # fmt: skip
