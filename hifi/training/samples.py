"""Training batches: slices, varied, cut small and undersampled in every way the product offers.

A column mask leaves the rows independent, so a strip is an exact sample at a fraction of the cost.
Other masks need a square, which is acquired as if it were the whole image.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from freqcore.layers import resize
from hifi.physics.coils import mixed, root_sum_of_squares, simulated_maps
from hifi.physics.fourier import fft2c
from hifi.physics.masks import Mask, make_mask
from hifi.physics.measurement import Measurement, measure
from hifi.physics.simulation import Image, complex_noise, smooth_field
from hifi.training.flaws import folded, log_uniform, recorded, with_phase

Batch = tuple[Measurement, Tensor]  # And the complex images (batch, H, W) that it should give.

_COLUMN_MASKS = {
    "equispaced": 0.64, "clinical": 0.08, "random": 0.15, "gaussian": 0.05,
    "partial-fourier": 0.04, "low-pass": 0.04,
}  # fmt: skip
_COIL_MASKS = {"equispaced": 0.56, "clinical": 0.32, "random": 0.08, "partial-fourier": 0.04}
_POINT_MASKS = ("poisson", "radial", "spiral")
_COILS = {2: 0.06, 4: 0.38, 6: 0.12, 8: 0.32, 12: 0.12}
_PICTURE_WIDTHS = {256: 0.8, 320: 0.1, 192: 0.05, 128: 0.05}
_SCANNER_WIDTHS = {96: 0.1, 128: 0.15, 168: 0.15, 208: 0.15, 256: 0.37, 320: 0.08}
_POINT_MASK_SHARE, _PHASE_SHARE, _FOLD_SHARE, _NOISE_SHARE = 0.08, 0.3, 0.2, 0.07
_PIXELS, _COIL_PIXELS, _THIN_PIXELS = 32 * 256, 24 * 256, 16 * 256  # In one sample.
_SQUARE, _MARGIN = 96, 6  # A strip is cut with margins, since its top wraps round to its bottom.


class _Sample(NamedTuple):
    coil_images: Tensor  # Complex (coils, H, W)
    mask: Mask  # (H or 1, W)
    level: float  # The RMS of the whole slice that it was cut from.


class _Strip(NamedTuple):
    image: Image
    level: float  # The RMS of the slice, at the strip's width.
    rows: slice  # Where it lies,
    height: int  # in a slice this tall.


def picture_batch(slices: Sequence[Image], rng: Generator) -> Batch:
    """One coil, and the picture itself: real, as in the paper, or with a smooth phase."""
    (rows, width), margin = _layout(_PICTURE_WIDTHS, _PIXELS, rng)
    samples = []
    for image in slices:
        truth, level = _picture(image, rows, width, _PHASE_SHARE, rng)
        samples.append(_Sample(truth, _mask(width, margin, _COLUMN_MASKS, rng), level))
    return _acquired(samples, margin, rng)


def thin_batch(slices: Sequence[Image], accelerations: Sequence[float], rng: Generator) -> Batch:
    """Thin, noiseless pictures under column masks. With `accelerations` they are the paper's:
    without phase, and equispaced."""
    width, samples = 256 if accelerations else _pick(_PICTURE_WIDTHS, rng), []
    for image in slices:
        phase_share = 0 if accelerations else 0.25
        truth, level = _picture(image, _THIN_PIXELS // width // 4 * 4, width, phase_share, rng)
        if accelerations:
            offset = int(rng.choice([0, int(rng.integers(1000))]))
            mask = make_mask("equispaced", (1, width), rng.choice(accelerations), seed=offset)[None]
        else:
            mask = _column_mask(width, _COLUMN_MASKS, rng)
        samples.append(_Sample(truth, mask, level))
    return _acquired(samples, 0, None)


def scanner_batch(slices: Sequence[Image], rng: Generator, several_coils: bool = False) -> Batch:
    """With a scanner's flaws. As in real data, the truth holds the noise."""
    coils = _pick(_COILS, rng) if several_coils else 1
    shape, margin = _layout(_SCANNER_WIDTHS, _COIL_PIXELS if several_coils else _PIXELS, rng)
    samples = []
    for image in slices:
        image = _vary(image, rng)
        if rng.random() < 0.3:  # Short repetition times and proton density flatten the contrast.
            image = np.tanh(rng.uniform(2, 6) * image) * np.float32(0.8)
        finer = rng.uniform(1, max(1, min(2.5, image.shape[1] / shape[1])))
        rows, view = (round(side * finer / 4) * 4 for side in shape)
        if folds := rng.random() < _FOLD_SHARE:
            image = _resized(_trimmed(image), round(view * rng.uniform(1.03, 1.25)))
        strip, level, span, height = _strip(image, rows, image.shape[1] if folds else view, rng)
        gentle = rng.random() < (0.75 if several_coils else 0.35)
        roughness = rng.uniform(0, 0.2) if gentle else rng.uniform(0.2, 1.3)
        seen = with_phase(strip, roughness, rng)[None]
        if several_coils:
            seen = seen * simulated_maps(coils, (height, seen.shape[-1]), rng, span)
        noise = level * log_uniform(0.015, 0.3, rng)
        seen = recorded(folded(seen, view, rng), shape, noise, rng)
        mask = _mask(shape[1], margin, _COIL_MASKS if several_coils else _COLUMN_MASKS, rng)
        samples.append(_Sample(seen, mask, level))
    return _acquired(samples, margin, rng)


