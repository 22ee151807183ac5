"""From a file's own bands to the 31 from 400 to 700 nm."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from m3sr.physics.colorimetry import BANDS, WAVELENGTHS

_LONGEST_GAP = 40  # nm at either end of the range that the nearest band may stand in for.


def resample(
    values: NDArray[np.float32],
    wavelengths: NDArray[Any],
    good: NDArray[np.bool_],
    notes: list[str],
) -> NDArray[np.float32]:
    """Interpolate coarse bands, and average fine ones over each 10 nm. Only good ones count."""
    count, wavelengths = values.shape[-1], wavelengths.astype(float)
    if len(wavelengths) == 2:
        wavelengths = np.linspace(wavelengths[0], wavelengths[1], count)
    if len(wavelengths) != count:
        raise InputError(f"it has {count} bands but {len(wavelengths)} wavelengths.")
    wavelengths = wavelengths * 1000 if wavelengths.max() < 30 else wavelengths  # Micrometres.
    if not good.all():
        notes.append(
            f"{count - good.sum()} bands are marked as bad or hold no data, and are unused."
        )
    elif count == BANDS and np.allclose(wavelengths, WAVELENGTHS):
        return values
    order = np.flatnonzero(good)[wavelengths[good].argsort()]
    known, steps = wavelengths[order], np.arange(len(order))
    first, last = known[0], known[-1]
    if not (first <= 400 + _LONGEST_GAP and last >= 700 - _LONGEST_GAP):
        raise InputError(
            f"its bands run from {first:g} to {last:g} nm, which does not cover 400 to 700 nm."
        )
    spread = np.arange(-4.5, 5) if np.median(np.diff(known)) < 8 else np.zeros(1)
    position = np.interp(WAVELENGTHS[:, None] + spread, known, steps)
    weights = (1 - np.abs(position - steps[:, None, None])).clip(0).mean(-1)  # (bands, 31)
    used = weights.any(1)  # A NaN in the infrared must not spread.
    held = " Beyond that range the nearest band is repeated." if first > 400 or last < 700 else ""
    notes.append(f"{len(order)} bands from {first:g} to {last:g} nm were resampled to 31.{held}")
    return np.stack([row[:, order[used]] @ weights[used].astype(np.float32) for row in values])
