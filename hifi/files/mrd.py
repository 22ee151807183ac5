"""ISMRMRD raw data."""

import warnings
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import own_dataset
from hifi.files.readouts import MULTIBAND, Grid, Readout, assemble, check_readouts, not_cartesian
from hifi.volume import Volume

_NOT_IMAGING = (
    "NAVIGATION_DATA", "PHASECORR_DATA", "HPFEEDBACK_DATA", "RTFEEDBACK_DATA", "DUMMYSCAN_DATA",
    "SURFACECOILCORRECTIONSCAN_DATA", "PHASE_STABILIZATION", "PHASE_STABILIZATION_REFERENCE",
)  # fmt: skip
_CHUNK = 256  # Readouts to a read. One at a time is far slower.


def is_ismrmrd(path: Path) -> bool:
    import h5py

    with h5py.File(path) as file:
        return any(_data_sets(file))


def _data_sets(file: Any) -> Iterator[tuple[Any, Any]]:
    """Each header, with its table of readouts."""
    names: list[str] = []
    file.visit(names.append)
    for group in (name.removesuffix("xml") for name in names if name.endswith("/xml")):
        xml, table = (own_dataset(file, group + name) for name in ("xml", "data"))
        if xml is not None and table is not None and "head" in (table.dtype.names or ()):
            yield xml, table


def read_ismrmrd(path: Path) -> Volume:
    import h5py

    # Importing it turns on every warning in the process, and then gives some of its own.
    with warnings.catch_warnings(record=True):
        import ismrmrd

    with h5py.File(path) as file:
        if len(found := list(_data_sets(file))) != 1:
            raise InputError(f"it holds {len(found)} ISMRMRD data sets, and should hold one.")
        ((xml, table),) = found
        check_readouts(len(table))
        encodings = ismrmrd.xsd.CreateFromDocument(xml[0]).encoding
        encoding, parallel = encodings[0], encodings[0].parallelImaging
        if encoding.trajectory.value != "cartesian":
            raise not_cartesian(encoding.trajectory.value)
        if parallel and parallel.multiband and parallel.multiband.multiband_factor > 1:
            raise InputError(MULTIBAND)
        heads = table.fields("head")[()]

        def flagged(*names: str) -> NDArray[np.bool_]:
            bits = sum(1 << (getattr(ismrmrd, f"ACQ_IS_{name}") - 1) for name in names)
            return heads["flags"] & np.uint64(bits) != 0

        @lru_cache(maxsize=8)
        def chunk(number: int) -> Any:
            return table.fields("data")[number * _CHUNK : (number + 1) * _CHUNK]

        def load(index: int, kept: slice) -> NDArray[np.complex64]:
            values = chunk(index // _CHUNK)[index % _CHUNK].view(np.complex64)
            return values.reshape(heads[index]["active_channels"], -1)[:, kept]

        def readouts(chosen: NDArray[np.bool_]) -> list[Readout]:
            return [
                _readout(heads[i], encodings, backwards[i], partial(load, i))
                for i in np.flatnonzero(chosen).tolist()
            ]

        backwards, noise = flagged("REVERSE"), flagged("NOISE_MEASUREMENT")
        both, lines = flagged("PARALLEL_CALIBRATION_AND_IMAGING"), ~flagged(*_NOT_IMAGING) & ~noise
        mode = parallel.calibrationMode.value if parallel and parallel.calibrationMode else None
        apart = flagged("PARALLEL_CALIBRATION") & ~both & (mode not in ("embedded", "interleaved"))
        return assemble(
            _grid(encoding),
            readouts(lines & ~apart & (heads["encoding_space_ref"] == 0)),
            readouts(lines & (apart | both) & apart.any()),
            readouts(noise),
        )


def _grid(encoding: Any) -> Grid:
    encoded, shown = encoding.encodedSpace, encoding.reconSpace
    sizes = (encoded.matrixSize, encoded.fieldOfView_mm, shown.fieldOfView_mm)
    return Grid(*((size.z, size.x, size.y) for size in sizes))


def _readout(head: Any, encodings: list[Any], backwards: bool, load: Any) -> Readout:
    encoding, counters = encodings[head["encoding_space_ref"]], head["idx"]
    limits, matrix = encoding.encodingLimits, encoding.encodedSpace.matrixSize
    line, partition = (
        int(counters[f"kspace_encode_step_{step}"]) - (limit.center if limit else side // 2)
        for step, limit, side in (
            (1, limits.kspace_encoding_step_1, matrix.y),
            (2, limits.kspace_encoding_step_2, matrix.z),
        )
    )
    count = int(head["number_of_samples"])
    first, end = int(head["discard_pre"]), count - int(head["discard_post"])
    centre = int(head["center_sample"]) or count // 2  # Some writers leave it unset.
    return Readout(
        partial(load, slice(first, end)),
        int(head["active_channels"]),
        end - first,
        float(head["sample_time_us"]),
        (partition, centre - end if backwards else first - centre, line),
        bool(backwards),
        tuple(int(counters[name]) for name in ("contrast", "set", "repetition", "phase")),
        int(counters["slice"]),
        tuple(head["position"].tolist()),
    )
