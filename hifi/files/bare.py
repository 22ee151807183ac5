"""Bare arrays, which may be images or k-space: NumPy, MATLAB, HDF5 and BART files."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from freqcore import InputError
from freqcore.files.arrays import (
    Stored,
    axis_names,
    choose_array,
    find_array,
    open_arrays,
    plain_name,
)
from freqcore.files.folders import companion
from freqcore.files.limits import dimensions
from hifi.files.axes import LAYER, arrange, read_axes
from hifi.files.conventions import interpret
from hifi.files.fastmri import is_fastmri, read_fastmri
from hifi.files.options import AXES, VolumeOptions
from hifi.volume import Volume

_USUAL_NAMES = ("kspace", "slices", "image", "img", "data")


def read_arrays(path: Path, options: VolumeOptions) -> Volume:
    suffix = path.suffix.lower()
    with open_arrays(path) as arrays:
        masks = find_array(arrays, ["mask"]) if len(arrays) > 1 else None
        candidates = {name: x for name, x in arrays.items() if name != masks}
        name = choose_array(candidates, options.variable, _USUAL_NAMES, axes=2)
        called_kspace = plain_name(name) == "kspace"
        as_fastmri = called_kspace and suffix in (".h5", ".hdf5")
        if as_fastmri and not options.axes and is_fastmri(path, arrays):
            return read_fastmri(path, arrays)
        data, names = read_axes(
            arrays[name],
            options.axes,
            is_kspace=options.domain == "kspace" or (called_kspace and not options.domain),
            matlab=suffix == ".mat",
            slices_first=as_fastmri or name == "slices",
        )
        mask = arrays[masks].load() if masks else None
    if called_kspace and np.iscomplexobj(data):
        options = replace(options, domain=options.domain or "kspace")
    if as_fastmri:
        options = replace(options, stack=options.stack or "slices")
    plain = options.axes or names in (["row", "column"], [LAYER, "row", "column"])
    notes = [] if plain else [f"The axes were read as {', '.join(names)}. If not, set the axes."]
    return interpret(data, options, notes, mask, either=LAYER in names and len(data) > 1)


def read_cfl(path: Path, options: VolumeOptions) -> Volume:
    header, values = (
        path if path.suffix.lower() == ending else companion(path, [ending])
        for ending in (".hdr", ".cfl")
    )
    if header is None or values is None:
        raise InputError("BART data needs both its .cfl and its .hdr file.")
    sizes = re.search(r"# Dimensions\s+([\d ]+)", header.read_text(errors="replace"), re.ASCII)
    if sizes is None:
        raise InputError("its .hdr file is not a BART header.")
    shape = tuple(map(int, sizes[1].split()))
    if values.stat().st_size != 8 * math.prod(shape):
        raise InputError("the .cfl file's length does not match its header; it may be cut short.")
    if options.axes:
        names = axis_names(options.axes, AXES)
    else:
        shape = (*(*shape, 1, 1, 1)[:4], math.prod(shape[4:]))
        space = [axis for axis in range(3) if shape[axis] > 1]
        if len(space) != 2:
            raise InputError(
                f"its {dimensions(shape[:3])} samples are not a 2-D slice, "
                "which is all that is read."
            )
        # Masks drop columns, so those are the first phase encoding. Dimension 0 is the readout.
        names = ["slice", "slice", "slice", "coil", "slice"]
        names[space[0]], names[space[1]] = ("column", "row") if space[0] else ("row", "column")
    stored = Stored(shape, lambda: np.fromfile(values, "<c8").reshape(shape, order="F"), 8)
    return interpret(arrange(stored, names), options, [])
