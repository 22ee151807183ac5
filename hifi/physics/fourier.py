"""The centred orthonormal FFT F, and the sampling operators built on it."""

import math
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

_IMAGE_AXES = (-2, -1)


def fft2c(image: Tensor) -> Tensor:
    """Image to k-space over the last two axes, with zero frequency at [H // 2, W // 2]."""
    spectrum = torch.fft.fft2(torch.fft.ifftshift(image, _IMAGE_AXES), norm="ortho")
    return torch.fft.fftshift(spectrum, _IMAGE_AXES)


def ifft2c(kspace: Tensor) -> Tensor:
    """The inverse, and the adjoint, of `fft2c`."""
    image = torch.fft.ifft2(torch.fft.ifftshift(kspace, _IMAGE_AXES), norm="ortho")
    return torch.fft.fftshift(image, _IMAGE_AXES)


def acquired_part(image: Tensor, mask: Tensor) -> Tensor:
    """F^H M F x: the part of a complex image (..., H, W) that the mask M measures.

    The mask is boolean and centred: (..., H, W), or (..., 1, W) for whole columns. The operator
    is a circular convolution, so the image needs no shifts, and columns need only a 1-D FFT.
    """
    axes = (-1,) if mask.shape[-2] == 1 else _IMAGE_AXES
    weights = torch.fft.ifftshift(mask, axes).to(image.dtype.to_complex())
    weights = weights / math.prod(image.shape[axis] for axis in axes)  # Spares the FFT a pass.
    spectrum = torch.fft.fftn(image, dim=axes).mul_(weights)
    return torch.fft.ifftn(spectrum, dim=axes, norm="forward")


def crop_centre[Array: (Tensor, NDArray[Any])](x: Array, size: tuple[int, int]) -> Array:
    """The middle (height, width) of the last two axes, placed as fastMRI places it."""
    top, left = (x.shape[-2] - size[0]) // 2, (x.shape[-1] - size[1]) // 2
    return x[..., top : top + size[0], left : left + size[1]]
