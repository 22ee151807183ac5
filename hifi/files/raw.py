"""Bare arrays, which may be images or k-space: NumPy, MATLAB and BART files."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import Stored, choose_array, open_arrays
from freqcore.files.limits import dimensions
from hifi.files.conventions import Domain, Stack, interpret
from hifi.files.fastmri import read_fastmri
from hifi.files.size import MIN_SIDE, check_size
from hifi.volume import Volume

_USUAL_NAMES = ("kspace", "slices", "image", "img", "data")


def read_arrays(
    path: Path, variable: str | None, domain: Domain | None, stack: Stack | None
) -> Volume:
    with open_arrays(path) as arrays:
        candidates = {name: x for name, x in arrays.items() if name != "mask" or len(arrays) == 1}
        name = choose_array(candidates, variable, _USUAL_NAMES, axes=2)
        if (
            name == "kspace"
            and path.suffix.lower() in (".h5", ".hdf5")
            and len(arrays[name].shape) > 2
        ):
            return read_fastmri(path, arrays)
        data, notes = _as_stack(
            arrays[name], slices_first=name == "slices", matlab=path.suffix.lower() == ".mat"
        )
        domain = domain or ("kspace" if name == "kspace" and np.iscomplexobj(data) else None)
        if np.iscomplexobj(data) and data.shape[1] > 1:
            notes.append(
                f"The other axes were read as {len(data)} slices of {data.shape[1]} coils."
            )
        mask = arrays["mask"].load() if "mask" in arrays and name != "mask" else None
    # One leading axis could be either. BART and fastMRI files, which say, do not come this way.
    return interpret(
        data, domain, notes, mask, stack, either=data.shape[0] > 1 and data.shape[1] == 1
    )


def read_cfl(path: Path, domain: Domain | None) -> Volume:
    header, values = path.with_suffix(".hdr"), path.with_suffix(".cfl")
    if not header.exists() or not values.exists():
        raise InputError("BART data needs both its .cfl and its .hdr file.")
    sizes = re.search(r"# Dimensions\s+([\d ]+)", header.read_text(errors="replace"), re.ASCII)
    if sizes is None:
        raise InputError("its .hdr file is not a BART header.")
    *space, coils = [*map(int, sizes[1].split()), 1, 1, 1, 1][:4]
    rest = math.prod(map(int, sizes[1].split()[4:]))
    if sum(side > 1 for side in space) != 2:
        raise InputError(
            f"its {dimensions(space)} samples are not a 2-D slice, which is all that is read."
        )
    width, height = (side for side in space if side > 1)
    check_size(rest, coils, height, width)
    if values.stat().st_size != 8 * rest * coils * height * width:
        raise InputError("the .cfl file's length does not match its header; it may be cut short.")
    return interpret(np.fromfile(values, "<c8").reshape(rest, coils, height, width), domain, [])


def _as_stack(stored: Stored, slices_first: bool, matlab: bool) -> tuple[NDArray[Any], list[str]]:
    """Arrange as (slices, coils, H, W). The image is at whichever end has the longer axes."""
    shape, notes = [side for side in stored.shape if side != 1], []
    if paired := len(shape) > 2 and shape[-1] == 2 and not matlab and not slices_first:
        shape.pop()
    if not 2 <= len(shape) <= 4:
        raise InputError(
            f"its array is {dimensions(stored.shape) or 'one number'}, "
            "which is no slice or stack of slices."
        )
    first, last = shape[:2], shape[-2:]
    if len(shape) == 3 and len(set(shape)) == 2 and shape[0] != shape[2] and min(shape) >= MIN_SIDE:
        image_first = first[0] == first[1]  # Of 300×256×256, the square is the image.
    else:
        image_first = math.prod(first) > math.prod(last) or (
            matlab and math.prod(first) == math.prod(last)
        )
    image_first = image_first and len(shape) > 2 and not slices_first
    arranged = [*shape[2:], *first] if image_first else shape
    slices, coils = (*arranged[:-2], 1, 1)[:2]
    check_size(slices, coils, *arranged[-2:])

    data = stored.load().squeeze()
    if paired:
        if np.iscomplexobj(data):
            raise InputError(
                "a last axis of 2 is unclear in complex data. Put the image axes last."
            )
        data = data[..., 0] + 1j * data[..., 1]
        notes.append("The last axis was read as real and imaginary parts.")
    if image_first:
        data = np.moveaxis(data, (0, 1), (-2, -1))
        notes.append("The first two axes were read as the image.")
    kind = np.complex64 if np.iscomplexobj(data) else np.float32
    return np.ascontiguousarray(data, kind).reshape(slices, coils, *arranged[-2:]), notes
