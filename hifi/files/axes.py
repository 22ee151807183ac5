"""Which axis of a bare array is which: as the user names them, or as the array leaves no doubt."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from freqcore import InputError
from freqcore.files.arrays import Stored, axis_names, shape_for
from freqcore.files.limits import dimensions
from hifi.files.conventions import looks_like_kspace
from hifi.files.options import AXES
from hifi.files.size import MAX_COILS, MIN_SIDE, check_size

LAYER = "layer"  # The only axis beside the image, which may hold slices or coils.


def arrange(stored: Stored, names: list[str]) -> NDArray[Any]:
    """Load an array as (slices, coils, H, W), float32 or complex64."""
    shape = shape_for(names, stored.shape)
    roles = ["slice" if name == LAYER else name for name in names]
    slices, coils, height, width, parts = (
        math.prod(side for side, role in zip(shape, roles, strict=True) if role == wanted)
        for wanted in AXES
    )
    paired = "complex" in names
    # A longer complex axis holds the two parts of one coil after another, as in CC359.
    pairs = max(parts // 2, 1)
    check_size(slices, coils * pairs, height, width, bytes_each=0)  # `load` knows better.
    data = stored.load().reshape(shape)
    if paired and (parts % 2 or np.iscomplexobj(data)):
        raise InputError("a complex axis needs real values, and real and imaginary parts in pairs.")
    order = ("slice", "coil", "complex", "row", "column")
    data = data.transpose(np.argsort([order.index(role) for role in roles], kind="stable"))
    if not paired:
        kind = np.complex64 if np.iscomplexobj(data) else np.float32
        return np.ascontiguousarray(data, kind).reshape(slices, coils, height, width)
    data = data.reshape(slices, coils * pairs, 2, height, width)
    return np.ascontiguousarray(np.moveaxis(data, 2, -1), np.float32).view(np.complex64)[..., 0]


def read_axes(
    stored: Stored, axes: str | None, is_kspace: bool, matlab: bool, slices_first: bool
) -> tuple[NDArray[Any], list[str]]:
    """The array as (slices, coils, H, W), and the names that its axes were given."""
    if axes:
        names = axis_names(axes, AXES)
        return arrange(stored, names), names
    image, has_rival = _image_axes(stored.shape, matlab, slices_first)
    check_size(1, 1, *(stored.shape[axis] for axis in image))
    values = stored.load()
    is_complex = np.iscomplexobj(values)
    if has_rival and (is_complex or _swings(values)):
        raise _doubt(values.shape, "which axes hold the image and which axis the coils")
    known = dict(zip(image, ("row", "column"), strict=True))
    if not is_complex and (is_kspace or not slices_first):
        parts = _complex_axis(values, image, is_kspace, matlab)
        if is_complex := parts is not None:
            known[parts] = "complex"

    others = [axis for axis in range(values.ndim) if axis not in known]
    spare = [axis for axis in others if values.shape[axis] == 1][: max(len(others) - 2, 0)]
    others = [axis for axis in others if axis not in spare]
    if len(others) > 2:
        raise _doubt(values.shape, "which axis holds the coils, if any,")
    if len(others) == 2 and is_complex:
        known[others[1]] = "coil"
    elif len(others) == 1 and all(values.shape[axis] == 2 for axis in known.keys() - image):
        known[others[0]] = LAYER
    names = [known.get(axis, "slice") for axis in range(values.ndim)]
    data = arrange(Stored(values.shape, lambda: values, values.itemsize), names)
    # Where the image is not last, slices and coils are as often saved one way round as the other.
    unsure = "coil" in names[image[1] :] and not slices_first and 1 < len(data) <= MAX_COILS
    if unsure and data.shape[1] > 1 and not _coils_are_second(data):
        raise _doubt(values.shape, "which axis holds the coils")
    return data, names


def _swings(values: NDArray[Any]) -> bool:
    """Whether real values are about as often below zero as above, as no magnitude is."""
    return bool(4 * np.count_nonzero(values < 0) > np.count_nonzero(values > 0))


def _doubt(shape: tuple[int, ...], what: str) -> InputError:
    return InputError(
        f"its array is {dimensions(shape)}, and {what} is unclear. "
        f"Name the axes in order with the axes option, from: {', '.join(AXES)}."
    )


def _image_axes(
    shape: tuple[int, ...], matlab: bool, slices_first: bool
) -> tuple[tuple[int, int], bool]:
    """The neighbours that make a square or the largest picture, and whether others come close."""
    long = [axis for axis, side in enumerate(shape) if side != 1]
    if len(long) < 2:
        raise InputError(
            f"its array is {dimensions(shape) or 'one number'}, "
            "which is no slice or stack of slices."
        )
    pairs = list(pairwise(long))
    pairs = [pair for pair in pairs if min(shape[a] for a in pair) >= MIN_SIDE] or pairs
    pairs = [pair for pair in pairs if pair[0] or not slices_first] or pairs

    def area(pair: tuple[int, int]) -> int:
        return shape[pair[0]] * shape[pair[1]]

    # Of 300×64×64, the square is the image. Of 20×20×320×368, it is not.
    has_four, largest = sum(side > 2 for side in shape) > 3, max(map(area, pairs))
    least = 0 if not has_four else largest if area(pairs[-1]) == largest else largest / 4
    fitting = [p for p in pairs if shape[p[0]] == shape[p[1]] and area(p) >= least] or pairs
    best = max(fitting if matlab else fitting[::-1], key=area)
    close = any(pair != best and 2 * area(pair) > area(best) for pair in fitting)
    return best, has_four and close and best[1] != long[-1]


def _complex_axis(
    values: NDArray[Any], image: tuple[int, int], is_kspace: bool, matlab: bool
) -> int | None:
    """The axis of a real array that holds real and imaginary parts, if one does."""
    last = values.ndim - 1
    twos = [axis for axis, side in enumerate(values.shape) if side == 2 and axis not in image]
    if last in twos and not matlab:
        return last
    if not twos and not (values.ndim == 4 and image == (1, 2) and values.shape[last] % 2 == 0):
        return None
    if not is_kspace:
        peak = np.unravel_index(values.argmax(), values.shape)
        plane = np.moveaxis(values, image, (-2, -1))[tuple(np.delete(peak, image))]
        is_kspace = _swings(plane) and looks_like_kspace(plane)
    if not is_kspace and values.min() >= -0.2 * values.max():  # Magnitudes, with some ringing.
        return None
    if not twos:
        return last if is_kspace else None
    if len(twos) > 1 or not is_kspace:
        raise _doubt(values.shape, "whether an axis of 2 holds real and imaginary parts")
    return twos[0]


def _coils_are_second(data: NDArray[Any]) -> bool:
    """Two coils' images differ far more as wholes than patch by patch. Two slices' do not."""
    at = len(data) // 2 - 1
    layers = data[at : at + 2, :2]
    if looks_like_kspace(layers[0, 0]):
        layers = np.fft.ifft2(layers)

    def local_share(a: NDArray[Any], b: NDArray[Any]) -> float:
        def unexplained(mean: Any) -> float:
            shared = abs(mean(a * b.conj())) ** 2 / (mean(abs(b) ** 2) + 1e-12)
            return float(np.mean(mean(abs(a) ** 2) - shared)) + 1e-6

        a, b = a / (a.std() or 1), b / (b.std() or 1)
        return unexplained(lambda x: uniform_filter(x, 7)) / unexplained(np.mean)

    return 2 * local_share(*layers[0]) < local_share(*layers[:, 0])