def measured_batch(slices: Sequence[NDArray[np.complex64]], rng: Generator) -> Batch:
    """Real coil images of one shape, (coils, H, W), with their own phase and noise."""
    turned, samples = rng.random() < 0.5, []
    for each in slices:
        each = (each.mT if turned else each)[:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
        images = torch.tensor(each.conj() if rng.random() < 0.5 else each.copy())
        size, (coils, height, width) = root_sum_of_squares(images).numpy(), images.shape
        rows = min(height, max(16, _PIXELS // width // 4 * 4) + 2 * _MARGIN)
        strip = images[:, _busy_span(size.mean(1), rows, rng)]
        if rng.random() < 0.5:
            strip = strip * with_phase(np.ones(strip.shape[1:], np.float32), 0, rng)
        mask = _column_mask(width, _COIL_MASKS if coils > 1 else _COLUMN_MASKS, rng)
        samples.append(_Sample(strip, mask, _rms(size)))
    return _acquired(samples, min(_MARGIN, rows // 4), rng)


def paper_batch(slices: Sequence[NDArray[Any]], acceleration: float, rng: Generator) -> Batch:
    """The paper's samples: whole slices as they are, under one kind of mask."""
    samples, (height, width) = [], slices[0].shape[-2:]
    for image in slices:
        mask = make_mask("equispaced", (height, width), acceleration, seed=int(rng.integers(1000)))
        whole = image if image.ndim == 3 else _strip(image, height, width, rng).image[None]
        samples.append(_Sample(torch.tensor(whole).to(torch.complex64), mask[None], 0))
    return _acquired(samples, 0, None)


def _acquired(samples: Sequence[_Sample], margin: int, rng: Generator | None) -> Batch:
    """Undersample, and cut off the margins. Without `rng` the samples are whole and noiseless."""
    truth = torch.stack([each.coil_images for each in samples])
    kspace, noise = fft2c(truth), torch.zeros(len(samples))
    for index, each in enumerate(samples):
        if rng and rng.random() < _NOISE_SHARE:  # Stated noise, which is to be removed.
            noise[index] = log_uniform(0.005, 0.1, rng) / len(each.coil_images) ** 0.5
            kspace[index] += noise[index] * torch.from_numpy(complex_noise(kspace.shape[1:], rng))
    whole = measure(kspace, torch.tensor(np.stack([each.mask for each in samples])), noise)
    # A strip is put on the scale that its whole slice would have had.
    levels = torch.tensor([each.level for each in samples]).view(-1, 1, 1, 1)
    scale = torch.where(levels > 0, 1.9 * levels, whole.scale)
    rows, gain = slice(margin, truth.shape[2] - margin), whole.scale / scale
    measurement = replace(
        whole.with_maps(whole.encoding.maps[..., rows, :].contiguous()),
        zero_filled=whole.zero_filled[:, :, rows] * gain,
        as_given=whole.as_given[:, :, rows] * gain,
        noise=whole.noise * gain,
        scale=scale,
    )
    truth = truth[:, :, rows]
    if truth.shape[1] == 1:
        return measurement, truth[:, 0]
    virtual = truth if whole.unmix is None else mixed(whole.unmix.mH, truth)
    phase = (measurement.phase_reference().conj() * virtual).sum(1).sgn()
    return measurement, root_sum_of_squares(truth) * phase


def _pick[Choice](shares: dict[Choice, float], rng: Generator) -> Choice:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def _layout(widths: dict[int, float], pixels: int, rng: Generator) -> tuple[tuple[int, int], int]:
    """A batch's shape, and its margin. Squares, for masks of points, have none."""
    if rng.random() < _POINT_MASK_SHARE:
        return (_SQUARE, _SQUARE), 0
    width = _pick(widths, rng)
    return (pixels // width // 4 * 4 + 2 * _MARGIN, width), _MARGIN


def _vary(image: Image, rng: Generator, shrink_to: int | None = None) -> Image:
    """Change the orientation, and at times the size, contrast and shading."""
    image = image.T if rng.random() < 0.3 else image
    image = np.ascontiguousarray(image[:: rng.choice([-1, 1]), :: rng.choice([-1, 1])])
    if shrink_to or rng.random() < 0.15:
        image = _resized(image, shrink_to or round(image.shape[1] * rng.uniform(0.7, 1.3)))
    if rng.random() < 0.4:
        image = image ** np.float32(rng.uniform(0.75, 1.3))
        image = image * np.exp(0.15 * smooth_field(image.shape, 0.5, rng))
    return image


def _resized(image: Image, width: int) -> Image:
    zoom = width / image.shape[1]
    size = (max(1, round(len(image) * zoom)), max(1, width))
    return resize(torch.tensor(image)[None, :, :, None], size, antialias=zoom < 0.7)[
        0, ..., 0
    ].numpy()


def _trimmed(image: Image) -> Image:
    """Without the empty columns at either side."""
    busy = np.flatnonzero(image.max(0) >= 0.2 * image.max())
    return image[:, busy[0] : busy[-1] + 1] if np.ptp(busy) > len(image) / 4 else image


def _busy_span(profile: Image, length: int, rng: Generator) -> slice:
    """A random span, drawn towards where the profile is bright."""
    weights = np.convolve(profile, np.ones(length), "valid").clip(1e-9) ** 0.7
    start = int(rng.choice(len(weights), p=weights / weights.sum()))
    return slice(start, start + length)


def _strip(image: Image, rows: int, width: int, rng: Generator) -> _Strip:
    """Cut to (rows, width), padding with black if need be."""
    short = [max(0, want - have) for want, have in zip((rows, width), image.shape, strict=True)]
    image = np.pad(image, [(gap // 2, gap - gap // 2) for gap in short])
    image = image[:, _busy_span(image.mean(0), width, rng)]
    span = _busy_span(image.mean(1), rows, rng)
    return _Strip(np.ascontiguousarray(image[span]), _rms(image), span, len(image))


def _picture(
    image: Image, rows: int, width: int, phase_share: float, rng: Generator
) -> tuple[Tensor, float]:
    """A varied strip as one coil's image, complex (1, rows, width), and its level."""
    image = _vary(image, rng, width if width < 256 and rng.random() < 0.4 else None)
    strip, level, *_ = _strip(image, rows, width, rng)
    truth = with_phase(strip, 0, rng) if rng.random() < phase_share else torch.tensor(strip)
    return truth.to(torch.complex64)[None], level


def _rms(image: Image) -> float:
    return float(np.sqrt(np.square(image).mean()))


def _mask(width: int, margin: int, kinds: dict[str, float], rng: Generator) -> Mask:
    return _column_mask(width, kinds, rng) if margin else _point_mask(rng)


def _column_mask(width: int, kinds: dict[str, float], rng: Generator) -> Mask:
    kind, seed = _pick(kinds, rng), int(rng.integers(2**31)) if rng.random() < 0.7 else 0
    if kind == "clinical":
        acceleration = float(rng.choice([2, 3, 4, 4, 4, 4, 5, 6]))
        centre = min(0.5, rng.choice([16, 24, 24, 24, 32]) / width)
    else:
        acceleration = float(
            rng.choice([4, 8]) if rng.random() < 0.75 else log_uniform(1.5, 16, rng)
        )
        centre = rng.choice([0.32, rng.uniform(0.1, 0.6), 0], p=[0.86, 0.12, 0.02]) / acceleration
    centre = min(centre, 0.6 / acceleration) if kind != "clinical" else centre
    mask = make_mask(
        kind, (1, width), min(acceleration, width / 4), centre_fraction=centre, seed=seed
    )
    return (mask | (not mask.any()))[None]


def _point_mask(rng: Generator) -> Mask:
    kind = str(rng.choice(_POINT_MASKS))
    mask = _cached_mask(kind, int(rng.choice([2, 2, 3, 4, 6, 8, 12, 16])), int(rng.integers(16)))
    if rng.random() < 0.25:  # As if drawn by hand, over a mask of any kind.
        if rng.random() < 0.5:
            mask = _column_mask(_SQUARE, _COLUMN_MASKS, rng).repeat(_SQUARE, axis=0)
        strokes = smooth_field(mask.shape, rng.uniform(1, 5), rng)
        mask = (mask | (strokes > rng.uniform(0.8, 2))) & (strokes > -rng.uniform(1.2, 2.5))
    return np.ascontiguousarray(mask.T if rng.random() < 0.5 else mask)


@lru_cache(maxsize=512)
def _cached_mask(kind: str, acceleration: int, seed: int) -> Mask:
    centre = 0.32 / acceleration * (1 + seed % 2)  # A small square has few samples to spare.
    return make_mask(kind, (_SQUARE, _SQUARE), acceleration, centre_fraction=centre, seed=seed)
