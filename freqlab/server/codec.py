"""Arrays as few bytes, each value within a stated error. static/values.js reads them.

A message is deflated, and holds the length of a JSON header, the header, and planes of whole
numbers. A plane is stored as differences along the axes that make it smallest, folded to be
positive, with its low bytes before its high ones.
"""

import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.pacing import pause

Array = NDArray[Any]

MOST_LEVELS = 2**16 - 1
_AXES = ((), (0,), (1,), (0, 1))
_SAMPLED = 20_000  # Pixels from which a stack's components are found.
_COMPONENT_STEP = 1.7  # Of the error allowed. Coarser leaves a residual that costs more.


def grey(values: Array, error: float) -> bytes:
    """(H, W). The value at a pixel is low + step × level. A plane of gaps marks any NaN."""
    values, gaps = _filled(values)
    low, high = float(values.min()), float(values.max())
    step = max(2 * error, (high - low) / MOST_LEVELS) or 1.0
    whole = step <= 1 and np.array_equal(values, np.rint(values))
    step = 1.0 if whole else step
    facts = {"low": low, "step": step, "error": 0 if whole or low == high else step / 2}
    facts["finest"] = step > 2 * error
    return _message(values.shape, facts, [np.rint((values - low) / step)], gaps)


def colour(values: Array) -> bytes:
    """(H, W, 3) in [0, 1], at the 8 bits that are shown. Each channel goes less the one before."""
    values, gaps = _filled(values)
    levels = np.diff(np.rint(255 * values.clip(0, 1)).astype(np.int16), axis=2, prepend=0)
    facts = {"low": 0, "step": 1 / 255, "error": 0}
    return _message(values.shape, facts, list(np.moveaxis(levels, 2, 0)), gaps)


def stack(values: Array, error: float) -> bytes:
    """(H, W, planes), as weights of a few components, then a residual for each plane.

    A pixel's values are mean + weights @ components + step × residual.
    """
    values, gaps = _filled(values)
    pixels = values.reshape(-1, values.shape[2])
    sample = pixels[:: max(1, len(pixels) // _SAMPLED)].astype(float)
    reach = 2 * float(values.max() - values.min()) * pixels.shape[1] ** 0.5
    error = max(error, reach / MOST_LEVELS / _COMPONENT_STEP) or 1.0
    mean, step = sample.mean(0).astype(np.float32), _COMPONENT_STEP * error
    variances, directions = np.linalg.eigh((sample - mean).T @ (sample - mean) / len(sample))
    components = directions.T[variances > (step / 5) ** 2][::-1].astype(np.float32)
    rest = pixels.T - mean[:, None]  # (planes, pixels)
    weights = np.rint(components / step @ rest)
    pause()
    rest -= step * components.T @ weights
    rest /= 2 * error
    planes = [x.reshape(values.shape[:2]) for x in (*weights, *np.rint(rest, out=rest))]
    facts = {"mean": mean.tolist(), "components": (step * components).tolist()}
    return _message(values.shape, facts | {"step": 2 * error, "error": error}, planes, gaps)


def _filled(values: Array) -> tuple[Array, Array | None]:
    if np.isfinite(values.sum(dtype=float)):
        return values, None
    gaps = ~np.isfinite(np.atleast_3d(values)).all(2)
    filled = values.copy()
    filled[gaps] = 0 if gaps.all() else values[~gaps][0]
    return filled, gaps


def _message(
    shape: tuple[int, ...], facts: dict[str, Any], planes: list[Array], gaps: Array | None
) -> bytes:
    layouts, parts = [], []
    for plane in planes if gaps is None else [*planes, gaps]:
        pause()
        levels = plane.astype(np.int32).astype(np.int16)  # It wraps round, and so does the reader.
        axes = _best_axes(levels)
        folded = _folded(levels, axes)
        width = -(-int(folded.max()).bit_length() // 8)
        layouts.append({"axes": axes, "bytes": width})
        parts += [(folded >> 8 * byte).astype(np.uint8, order="C") for byte in range(width)]
    header = json.dumps(facts | {"shape": shape, "planes": layouts, "gaps": gaps is not None})
    # Differences have few repeats to find, so runs and Huffman codes are as small, and far faster.
    packer = zlib.compressobj(1, strategy=zlib.Z_RLE)
    packed = [packer.compress(len(header).to_bytes(4, "little") + header.encode())]
    for part in parts:
        pause()
        packed += [packer.compress(part.data), packer.flush(zlib.Z_BLOCK)]
    return b"".join([*packed, packer.flush()])


def _best_axes(levels: Array) -> tuple[int, ...]:
    middle = levels[max(0, len(levels) // 2 - 24) :][:48]
    return min(_AXES, key=lambda axes: np.log1p(_folded(middle, axes), dtype=np.float32).sum())


def _folded(levels: Array, axes: tuple[int, ...]) -> Array:
    for axis in axes:
        levels = np.diff(levels, axis=axis, prepend=np.int16(0))
    return ((levels << 1) ^ (levels >> 15)).view(np.uint16)
