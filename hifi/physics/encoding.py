"""The scanner as an operator: A = M F S, through coil maps S, the FFT F and a mask M."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from freqcore.pacing import paced
from hifi.physics.fourier import acquired_part, fft2c, ifft2c


@dataclass(frozen=True)
class Encoding:
    """Takes complex images (..., H, W) to k-space (..., coils, H, W).

    Attributes:
        mask: Boolean and centred: (W,), (H, W), or for a batch (batch, H or 1, W).
        maps: Complex (..., coils, H, W). The default is one coil that sees everything alike.
    """

    mask: Tensor
    maps: Tensor | None = None

    def forward(self, image: Tensor) -> Tensor:
        return fft2c(self.expand(image)) * self._coil_mask

    def adjoint(self, kspace: Tensor) -> Tensor:
        return self.combine(ifft2c(kspace * self._coil_mask))

    def consistent(self, image: Tensor, kspace: Tensor, steps: int = 10) -> Tensor:
        """Data consistency: the image near `image` that best explains the acquired k-space.

        With one coil of unit modulus this is exact, F^H (M y + (1 - M) F x), after one step.
        """
        return image + self.solve(self.adjoint(kspace) - self.normal(image), 0, steps)

    def expand(self, image: Tensor) -> Tensor:
        """S x: what each coil sees."""
        return image.unsqueeze(-3) if self.maps is None else self.maps * image.unsqueeze(-3)

    def combine(self, coil_images: Tensor) -> Tensor:
        """S^H, the adjoint of `expand`."""
        return _total(coil_images if self.maps is None else self.maps.conj() * coil_images, -3)

    def acquired(self, coil_images: Tensor) -> Tensor:
        """F^H M F: the part of each coil's image that the mask measures."""
        return acquired_part(coil_images, self._coil_mask)

    def normal(self, image: Tensor) -> Tensor:
        """A^H A x."""
        return self.combine(self.acquired(self.expand(image)))

    def solve(
        self, target: Tensor, damping: Tensor | float, steps: int, doubt: Tensor | float = 1.0
    ) -> Tensor:
        """Approach (A^H A + damping / doubt²) x = target by conjugate gradients, from zero.

        `doubt` says how freely x may move: (..., H, W, 2), for its real and imaginary parts.
        """
        # Under a mask of whole columns each row is a problem of its own, and is solved as one.
        axes = (-2, -1) if self._coil_mask.shape[-2] == 1 else (-3, -2, -1)
        axes = (*self._layer_axes, *axes)  # type: ignore[assignment]
        residual = direction = torch.view_as_real(target) * doubt
        x, size = torch.zeros_like(residual), residual.square().sum(axes, keepdim=True)
        tiny = 1e-12 * size.detach() + 1e-30
        for step in paced(range(steps), "Iteration"):
            pushed = torch.view_as_real(self.normal(torch.view_as_complex(direction * doubt)))
            pushed = pushed * doubt + damping * direction
            stride = size / ((direction * pushed).sum(axes, keepdim=True).abs() + tiny)
            x = x + stride * direction
            if step + 1 < steps:
                residual = residual - stride * pushed
                size, before = residual.square().sum(axes, keepdim=True), size
                direction = residual + size / (before + tiny) * direction
        return torch.view_as_complex(x * doubt)

    def with_maps(self, maps: Tensor) -> Self:
        return replace(self, maps=maps)

    @property
    def _coil_mask(self) -> Tensor:
        return torch.atleast_2d(self.mask).unsqueeze(-3)

    @property
    def _layer_axes(self) -> tuple[int, ...]:
        return ()


@dataclass(frozen=True)
class LayeredEncoding(Encoding):
    """Anatomy that folds over lies in layers, and the coils see each layer in their own way.

    Images are (batch, layers, H, W), and maps (batch, layers, coils, H, W).
    """

    maps: Tensor

    def expand(self, image: Tensor) -> Tensor:
        return _total(super().expand(image), 1)

    def combine(self, coil_images: Tensor) -> Tensor:
        return super().combine(coil_images[:, None])

    @property
    def _layer_axes(self) -> tuple[int, ...]:
        return (1,)


def _total(x: Tensor, axis: int) -> Tensor:
    return x.squeeze(axis) if x.shape[axis] == 1 else x.sum(axis)
