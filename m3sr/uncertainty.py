"""Many spectra share each colour. These say how far apart they lie, and what they look like."""

from collections.abc import Iterator
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from freqcore import InputError
from freqcore.bundled import shipped
from freqcore.compiled import kernel
from freqcore.threads import run_in_ranges
from m3sr.adaptation import Floats, as_srgb, overexposure, row_blocks
from m3sr.inputs import Pixels, checked_photo
from m3sr.network import QUANTILES
from m3sr.network.quantiles import LEVEL
from m3sr.physics.camera import SRGB, Camera
from m3sr.physics.colorimetry import BANDS
from m3sr.physics.materials import MATERIALS
from m3sr.reconstruction import reconstruct
from m3sr.wiener import second_moments, wiener_matrix

WEIGHTS = shipped(QUANTILES.name)
CAVEAT = (
    "The interval holds only for materials like those it was trained on: studio objects, colour "
    "samples, soil and plants. For skin it is somewhat narrow."
)

# The estimate knows a pixel's context, so the colour's quantiles go this share of the way to centre
# on it, and then close in on it. Both were chosen on validation sets.
_LEAN, _TIGHTEN = 0.3, 0.05
_CANDIDATES = 3  # For each metamer that is asked for.


def interval(
    rgb: ArrayLike,
    level: float = LEVEL,
    *,
    camera: Camera | None = None,
    estimate: NDArray[np.floating] | None = None,
    **options: Any,
) -> tuple[Floats, Floats]:
    """Bounds within which this share of true reflectances lie, for each pixel and wavelength.

    They depend on the pixel's colour and the camera, and lean towards the estimate. They
    hold for materials like those in training, and leave out errors of exposure and of the light.

    Args:
        rgb, camera, options: As for `reconstruct`.
        level: Between 0 and 1. It is trained at 0.9; other levels scale as a normal law's would.
        estimate: What `reconstruct` gave, if you have it already.

    Returns:
        low and high, each float32 (H, W, 31).
    """
    check_level(level)
    photo = checked_photo(rgb, camera)
    cube = reconstruct(photo, camera=camera, **options) if estimate is None else estimate
    if cube.shape != (*photo.shape[:2], BANDS):
        raise InputError(f"The estimate is {cube.shape}, which does not fit the photo.")
    cube = np.asarray(cube, np.float32)
    low, high = cube if estimate is None else np.empty_like(cube), np.empty_like(cube)
    for rows, *bounds in bounds_by_rows(photo, cube, level, camera):
        low[rows], high[rows] = bounds
    return low, high


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise InputError(f"An interval's level lies between 0 and 1, as in 0.9, not {level:g}.")


def bounds_by_rows(
    photo: Pixels, cube: Floats, level: float, camera: Camera | None
) -> Iterator[tuple[slice, Floats, Floats]]:
    """`interval`, a few rows at a time."""
    network = QUANTILES.shared(WEIGHTS, torch.device("cpu"))
    wanted, trained = (NormalDist().inv_cdf(0.5 + share / 2) for share in (level, LEVEL))
    # A camera leaves other parts of the spectrum open than the eye does.
    stretch = wanted / trained * (_unseen(camera or SRGB) / _unseen(SRGB)).clamp(min=1)
    inwards = (1 - stretch) / 2  # As a share of the width; negative is outwards.
    for rows, block in row_blocks(photo):
        seen = as_srgb(block, camera) if camera else block
        lower, upper = (x[0].contiguous() for x in network(torch.from_numpy(seen)[None]))
        if camera:
            lower, upper = (x * overexposure(block, camera) for x in (lower, upper))
        low, high, estimate = lower.numpy(), upper.numpy(), np.ascontiguousarray(cube[rows])
        pixels = (x.reshape(-1, BANDS) for x in (low, high, estimate))
        run_in_ranges(partial(_settle, *pixels, inwards.numpy()), low.size // BANDS)
        yield rows, low, high


@kernel
def _settle(low: Any, high: Any, estimate: Any, inwards: Any, first: int, last: int) -> None:
    """Make the bounds from the quantiles, (pixels, 31), in place and in one pass."""
    lean, kept, zero = np.float32(_LEAN), np.float32(1 - _TIGHTEN), np.float32(0)
    for pixel in range(first, last):
        for band in range(BANDS):
            lower, upper, guess = low[pixel, band], high[pixel, band], estimate[pixel, band]
            shift = lean * (guess - np.sqrt(lower * upper)) - guess
            inset = inwards[band] * (upper - lower)
            low[pixel, band] = min(guess, max(zero, guess + kept * (lower + shift + inset)))
            high[pixel, band] = max(guess, max(zero, guess + kept * (upper + shift - inset)))


def _unseen(camera: Camera) -> Tensor:
    """How much each band still varies once the camera's three values are known, (31,)."""
    missed = torch.eye(BANDS) - camera.response @ wiener_matrix(camera, levelled=True)
    return (missed.T @ second_moments(levelled=True).float() @ missed).diag().sqrt()


def metamers(spectrum: ArrayLike, count: int = 3, camera: Camera | None = None) -> Floats:
    """Up to `count` other reflectances, (n, 31), to which the camera gives this one's colour.

    They are measured materials of about that colour, tinted until they match it. Of those that
    need the least tint, the ones that differ the most are chosen.
    """
    camera, given = camera or SRGB, torch.tensor(np.asarray(spectrum, np.float32))
    colour = camera.forward(given).expand(len(MATERIALS), 3)
    scale = given.mean().clamp(min=1e-9) / MATERIALS.mean(-1, keepdim=True)
    found = (MATERIALS + 1e-3) * scale
    for _ in range(4):
        found = camera.consistent(found, colour)
    matches = (camera.forward(found) - colour).abs().amax(-1) <= 1e-3 * colour.max()
    possible = matches & (found.amax(-1) <= given.max().clamp(min=1))
    tint = (found / (MATERIALS + 1e-3)).log().std(-1) + 0.1 * scale[:, 0].log().abs()
    candidates = found[possible][tint[possible].argsort()[: _CANDIDATES * count]]
    chosen = given[None]
    for _ in range(min(count, len(candidates))):
        farthest = torch.cdist(candidates, chosen).amin(1).argmax()
        chosen = torch.cat([chosen, candidates[farthest, None]])
    return chosen[1:].numpy()
