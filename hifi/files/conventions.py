"""What a bare array means: image or k-space, centred or not, whole or undersampled."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from freqcore import InputError
from hifi.acquisition import combine_coils
from hifi.files.options import Shift, VolumeOptions
from hifi.files.size import MAX_COILS, check_size
from hifi.physics.fourier import crop_centre, ifft2c
from hifi.physics.masks import Mask, fit_mask
from hifi.volume import Volume

_PADDING_LEAVES = 0.7  # Scanners pad k-space with zeros. A smaller box than this is a mask.


def interpret(
    data: NDArray[Any], options: VolumeOptions, notes: list[str],
    mask: NDArray[Any] | None = None, either: bool = False,
) -> Volume:  # fmt: skip
    """`data` is (slices, coils, H, W). With `either`, its slices may be coils."""
    domain, stack = options.domain, options.stack
    if not np.iscomplexobj(data):
        if domain == "kspace":
            raise InputError(
                "its values are real, and k-space is complex. "
                "If an axis holds real and imaginary parts, name it with the axes option."
            )
        return Volume(data, notes=tuple(notes))
    strongest = np.nan_to_num(max(data, key=lambda layers: np.abs(layers).max()))  # (coils, H, W)
    if domain is None:
        domain = "kspace" if looks_like_kspace(strongest) else "image"
        read_as, other = ("k-space", "an image") if domain == "kspace" else ("an image", "k-space")
        notes.append(
            f"The complex values were taken to be {read_as}. If they are {other}, set the domain."
        )
    if either:
        if stack is None:
            few = domain == "kspace" and len(data) <= MAX_COILS // 4
            stack = "coils" if few and not _differ_in_anatomy(data[:, 0]) else "slices"
            notes.append(
                f"The {len(data)} layers were taken to be {stack}. If they are not, set the axes."
            )
        if stack == "coils":
            data = data.swapaxes(0, 1)
            strongest = np.nan_to_num(data[0])  # One coil alone may be dark in the middle.
        check_size(len(data), data.shape[1], data.shape[2], data.shape[3], bytes_each=0)
    if domain == "image":
        split = options.shift in ("image", "both")
        return Volume(np.fft.fftshift(data, (-2, -1)) if split else data, notes=tuple(notes))

    if mask is not None:
        mask = fit_mask(mask, data.shape[2:])
    uncentred, split_axes = _missing_shifts(strongest, options.shift)
    if uncentred:
        data = np.fft.fftshift(data, axes=(-2, -1))
        mask = None if mask is None else np.fft.fftshift(mask)
        notes.append("Zero frequency was moved from the corner. If that is wrong, set the shift.")
    if any(split_axes):
        ramps = (
            np.exp(-2j * np.pi * (side // 2 * split) * (np.arange(side) - side // 2) / side)
            for split, side in zip(split_axes, data.shape[2:], strict=True)
        )
        data = data * np.outer(*ramps).astype(np.complex64)
        notes.append("The image was moved by half its size. If it was not split, set the shift.")
    mask = acquired_mask(data) if mask is None else unless_full(mask)
    return Volume(data, True, mask, notes=tuple(notes))


def looks_like_kspace(layer: NDArray[Any]) -> bool:
    """Of an image and its spectrum, which have equal energy, the spectrum is the more peaked."""
    return bool(np.abs(layer).sum() < np.abs(np.fft.fft2(layer, norm="ortho")).sum())


def _differ_in_anatomy(kspace: NDArray[Any]) -> bool:
    """Whether whole layers, (layers, H, W), differ by more than shading, which coils do not."""
    if np.count_nonzero(kspace) < 0.7 * kspace.size or not np.isfinite(kspace).all():
        return False  # Aliases would look like anatomy.
    images = uniform_filter(np.abs(np.fft.ifft2(kspace / np.abs(kspace).max())), (1, 3, 3))
    common, side = np.sqrt(np.square(images).sum(0)), max(11, min(kspace.shape[1:]) // 12)

    def unexplained(mean: Any) -> float:
        shading = mean(images * common) / (mean(common[None] ** 2) + 1e-30)
        return float(np.square(images - shading * common).sum() / np.square(common).sum())

    by_patches = unexplained(lambda x: uniform_filter(x, (1, side, side)))
    return by_patches > 0.002 + 0.25 * unexplained(lambda x: x.mean((1, 2), keepdims=True))


def _missing_shifts(kspace: NDArray[Any], shift: Shift | None) -> tuple[bool, list[bool]]:
    """Whether zero frequency is in a corner, and whether the image is split along each axis."""
    if shift is not None:
        return shift in ("kspace", "both"), [shift in ("image", "both")] * 2
    energy = np.abs(kspace).sum(0)
    uncentred = _centre_energy(np.fft.fftshift(energy)) > 4 * _centre_energy(energy)
    centred = np.fft.fftshift(kspace, axes=(-2, -1)) if uncentred else kspace
    return uncentred, _split_axes(centred, uncentred)


def _centre_energy(magnitude: NDArray[Any]) -> float:
    return float(crop_centre(magnitude, (len(magnitude) // 8, magnitude.shape[1] // 8)).sum())


def _split_axes(kspace: NDArray[Any], was_uncentred: bool) -> list[bool]:
    """Along which axes an FFT made without a shift has split the image.

    A field of view's edge is dark or is a break in the anatomy, while its middle is neither.
    Both axes usually go together, so one goes alone only on clear evidence.
    """
    image = combine_coils(ifft2c(torch.from_numpy(np.ascontiguousarray(kspace))).numpy())
    image = image / (image.mean() or 1)

    def continuity(lines: NDArray[Any], at: int) -> float:
        before, after = lines[at - 1], lines[at]
        return float(np.minimum(before, after).mean() / (np.maximum(before, after).mean() + 0.3))

    evidence = [continuity(x, 0) - continuity(x, len(x) - len(x) // 2) for x in (image, image.T)]
    # Whoever centred the k-space most likely centred the image, so then more evidence is needed.
    both = sum(evidence) > (0 if was_uncentred else 0.35)
    return [own > 0 if abs(own) > 0.4 else both for own in evidence]


def unless_full(mask: Mask) -> Mask | None:
    return None if mask.all() else mask


def acquired_mask(kspace: NDArray[Any]) -> Mask | None:
    return unless_padding((kspace != 0).any(1))


def unless_padding(sampled: Mask) -> Mask | None:
    """(slices, H, W), or None if its only gaps are padding, filtered corners or chance zeros."""
    fullest = max(sampled, key=np.count_nonzero)
    if not fullest.any():
        return None
    sampled[~sampled.any((1, 2))] = fullest  # A blank slice was sampled like the rest.
    rows, columns = (np.flatnonzero(fullest.any(axis)) for axis in (1, 0))
    box = fullest[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    padded = all(
        lines[-1] - lines[0] >= _PADDING_LEAVES * side
        and abs(lines[0] + lines[-1] - side) <= 0.05 * side + 1
        for lines, side in zip((rows, columns), fullest.shape, strict=True)
    )
    y, x = np.ogrid[-1 : 1 : box.shape[0] * 1j, -1 : 1 : box.shape[1] * 1j]
    every_line = box.any(0).all() and box.any(1).all()
    every_slice = sampled.sum((1, 2)).min() > 0.7 * fullest.sum()
    whole = padded and every_line and every_slice and box[x * x + y * y < 0.9].mean() > 0.97
    return None if whole else sampled
