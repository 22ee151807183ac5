"""Exports of a cube."""

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.atomic import atomic_path
from freqcore.files.pictures import TIFF_SUFFIXES
from freqcore.files.record import Record, write_npy, write_values
from m3sr.physics.colorimetry import WAVELENGTHS

OUTPUT_SUFFIXES = (".npy", ".hdr", ".mat", *TIFF_SUFFIXES)

Cube = NDArray[np.float32]


def write_cube(path: Path, cube: Cube, record: Record) -> list[Path]:
    """Write (H, W, 31) atomically in the format that the name asks for; return the files made."""
    suffix, record = path.suffix.lower(), record | {"wavelengths_nm": WAVELENGTHS.tolist()}
    if suffix == ".npy":
        return write_npy(path, cube, record)
    if suffix == ".hdr":
        return _write_envi(path, cube, record)
    if suffix not in OUTPUT_SUFFIXES:
        raise InputError(f"{path.name}: the name must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    with atomic_path(path) as draft:
        (_write_mat if suffix == ".mat" else _write_tiff)(draft, cube, json.dumps(record))
    return [path]


def bounds_beside(path: Path) -> list[Path]:
    """Where a cube's error bars go."""
    return [path.with_stem(f"{path.stem}-{end}") for end in ("low", "high")]


def _write_envi(path: Path, cube: Cube, record: Record) -> list[Path]:
    from spectral.io.envi import write_envi_header

    header = dict(zip(("lines", "samples", "bands"), cube.shape, strict=True))
    header |= {"header offset": 0, "data type": 4, "interleave": "bip", "byte order": 0}
    header |= {"wavelength units": "nm", "wavelength": record["wavelengths_nm"]}
    if record.get("quantity") != "radiance":
        header["reflectance scale factor"] = 1
    # Braces would end the field, so the record is written as lines.
    header["description"] = "\n".join(f"{name}: {value}" for name, value in record.items())
    with atomic_path(path) as draft, atomic_path(path.with_suffix(".img")) as data_draft:
        with data_draft.open("wb") as file:
            write_values(file, cube.astype("<f4", copy=False))
        write_envi_header(str(draft), header)
    return [path, path.with_suffix(".img")]


def _write_mat(path: Path, cube: Cube, record: str) -> None:
    """MATLAB 7.3 in NTIRE 2022's layout: HDF5, with reversed axes, after a 512-byte header."""
    import h5py

    variables = {
        "cube": (cube, "single"),
        "bands": (WAVELENGTHS[None].astype(float), "double"),
        "norm_factor": (np.ones((1, 1)), "double"),
        "freqlab": (np.frombuffer(record.encode("utf-16-le"), "<u2")[None], "char"),
    }
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, (values, kind) in variables.items():
            dataset = file.create_dataset(name, values.T.shape, values.dtype)
            dataset.attrs["MATLAB_class"] = np.bytes_(kind)
            # A band at a time, or a large cube would be copied whole.
            for part in range(len(dataset)) if name == "cube" else [...]:
                dataset[part] = values.T[part]
        file["freqlab"].attrs["MATLAB_int_decode"] = np.int32(2)
    with path.open("r+b") as raw:
        raw.write(b"MATLAB 7.3 MAT-file, written by FreqLab".ljust(116) + bytes(9) + b"\x02IM")


def _write_tiff(path: Path, cube: Cube, record: str) -> None:
    """An ImageJ stack with a labelled page for each band."""
    import tifffile

    metadata = {"axes": "ZYX", "Labels": [f"{nm} nm" for nm in WAVELENGTHS], "Info": record}
    bands = (cube[..., band] for band in range(len(WAVELENGTHS)))
    shape = (len(WAVELENGTHS), *cube.shape[:2])
    tifffile.imwrite(path, bands, shape=shape, dtype="float32", imagej=True, metadata=metadata)
