"""Training batches. A few dozen scenes are easy to memorise, so the shipped recipe remixes them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from freqcore.layers import resize
from m3sr.physics.camera import SRGB
from m3sr.physics.colorimetry import BANDS, encode_srgb
from m3sr.physics.photography import Photo, eight_bits, through_jpeg
from m3sr.scene import Pair

Batch = tuple[Tensor, Tensor]  # sRGB (batch, H, W, 3) and reflectance (batch, H, W, 31).

PAPER_CROP = 128
_TILE = 24  # A remixed sample is a mosaic of four.
_MIXED_SHARE, _SHIFTED_SHARE, _PAINTED_SHARE, _TINT = 0.3, 0.25, 0.02, 0.06
_MEASURED_SHARE, _JPEG_SHARE = 0.04, 0.35
_STOPS = (-1.0, 1.9)  # Of exposure. CAVE's scenes are darker than most photos.
_MATERIALS = torch.tensor(
    np.loadtxt(Path(__file__).with_name("materials.csv"), np.float32, delimiter=",")
)


def paper_batch(scenes: Sequence[Pair], size: int, rng: np.random.Generator) -> Batch:
    """The paper's samples: crops, turned and flipped, with the data set's own RGB."""
    side = min(PAPER_CROP, *(min(scene[0].shape[:2]) for scene in scenes))
    rgb, cubes = zip(
        *(_crop(scenes[i], side, rng) for i in rng.integers(len(scenes), size=size)), strict=True
    )
    return torch.stack(rgb), torch.stack(cubes)


def remixed_batch(scenes: Sequence[Pair], size: int, rng: np.random.Generator) -> Batch:
    """Crops and mosaics with altered materials and exposure, photographed by the camera model."""
    cubes = []
    for _ in range(size):
        if rng.random() < 0.5:
            cubes.append(_remix(scenes, 2 * _TILE, rng))
        else:
            rows = [torch.cat([_remix(scenes, _TILE, rng) for _ in range(2)], 1) for _ in range(2)]
            cubes.append(torch.cat(rows))
    cube = torch.stack(cubes)
    linear = SRGB.forward(cube)
    photos = np.stack([_photograph(rgb, rng) for rgb in encode_srgb(linear).numpy()])
    # How far a clipped pixel is overexposed cannot be known, so its target stops at white.
    cube = torch.where((linear >= 1).any(-1, keepdim=True), cube.clamp(max=1), cube)
    return torch.from_numpy(photos) / 255, cube


def _photograph(rgb: NDArray[np.float32], rng: np.random.Generator) -> Photo:
    photo = eight_bits(rgb + rng.standard_normal(rgb.shape, np.float32) * rng.uniform(0, 0.002))
    if rng.random() < _JPEG_SHARE:
        subsampling = "4:2:0" if rng.random() < 0.8 else "4:4:4"
        return through_jpeg(photo, int(rng.integers(72, 97)), subsampling)
    return photo


def _crop(scene: Pair, side: int, rng: np.random.Generator, tries: int = 1) -> Batch:
    """The brightest of some random squares, turned and flipped at random."""
    corners = rng.integers(np.subtract(scene[0].shape[:2], side - 1), size=(tries, 2))
    top, left = max(
        corners, key=lambda at: scene[0][at[0] : at[0] + side, at[1] : at[1] + side].mean()
    )
    turns, flip = int(rng.integers(4)), rng.choice([-1, 1])
    rgb, cube = (
        torch.from_numpy(np.rot90(x[top : top + side, left : left + side][::flip], turns).copy())
        for x in scene
    )
    return rgb, cube


def _patch(scenes: Sequence[Pair], side: int, rng: np.random.Generator) -> Tensor:
    scene = scenes[int(rng.integers(len(scenes)))]
    source = min(round(side * rng.choice([0.5, 1, 1, 1.5])), *scene[0].shape[:2])
    cube = _crop(scene, source, rng, tries=int(rng.integers(1, 4)))[1]
    return cube if source == side else resize(cube[None], (side, side))[0]


def _remix(scenes: Sequence[Pair], side: int, rng: np.random.Generator) -> Tensor:
    cube = _patch(scenes, side, rng)
    if rng.random() < _MEASURED_SHARE:
        cube = _repainted(cube, rng)
    if rng.random() < _MIXED_SHARE:
        cube = torch.lerp(cube, _patch(scenes, side, rng), rng.uniform(0.1, 0.5))
    if rng.random() < _SHIFTED_SHARE:  # A dye whose absorption lies a little further along.
        bands = (torch.arange(BANDS) + rng.normal(0, 0.7)).clamp(0, BANDS - 1)
        cube = cube @ (1 - (torch.arange(BANDS)[:, None] - bands).abs()).clamp(min=0)
    if rng.random() < 0.5:
        cube = cube * torch.exp(_TINT * _smooth_curve(rng))
    if rng.random() < _PAINTED_SHARE:  # Vivid colours that photos have and the scenes lack.
        cube = cube.mean(-1, keepdim=True) * 2 * torch.sigmoid(3 * _smooth_curve(rng))
    return cube * 2 ** rng.uniform(*_STOPS)


def _repainted(cube: Tensor, rng: np.random.Generator) -> Tensor:
    """A measured material, with some of the crop's shading and variety."""
    first, second = _MATERIALS[rng.integers(len(_MATERIALS), size=2)]
    material = torch.lerp(first, second, rng.random() ** 3 / 2)
    relative = (cube + 0.01) / (cube.mean((0, 1)) + 0.01)
    texture = relative if rng.random() < 0.5 else relative.mean(-1, keepdim=True)
    return 0.6 * material * texture.clamp(max=2) ** rng.random()


def _smooth_curve(rng: np.random.Generator) -> Tensor:
    """A random function of wavelength, (31,), of about unit size."""
    harmonics = np.arange(1, 5)[:, None]
    curve = rng.normal(0, 1 / harmonics) * np.cos(np.pi * harmonics * np.linspace(0, 1, BANDS))
    return torch.tensor(curve.sum(0), dtype=torch.float32)
