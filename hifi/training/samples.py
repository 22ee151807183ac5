"""Training batches: slices, varied, cut small and undersampled in every way the product offers."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from freqcore.layers import resize
from hifi.physics.fourier import fft2c
from hifi.physics.masks import Mask, make_mask
from hifi.physics.measurement import Measurement, measure
from hifi.physics.simulation import Image, complex_noise, smooth_field, with_random_phase

Batch = tuple[Measurement, Tensor]  # The scans, and the complex images (batch, H, W) behind them.

_COLUMN_SHARES = {
    "equispaced": 0.62,
    "random": 0.2,
    "gaussian": 0.08,
    "partial-fourier": 0.05,
    "low-pass": 0.05,
}
_WIDTH_SHARES = {256: 0.66, 320: 0.12, 192: 0.12, 128: 0.1}
_POINT_MASKS = ("poisson", "radial", "spiral")
_POINT_MASK_SHARE, _PHASE_SHARE, _NOISE_SHARE = 0.15, 0.6, 0.1
_PIXELS = 32 * 256  # In one sample.
_SQUARE = 96


def varied_batch(slices: Sequence[Image], rng: np.random.Generator) -> Batch:
    """Make one sample from each slice.

    A column mask leaves the rows independent, so a strip is an exact sample at a fraction of
    the cost. Other masks need a square, which is scanned as if it were the whole image.
    """
    if rng.random() < _POINT_MASK_SHARE:
        shrunk = (_vary(x, rng, _SQUARE if rng.random() < 0.25 else None) for x in slices)
        squares = (_crop(x, _SQUARE, _SQUARE, rng) for x in shrunk)
        return _stack([_scan(x, _point_mask(rng), rng) for x in squares])
    width = int(rng.choice(list(_WIDTH_SHARES), p=list(_WIDTH_SHARES.values())))
    strips = []
    for image in slices:
        # Cut narrow and not shrunk, sharp anatomy fills the view, as it often does on a scanner.
        image = _vary(image, rng, width if width < 256 and rng.random() < 0.35 else None)
        image = _crop(image, max(len(image), _PIXELS // width), width, rng)
        scan = _scan(image, _column_mask(width, rng), rng)
        strips.append(_rows(scan, _busy_span(image.mean(1), _PIXELS // width // 4 * 4, rng)))
    return _stack(strips)


def paper_batch(slices: Sequence[Image], acceleration: float, rng: np.random.Generator) -> Batch:
    """The paper's samples: whole slices, without phase, under one kind of mask."""
    height, width = slices[0].shape
    scans = []
    for image in slices:
        mask = make_mask("equispaced", (height, width), acceleration, seed=int(rng.integers(1000)))
        truth = torch.from_numpy(_crop(image, height, width, rng)).to(torch.complex64)
        scans.append((measure(fft2c(truth), torch.from_numpy(mask)[None]), truth[None]))
    return _stack(scans)


def _vary(image: Image, rng: np.random.Generator, shrink_to: int | None = None) -> Image:
    """Change the orientation, and at times the size, contrast and shading."""
    image = image.T if rng.random() < 0.3 else image
    image = np.ascontiguousarray(image[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])])
    if shrink_to or rng.random() < 0.2:
        zoom = shrink_to / image.shape[1] if shrink_to else rng.uniform(0.7, 1.3)
        height, width = (max(1, round(side * zoom)) for side in image.shape)
        tensor = torch.from_numpy(image)[None, :, :, None]
        image = resize(tensor, (height, width), antialias=zoom < 0.7)[0, :, :, 0].numpy()
    if rng.random() < 0.4:
        image = image ** np.float32(rng.uniform(0.75, 1.3))
        image = image * np.exp(0.15 * smooth_field(image.shape, 0.5, rng))
    return image


def _busy_span(profile: Image, length: int, rng: np.random.Generator) -> slice:
    """A random span, drawn towards where the profile is bright."""
    weights = np.convolve(profile, np.ones(length), "valid").clip(1e-9) ** 0.7
    start = int(rng.choice(len(weights), p=weights / weights.sum()))
    return slice(start, start + length)


def _crop(image: Image, height: int, width: int, rng: np.random.Generator) -> Image:
    """Cut to (height, width), padding with black if need be."""
    short = [max(0, want - have) for want, have in zip((height, width), image.shape, strict=True)]
    image = np.pad(image, [(gap // 2, gap - gap // 2) for gap in short])
    image = image[_busy_span(image.mean(1), height, rng)]
    return np.ascontiguousarray(image[:, _busy_span(image.mean(0), width, rng)])


def _acceleration(rng: np.random.Generator) -> float:
    if rng.random() < 0.6:
        return float(rng.choice([4, 8]))
    return float(np.exp(rng.uniform(np.log(1.5), np.log(16))))


def _column_mask(width: int, rng: np.random.Generator) -> Mask:
    kind = str(rng.choice(list(_COLUMN_SHARES), p=list(_COLUMN_SHARES.values())))
    acceleration = _acceleration(rng)
    centre = rng.choice([0.32, rng.uniform(0.1, 0.6), 0], p=[0.83, 0.15, 0.02]) / acceleration
    seed = int(rng.integers(2**31)) if kind != "equispaced" or rng.random() < 0.7 else 0
    mask = make_mask(kind, (1, width), acceleration, centre_fraction=centre, seed=seed)
    return (mask | (not mask.any()))[None]


def _point_mask(rng: np.random.Generator) -> Mask:
    kind = str(rng.choice(_POINT_MASKS))
    mask = _cached_mask(kind, int(rng.choice([2, 2, 3, 4, 6, 8, 12, 16])), int(rng.integers(16)))
    if rng.random() < 0.25:  # As if drawn by hand, over a mask of any kind.
        if rng.random() < 0.5:
            mask = _column_mask(_SQUARE, rng).repeat(_SQUARE, axis=0)
        strokes = smooth_field(mask.shape, rng.uniform(1, 5), rng)
        mask = (mask | (strokes > rng.uniform(0.8, 2))) & (strokes > -rng.uniform(1.2, 2.5))
    return np.ascontiguousarray(mask.T if rng.random() < 0.5 else mask)


@lru_cache(maxsize=512)
def _cached_mask(kind: str, acceleration: int, seed: int) -> Mask:
    centre = 0.32 / acceleration * (1 + seed % 2)  # A small square has few samples to spare.
    return make_mask(kind, (_SQUARE, _SQUARE), acceleration, centre_fraction=centre, seed=seed)


def _scan(image: Image, mask: Mask, rng: np.random.Generator) -> Batch:
    phased = with_random_phase(image, rng) if rng.random() < _PHASE_SHARE else image
    truth = torch.from_numpy(phased.astype(np.complex64))
    kspace, noise = fft2c(truth), 0.0
    if rng.random() < _NOISE_SHARE:
        noise = float(np.exp(rng.uniform(np.log(0.005), np.log(0.1))))
        kspace += noise * torch.from_numpy(complex_noise(image.shape, rng))
    return measure(kspace, torch.from_numpy(mask), noise), truth[None]


def _rows(batch: Batch, rows: slice) -> Batch:
    scan, truth = batch
    return scan._replace(zero_filled=scan.zero_filled[:, rows], phase=scan.phase[:, rows]), truth[
        :, rows
    ]


def _stack(batches: Sequence[Batch]) -> Batch:
    scans, truths = zip(*batches, strict=True)
    return Measurement(*map(torch.cat, zip(*scans, strict=True))), torch.cat(truths)
