"""What a bare array means: image or k-space, centred or not, whole or undersampled."""

from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray

from freqcore import InputError
from hifi.acquisition import combine_coils
from hifi.files.size import MAX_COILS, check_size
from hifi.physics.fourier import crop_centre, ifft2c
from hifi.physics.masks import Mask, fit_mask
from hifi.volume import Volume

Domain = Literal["image", "kspace"]
Stack = Literal["slices", "coils"]

_PADDING_LEAVES = 0.7  # Scanners pad k-space with zeros. A smaller box than this is a mask.


def interpret(
    data: NDArray[Any], domain: Domain | None, notes: list[str], mask: NDArray[Any] | None = None,
    stack: Stack | None = None, either: bool = False,
) -> Volume:  # fmt: skip
    if not np.iscomplexobj(data):
        if domain == "kspace":
            raise InputError("its values are real, and k-space is complex.")
        return Volume(data.reshape(-1, 1, *data.shape[2:]), notes=tuple(notes))
    strongest = max(data, key=lambda layers: np.abs(layers).max())  # (coils, H, W)
    if domain is None:
        domain = "kspace" if _looks_like_kspace(strongest) else "image"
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
    energy = np.abs(strongest).sum(0)
    if uncentred := _centre_energy(np.fft.fftshift(energy)) > 4 * _centre_energy(energy):
        data, strongest = (np.fft.fftshift(x, axes=(-2, -1)) for x in (data, strongest))
        mask = None if mask is None else np.fft.fftshift(mask)
        notes.append("Zero frequency was in the corner, and was moved to the centre.")
    if (ramp := _recentring_ramp(strongest, uncentred)) is not None:
        data = data * ramp
        notes.append("The image was split across its edges, and was moved by half its size.")
    return Volume(
        data, True, acquired_mask(data) if mask is None else unless_full(mask), notes=tuple(notes)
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
    image = combine_coils(ifft2c(torch.from_numpy(np.ascontiguousarray(kspace))).numpy())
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


def unless_full(mask: Mask) -> Mask | None:
    return None if mask.all() else mask


def acquired_mask(kspace: NDArray[Any]) -> Mask | None:
    """Where the samples are, (slices, H, W); None if the only gaps are padding or chance zeros."""
    sampled = (kspace != 0).any(1)
    fullest = max(sampled, key=np.count_nonzero)
    if not fullest.any():
        return None
    sampled[~sampled.any((1, 2))] = fullest  # A blank slice was scanned like the rest.
    rows, columns = (np.flatnonzero(fullest.any(axis)) for axis in (1, 0))
    box = fullest[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    padded = all(
        lines[-1] - lines[0] >= _PADDING_LEAVES * side
        and abs(lines[0] + lines[-1] - side) <= 0.05 * side + 1
        for lines, side in zip((rows, columns), fullest.shape, strict=True)
    )
    return None if padded and box.mean() > 0.97 else sampled
