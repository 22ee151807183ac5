"""M3SR through real cameras under real lights, and how often its error bars hold."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import torch

import m3sr
from freqcore.files.splits import Split
from freqlab.tables import Row
from m3sr.adaptation import as_srgb
from m3sr.files import read_sensitivity
from m3sr.files.dataset import read_split
from m3sr.inputs import unit_rgb
from m3sr.metrics import interval_scores
from m3sr.physics.photography import eight_bits
from m3sr.scene import Pair
from studies.priors import in_gamut

_LIGHTS = ("D65", "A", "FL2", "LED-B3")
_CAMERAS = {  # As rawtoaces-data's files are named.
    "test": ("Canon_EOS_R5", "Nikon_D5100", "Sony_ILCE-7M3", "Arashi_Vision_Insta360_X5"),
    "val": ("Canon_EOS_5D_Mark_III", "Nikon_D810", "Sony_ILCE-6400", "Hasselblad_L2D-20c"),
}
_PATCH, _ROW = 16, 8


def cameras(data: Path, sensitivities: Path, split: Split) -> Iterator[Row]:
    """Four of rawtoaces-data's cameras under four lights: PSNR, and the 90% interval's coverage."""
    cubes = [cube[::2, ::2] for _, cube in read_split(data, split, scoring=True).values()]
    rows = []
    for name, light in product(_CAMERAS[split], _LIGHTS):
        sensitivity = read_sensitivity(sensitivities / f"{name}_380_780_5.json")
        camera, each = m3sr.Camera(sensitivity, m3sr.illuminant(light)), []
        for cube in cubes:
            raw = m3sr.photograph(cube, camera)
            ours = m3sr.reconstruct(raw, camera=camera)
            others = (
                m3sr.reconstruct(as_srgb(raw, camera)),
                m3sr.reconstruct(raw, camera=camera, method="wiener"),
            )
            bounds = m3sr.interval(raw, camera=camera, estimate=ours)
            psnrs = [m3sr.psnr(x.clip(0, 1), cube) for x in (ours, *others)]
            each.append([*psnrs, interval_scores(*bounds, cube)[0]])
        rows.append(np.mean(each, axis=0))
        yield _row(name.replace("_", " "), light, rows[-1])
    yield _row("mean", "", np.mean(rows, axis=0))


def _row(camera: str, light: str, values: np.ndarray) -> Row:
    *psnrs, coverage = values
    named = zip(("m3sr", "by a matrix alone", "wiener"), psnrs, strict=True)
    scores = {name: f"{x:.2f}" for name, x in named} | {"coverage": f"{coverage:.1%}"}
    return {"camera": camera, "light": light} | scores


def intervals(data: Path, materials: Path, split: Split) -> Iterator[Row]:
    """Coverage and Winkler's score on the scenes, and on each array of MATERIALS/SPLIT.npz."""
    sets = {"scenes": [*read_split(data, split, scoring=True).values()]}
    sets |= {name: [_chart(x)] for name, x in np.load(materials / f"{split}.npz").items()}
    for name, pairs in sets.items():
        row, estimates = {"set": name}, [m3sr.reconstruct(rgb) for rgb, _ in pairs]
        for level in (0.9, 0.5, 0.99):
            each = [
                interval_scores(*m3sr.interval(rgb, level, estimate=cube), truth, level)
                for (rgb, truth), cube in zip(pairs, estimates, strict=True)
            ]
            coverage, score = np.mean(each, axis=0)
            row[f"coverage at {level:.0%}"] = f"{coverage:.1%}"
            row.setdefault("score at 90%", f"{score:.4f}")
        yield row


def _chart(spectra: np.ndarray) -> Pair:
    """The spectra that sRGB can show, as an 8-bit picture of patches in whole rows."""
    shown = in_gamut(torch.tensor(spectra)).numpy()
    rows = shown[: len(shown) // _ROW * _ROW].reshape(-1, _ROW, shown.shape[-1])
    cube = rows.repeat(_PATCH, 0).repeat(_PATCH, 1)
    return unit_rgb(eight_bits(m3sr.render(cube))), cube
