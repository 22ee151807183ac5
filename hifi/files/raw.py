"""Bare arrays, which may be images or k-space: NumPy, MATLAB, fastMRI and BART files."""

import math
import re
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from freqcore import InputError
from freqcore.files.arrays import Stored, choose_array, open_arrays, own_dataset
from freqcore.files.limits import dimensions
from hifi.files.size import MAX_COILS, MIN_SIDE, check_size
from hifi.fourier import crop_centre, fft2c, ifft2c
from hifi.masks import Mask, fit_mask
from hifi.volume import Volume

Domain = Literal["image", "kspace"]
Stack = Literal["slices", "coils"]

_USUAL_NAMES = ("kspace", "slices", "image", "img", "data")
_TARGETS = ("reconstruction_esc", "reconstruction_rss")
_PADDING_LEAVES = 0.7  # Scanners pad k-space with zeros. A smaller box than this is a mask.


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
            return _read_fastmri(path, arrays)
        data, notes = _as_stack(
            arrays[name], slices_first=name == "slices", matlab=path.suffix.lower() == ".mat"
        )
        domain = domain or ("kspace" if name == "kspace" and np.iscomplexobj(data) else None)
        mask = arrays["mask"].load() if "mask" in arrays and name != "mask" else None
    # One leading axis could be either. BART and fastMRI files, which say, do not come this way.
    return _interpret(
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
    return _interpret(np.fromfile(values, "<c8").reshape(rest, coils, height, width), domain, [])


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


def _interpret(
    data: NDArray[Any], domain: Domain | None, notes: list[str], mask: NDArray[Any] | None = None,
    stack: Stack | None = None, either: bool = False,
) -> Volume:  # fmt: skip
    if not np.iscomplexobj(data):
        if domain == "kspace":
            raise InputError("its values are real, and k-space is complex.")
        return Volume(data, notes=tuple(notes))
    if domain is None:
        domain = "kspace" if _looks_like_kspace(data[len(data) // 2, 0]) else "image"
        read_as, other = ("k-space", "an image") if domain == "kspace" else ("an image", "k-space")
        notes.append(
            f"The complex values were taken to be {read_as}. If they are {other}, set the domain."
        )
    if either:
        if stack is None:
            stack = "coils" if domain == "kspace" and len(data) <= MAX_COILS // 4 else "slices"
            notes.append(
                f"The {len(data)} layers were taken to be {stack}. If they are not, set the stack."
            )
        data = data.swapaxes(0, 1) if stack == "coils" else data
        check_size(*data.shape)
    if domain == "image":
        return Volume(data, notes=tuple(notes))

    if mask is not None:
        mask = fit_mask(mask, data.shape[2:])
    energy = np.abs(data[len(data) // 2]).sum(0)
    if uncentred := _centre_energy(np.fft.fftshift(energy)) > 4 * _centre_energy(energy):
        data = np.fft.fftshift(data, axes=(-2, -1))
        mask = None if mask is None else np.fft.fftshift(mask)
        notes.append("Zero frequency was in the corner, and was moved to the centre.")
    if (ramp := _recentring_ramp(data[len(data) // 2], uncentred)) is not None:
        data = data * ramp
        notes.append("The image was split across its edges, and was moved by half its size.")
    return Volume(
        data, True, _acquired(data) if mask is None else _unless_full(mask), notes=tuple(notes)
    )


def _looks_like_kspace(layer: NDArray[Any]) -> bool:
    """Of an image and its spectrum, which have equal energy, the spectrum is the more peaked."""
    return bool(np.abs(layer).sum() < np.abs(np.fft.fft2(layer, norm="ortho")).sum())


def _centre_energy(magnitude: NDArray[Any]) -> float:
    return float(crop_centre(magnitude, (len(magnitude) // 8, magnitude.shape[1] // 8)).sum())


def _recentring_ramp(kspace: NDArray[Any], was_uncentred: bool) -> NDArray[np.complex64] | None:
    """The phase, (H, W), that undoes an FFT made without a shift; None if the image is in place.

    A field of view's edge is dark or is a break in the anatomy, while its middle is neither.
    Both axes usually go together, so one goes alone only on clear evidence.
    """
    image = np.hypot.reduce(ifft2c(torch.from_numpy(np.ascontiguousarray(kspace))).abs().numpy())
    image = image / (image.mean() or 1)

    def continuity(lines: NDArray[Any], at: int) -> float:
        before, after = lines[at - 1], lines[at]
        return float(np.minimum(before, after).mean() / (np.maximum(before, after).mean() + 0.3))

    evidence = [continuity(x, 0) - continuity(x, len(x) - len(x) // 2) for x in (image, image.T)]
    both = sum(evidence) > (0 if was_uncentred else 0.15)
    ramps = []
    for own, side in zip(evidence, image.shape, strict=True):
        shift = side // 2 * (own > 0 if abs(own) > 0.4 else both)
        ramps.append(np.exp(-2j * np.pi * shift * (np.arange(side) - side // 2) / side))
    ramp = np.outer(*ramps).astype(np.complex64)
    return None if (ramp == 1).all() else ramp


def _unless_full(mask: Mask) -> Mask | None:
    return None if mask.all() else mask


def _acquired(kspace: NDArray[Any]) -> Mask | None:
    """Where the samples are, (slices, H, W); None if the only gaps are padding or chance zeros."""
    sampled = (kspace != 0).any(1)
    middle = sampled[len(sampled) // 2]
    if not middle.any():
        return sampled
    rows, columns = (np.flatnonzero(middle.any(axis)) for axis in (1, 0))
    box = middle[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    padded = all(
        lines[-1] - lines[0] >= _PADDING_LEAVES * side
        and abs(lines[0] + lines[-1] - side) <= 0.05 * side + 1
        for lines, side in zip((rows, columns), middle.shape, strict=True)
    )
    return None if padded and box.mean() > 0.97 else sampled


def _read_fastmri(path: Path, arrays: dict[str, Stored]) -> Volume:
    import h5py

    shape = arrays["kspace"].shape
    slices, coils, height, width = shape[0], math.prod(shape[1:-2]), *shape[-2:]
    check_size(slices, coils, height, width)
    kspace = arrays["kspace"].load().reshape(slices, coils, height, width)
    if not np.iscomplexobj(kspace):
        raise InputError("its kspace is not complex, as fastMRI's is.")
    kspace = kspace.astype(np.complex64, copy=False)
    target = next((arrays[name].shape[-2:] for name in _TARGETS if name in arrays), None)
    if "mask" in arrays:
        mask = _unless_full(fit_mask(arrays["mask"].load(), (height, width)))
    else:
        mask = None if target else _acquired(kspace)
    if target is None:
        with h5py.File(path) as file:
            header = own_dataset(file, "ismrmrd_header")
            text = header[()] if header is not None and header.shape == () else b""
        size = re.search(rb"<reconSpace>\s*<matrixSize>\s*<x>(\d+)</x>\s*<y>(\d+)</y>", text)
        target = (int(size[1]), int(size[2])) if size else (height, width)
    crop = (min(target[0], height), min(target[1], width))
    check_size(slices, coils, *crop)
    if crop == (height, width):
        return Volume(kspace, True, mask)

    # The readout is fully sampled, so its spare field of view can go before reconstruction.
    if mask is None or (mask == mask[..., :1, :]).all():
        mask = None if mask is None else mask[..., : crop[0], :]
        images = (crop_centre(ifft2c(torch.from_numpy(k)), (crop[0], width)) for k in kspace)
        kspace = np.stack([fft2c(image).numpy() for image in images])
    note = f"The {height}×{width} scan is cropped to its {dimensions(crop)} field of view."
    return Volume(kspace, True, mask, crop, notes=(note,))
