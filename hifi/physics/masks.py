"""Sampling masks: boolean, centred, (W,) for whole columns or (H, W) for points."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.compiled import kernel
from freqcore.files.limits import dimensions

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]

_GOLDEN_ANGLE = math.pi * (math.sqrt(5) - 1) / 2
_REFERENCE_LINES = 24


def make_mask(
    kind: str,
    shape: tuple[int, int],
    acceleration: float,
    *,
    centre_fraction: float | None = None,
    seed: int = 0,
) -> Mask:
    """Choose one in `acceleration` of the samples of (H, W) k-space.

    "equispaced" (fastMRI's equispaced-fraction rule, with the seed as offset) comes close to that
    count, and "random" (also fastMRI's) meets it on average. "clinical" adds its centre to
    every Rth column, as scanners do, and so falls short. The others meet it exactly.

    Args:
        kind: One of `MASKS`.
        shape: (H, W).
        acceleration: 1 or more.
        centre_fraction: The side of the fully sampled centre, as a share of the whole side.
            The default is 0.32 / acceleration, or 24 columns for "clinical". Radial and spiral
            masks make their own centre.
        seed: The same seed gives the same mask.
    """
    if kind not in MASKS:
        raise InputError(f"Unknown mask {kind!r}. Choose from {', '.join(MASKS)}.")
    samples = shape[1] if kind in COLUMN_MASKS else math.prod(shape)
    if not 1 <= acceleration <= samples:
        raise InputError(f"Acceleration must be from 1 to {samples} here, not {acceleration:g}.")
    usual = min(_REFERENCE_LINES / shape[1], 0.5) if kind == "clinical" else 0.32 / acceleration
    fraction = usual if centre_fraction is None else centre_fraction
    if not 0 <= fraction <= 1:
        raise InputError(f"The centre fraction must be from 0 to 1, not {fraction:g}.")
    if seed < 0:
        raise InputError(f"The seed must be 0 or more, not {seed}.")
    rows, columns = (_centre(side, max(round(side * fraction), fraction > 0)) for side in shape)
    centre = columns if kind in COLUMN_MASKS else np.outer(rows, columns)
    budget = samples / acceleration
    if acceleration == 1:
        return np.ones_like(centre)
    if centre.sum() >= budget and kind != "clinical":
        raise InputError(
            f"A centre fraction of {fraction:g} takes {centre.sum()} samples, and "
            f"{acceleration:g}× allows only {budget:.3g}. Lower one of the two."
        )
    return MASKS[kind](centre, budget, seed)


def fit_mask(mask: NDArray[Any], shape: tuple[int, ...]) -> Mask:
    """Spread a mask of columns, rows or points over (H, W)."""
    mask = mask.reshape(mask.shape[-2:]) if mask.size == math.prod(mask.shape[-2:]) else mask
    if mask.ndim == 2 and mask.shape[1] == 1 and len(mask) != shape[0]:
        mask = mask.T
    if mask.shape not in ((shape[1],), (1, shape[1]), (shape[0], 1), tuple(shape)):
        raise InputError(
            f"The mask is {dimensions(mask.shape)}, which does not fit {dimensions(shape)} k-space."
        )
    return np.broadcast_to(mask != 0, shape).copy()


def achieved_acceleration(mask: Mask) -> float:
    return mask.size / int(mask.sum())


def _centre(side: int, count: int) -> Mask:
    start = (side - count + 1) // 2 if count > 1 else side // 2
    return (np.arange(side) >= start) & (np.arange(side) < start + count)


def _lowest(cost: Floats, budget: float) -> Mask:
    mask = np.zeros(cost.size, bool)
    mask[np.argsort(cost, axis=None, kind="stable")[: round(budget)]] = True
    return mask.reshape(cost.shape)


def _offsets(side: int) -> Floats:
    """Each line's signed distance from zero frequency."""
    return np.arange(side, dtype=float) - side // 2


def _polar(shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Radius, which is 1 in the middle of each edge, and angle."""
    y, x = (_offsets(side) / (side / 2) for side in shape)
    return np.hypot(y[:, None], x), np.arctan2(y[:, None], x)


def _equispaced(centre: Mask, budget: float, seed: int) -> Mask:
    step = (centre.size - centre.sum()) / (budget - centre.sum())
    mask = centre.copy()
    mask[np.around(np.arange(seed % round(step), centre.size - 1, step)).astype(int)] = True
    return mask


def _clinical(centre: Mask, budget: float, seed: int) -> Mask:
    """Every Rth column, counted from zero frequency, and the centre on top of them."""
    offsets, lines = _offsets(centre.size), centre.sum()
    middle = (offsets >= -(lines // 2)) & (offsets < lines - lines // 2)
    return middle | (offsets % round(centre.size / budget) == 0)


def _random(centre: Mask, budget: float, seed: int) -> Mask:
    chance = (budget - centre.sum()) / (centre.size - centre.sum())
    return centre | (np.random.default_rng(seed).random(centre.size) < chance)


def _gaussian(centre: Mask, budget: float, seed: int) -> Mask:
    # Gumbel noise turns taking the lowest costs into a weighted draw without replacement.
    cost = (_offsets(centre.size) / (0.18 * centre.size)) ** 2 / 2
    cost -= np.random.default_rng(seed).gumbel(size=centre.size)
    return _lowest(np.where(centre, -np.inf, cost), budget)


def _partial_fourier(centre: Mask, budget: float, seed: int) -> Mask:
    """The centre, then outwards along one side; the other side only once that is full."""
    offsets = _offsets(centre.size)
    return _lowest(
        np.where(centre, -1, np.where(offsets < 0, centre.size - offsets, offsets)), budget
    )


def _low_pass(centre: Mask, budget: float, seed: int) -> Mask:
    return _lowest(np.abs(_offsets(centre.size)), budget)


def _poisson(centre: Mask, budget: float, seed: int) -> Mask:
    """Points that keep their distance, more widely spaced towards the edge."""
    order = np.random.default_rng(seed).permutation(centre.size)
    spacing = 1 + 3 * _polar(centre.shape)[0]
    dense, sparse = 0.0, math.sqrt(centre.size / budget)
    mask = np.ones_like(centre)
    for _ in range(10):
        scale = (dense + sparse) / 2
        trial = centre | _throw_darts(order, scale * spacing)
        if trial.sum() >= budget:
            dense, mask = scale, trial
        else:
            sparse = scale
    turn = np.argsort(order).reshape(centre.shape)  # The last darts are the surplus.
    return _lowest(np.where(centre, -1, np.where(mask, turn, np.inf)), budget)


@kernel
def _throw_darts(order: NDArray[np.int64], spacing: Floats) -> Mask:
    height, width = spacing.shape
    kept, blocked = np.zeros((height, width), np.bool_), np.zeros((height, width), np.bool_)
    for point in order:
        y, x = divmod(point, width)
        if not blocked[y, x]:
            kept[y, x] = True
            reach = int(spacing[y, x])
            for row in range(max(0, y - reach), min(height, y + reach + 1)):
                for column in range(max(0, x - reach), min(width, x + reach + 1)):
                    blocked[row, column] |= (row - y) ** 2 + (column - x) ** 2 < spacing[y, x] ** 2
    return kept


def _radial(centre: Mask, budget: float, seed: int) -> Mask:
    """Golden-angle spokes, snapped to the grid, until the budget is spent."""
    (height, width), spokes = centre.shape, math.ceil(3 * budget / min(centre.shape))
    angles = seed + _GOLDEN_ANGLE * np.arange(spokes)
    directions = np.stack([height * np.sin(angles), width * np.cos(angles)])
    directions /= np.abs(directions).max(0)  # One pixel a step along the steeper axis.
    steps = _offsets(max(height, width))
    y, x = np.rint(directions[:, :, None] * steps).astype(int)
    y, x = y + height // 2, x + width // 2
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    first_spoke = np.full(centre.shape, float(spokes))
    np.minimum.at(first_spoke, (y[inside], x[inside]), inside.nonzero()[0].astype(float))
    return _lowest(first_spoke + _polar(centre.shape)[0] / 2, budget)


def _spiral(centre: Mask, budget: float, seed: int) -> Mask:
    """One arm, a pixel wide, whose turns spread out with the radius."""
    from scipy.optimize import brentq  # Slow to import, and needed nowhere else.

    radius, angle = _polar(centre.shape)
    winding = np.sqrt(radius)
    turns_per_pixel = np.maximum(np.hypot(*np.gradient(winding)), 1e-9)
    turns = brentq(lambda n: np.minimum(n * turns_per_pixel, 1).sum() - budget, 0, 1e10)
    distance = np.abs((turns * winding - (angle + seed) / math.tau + 0.5) % 1 - 0.5)
    return _lowest(np.where(radius == 0, 0, distance / turns_per_pixel), budget)


_Family = Callable[[Mask, float, int], Mask]

COLUMN_MASKS: dict[str, _Family] = {
    "equispaced": _equispaced,
    "clinical": _clinical,
    "random": _random,
    "gaussian": _gaussian,
    "partial-fourier": _partial_fourier,
    "low-pass": _low_pass,
}
MASKS: dict[str, _Family] = COLUMN_MASKS | {
    "poisson": _poisson,
    "radial": _radial,
    "spiral": _spiral,
}
