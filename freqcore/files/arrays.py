"""Containers of named arrays: .npy, .npz, .mat and HDF5."""

import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.errors import InputError
from freqcore.files.limits import check_values, dimensions

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".h5", ".hdf5")

_MATLAB_NUMBERS = ("double", "single", "logical", "int", "uint")


@dataclass(frozen=True)
class Stored:
    """An array of which only the header has been read."""

    shape: tuple[int, ...]
    _load: Callable[[], Any]

    def load(self) -> NDArray[Any]:
        check_values(self.shape)
        return np.asarray(self._load())


@contextmanager
def open_arrays(path: Path) -> Iterator[dict[str, Stored]]:
    """The numeric arrays in a file, by name, with their axes as their author saw them."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        with path.open("rb") as file:
            shape = _npy_shape(file)
        yield {} if shape is None else {"array": Stored(shape, partial(np.load, path))}
    elif suffix == ".npz":
        with zipfile.ZipFile(path) as archive, np.load(path) as arrays:
            shapes = {name: _npy_shape(archive.open(f"{name}.npy")) for name in arrays.files}
            yield {k: Stored(s, partial(arrays.get, k)) for k, s in shapes.items() if s is not None}
    else:
        import h5py
        from scipy.io import loadmat, whosmat

        if suffix == ".mat" and not h5py.is_hdf5(path):
            yield {
                name: Stored(
                    shape, partial(lambda key: loadmat(path, variable_names=key)[key], name)
                )
                for name, shape, kind in whosmat(path)
                if kind.startswith(_MATLAB_NUMBERS)
            }
        else:
            with h5py.File(path) as file:
                yield _hdf5_arrays(file, from_matlab=suffix == ".mat")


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
    candidates = [name for name in usual_names if name in fitting][:1] or fitting or list(arrays)
    if len(candidates) > 1:
        raise InputError(f"it holds several arrays: {listing}. Name one with the variable option.")
    return candidates[0]


def _npy_shape(file: Any) -> tuple[int, ...] | None:
    npy = np.lib.format
    read = (
        npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    return shape if dtype.kind in "biufc" else None


def own_dataset(file: Any, name: str) -> Any:
    """An HDF5 dataset, or None if it is missing or would be read from some other file."""
    import h5py

    if not isinstance(file.get(name, getlink=True), h5py.HardLink):
        return None
    dataset = file[name]
    is_own = isinstance(dataset, h5py.Dataset) and not (dataset.external or dataset.is_virtual)
    return dataset if is_own else None


def _hdf5_arrays(file: Any, from_matlab: bool) -> dict[str, Stored]:
    def load(dataset: Any) -> Any:
        array = np.asarray(dataset[()])
        array = array["real"] + 1j * array["imag"] if array.dtype.names else array
        return array.T if from_matlab else array

    datasets = {name: own_dataset(file, name) for name in file}
    return {
        name: Stored(x.shape[::-1] if from_matlab else x.shape, partial(load, x))
        for name, x in datasets.items()
        if x is not None and (x.dtype.kind in "biufc" or x.dtype.names == ("real", "imag"))
    }
