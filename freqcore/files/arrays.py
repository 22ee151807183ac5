"""Containers of named arrays: .npy, .npz, .mat and HDF5."""

import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.errors import InputError
from freqcore.files.limits import MAX_VALUES, check_values, dimensions
from freqcore.pacing import need

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True)
class Stored:
    """An array of which only the header has been read."""

    shape: tuple[int, ...]
    _load: Callable[[], Any]
    itemsize: int  # The most that a value may take.

    def load(self, copies: float = 3) -> NDArray[Any]:
        """`copies` is how many of it the caller's conversions may hold at once."""
        check_values(self.shape, copies * max(self.itemsize, 6))
        return np.asarray(self._load())


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Stored]]:
    """The numeric arrays in a file, by name, with their axes as their author saw them.

    The fields of MATLAB's structs and the members of HDF5's groups are named OUTER.INNER.
    """
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("rb") as file:
            stored = _npy(file, partial(np.load, path))
        yield {} if stored is None else {"array": stored}
    elif suffix == ".npz":
        with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
            found = {
                k: _npy(archive.open(f"{k}.npy"), partial(arrays.get, k)) for k in arrays.files
            }
            yield {name: stored for name, stored in found.items() if stored is not None}
    else:
        import h5py

        if suffix == ".mat" and not h5py.is_hdf5(path):
            yield dict(_matlab_arrays(path))
        else:
            with h5py.File(path) as file:
                yield _hdf5_arrays(file, from_matlab=suffix == ".mat")


def find_array(arrays: dict[str, Stored], usual_names: Sequence[str]) -> str | None:
    """The outermost array with the first of these names that any has."""
    found = (name for usual in usual_names for name in _outermost(_called(arrays, usual)))
    return next(found, None)


def plain_name(name: str) -> str:
    """An array's own name, less its struct's, in small letters and without punctuation."""
    return re.sub("[^a-z0-9]", "", name.rpartition(".")[2].lower())


def _called(names: Iterable[str], usual: str) -> list[str]:
    return [name for name in names if plain_name(name) == usual]


def _outermost(names: list[str]) -> list[str]:
    depth = min((name.count(".") for name in names), default=0)
    return [name for name in names if name.count(".") == depth]


def choose_array(
    arrays: dict[str, Stored], variable: str | None, usual_names: Sequence[str], axes: int
) -> str:
    """The named array, else one with a usual name, else the only one with that many long axes."""
    fitting = [name for name, x in arrays.items() if sum(side > 1 for side in x.shape) >= axes]
    listing = ", ".join(f"{name} ({dimensions(x.shape)})" for name, x in arrays.items())
    if variable is not None:
        if variable not in arrays:
            raise InputError(f"it has no array called {variable!r}, only {listing}.")
        return variable
    if not arrays:
        raise InputError("it holds no array of numbers. Pickled objects are never loaded.")
    named = (names for usual in usual_names if (names := _called(fitting, usual)))
    candidates = _outermost(next(named, fitting)) or list(arrays)
    if len(candidates) > 1:
        raise InputError(f"it holds several arrays: {listing}. Name one with the variable option.")
    return candidates[0]


def axis_names(text: str, known: Sequence[str]) -> list[str]:
    """The words of the axes option. Of `known`, "row" and "column" must each be there once."""
    names = [word.removesuffix("s") for word in re.findall(r"[^\s,]+", text.lower())]
    once = all(names.count(name) <= 1 for name in known if name != "slice")
    if not (once and {"row", "column"} <= set(names) <= set(known)):
        raise InputError(
            f"Name the axes in order, with commas between, from: {', '.join(known)}. "
            "Include row and column, and repeat none but slice."
        )
    return names


def shape_for(names: Sequence[str], shape: tuple[int, ...]) -> tuple[int, ...]:
    """A shape with an axis for each name. Axes of length one need no name."""
    named = shape if len(shape) == len(names) else tuple(side for side in shape if side != 1)
    if len(named) != len(names):
        raise InputError(f"its array is {dimensions(shape)}, but {len(names)} axes were named.")
    return named


def _npy(file: Any, load: Callable[[], Any]) -> Stored | None:
    npy = np.lib.format
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    return Stored(shape, load, dtype.itemsize) if dtype.kind in "biufc" else None


def own_dataset(file: Any, name: str) -> Any:
    """An HDF5 dataset, or None if it is missing or would be read from some other file."""
    import h5py

    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        return None
    dataset = file[name]
    is_own = isinstance(dataset, h5py.Dataset) and not (dataset.external or dataset.is_virtual)
    return dataset if is_own else None


def _matlab_arrays(path: Path) -> Iterator[tuple[str, Stored]]:
    from scipy.io import loadmat, whosmat

    def load(name: str) -> Any:
        return loadmat(path, variable_names=[name])[name]

    for index, (name, shape, kind) in enumerate(whosmat(path)):
        if kind.startswith(_MATLAB_NUMBERS):
            yield name, Stored(shape, partial(load, name), 16 if kind == "double" else 8)
        elif kind in ("struct", "cell") and shape == (1, 1):
            # Its fields have no headers to go by, so it is weighed whole.
            if (size := _matlab_bytes(path, index)) > 8 * MAX_VALUES:
                raise InputError(f"{name} unpacks to more than the limit of {MAX_VALUES:,} values.")
            need(3 * size)
            yield from _matlab_fields(name, load(name))


def _matlab_bytes(path: Path, index: int) -> int:
    """The unpacked size of a variable. Each starts with its type and length; 15 is compressed."""
    with path.open("rb") as file:
        tag = struct.Struct("<2I" if file.read(128).endswith(b"IM") else ">2I")
        for _ in range(index):
            file.seek(tag.unpack(file.read(8))[1], 1)
        kind, size = tag.unpack(file.read(8))
        if kind == 15:
            _, size = tag.unpack(zlib.decompressobj().decompress(file.read(1024), 8))
    return size


def _matlab_fields(name: str, value: Any) -> Iterator[tuple[str, Stored]]:
    if not isinstance(value, np.ndarray):
        return
    if value.dtype.kind in "biufc":
        yield name, Stored(value.shape, lambda: value, value.itemsize)
    elif value.size == 1 and value.dtype.kind == "O":
        yield from _matlab_fields(name, value.item())
    elif value.size == 1:
        for field in value.dtype.names or ():
            yield from _matlab_fields(f"{name}.{field}", value[field].item())


def _hdf5_arrays(file: Any, from_matlab: bool) -> dict[str, Stored]:
    def load(dataset: Any) -> Any:
        array = np.asarray(dataset[()])
        array = array["real"] + 1j * array["imag"] if array.dtype.names else array
        return array.T if from_matlab else array

    names: list[str] = []
    file.visit(names.append)
    # MATLAB keeps its own records under #refs#, and stores text as numbers.
    datasets = {name: own_dataset(file, name) for name in names if not name.startswith("#")}
    return {
        name.replace("/", "."): Stored(
            x.shape[::-1] if from_matlab else x.shape, partial(load, x), x.dtype.itemsize
        )
        for name, x in datasets.items()
        if x is not None
        and (x.dtype.kind in "biufc" or x.dtype.names == ("real", "imag"))
        and x.attrs.get("MATLAB_class") != b"char"
    }
