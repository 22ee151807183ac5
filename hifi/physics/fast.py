"""The encoding for the speed layer: each product with the maps, and its sum, in one CPU pass."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from freqcore.compiled import kernel
from freqcore.simd import LANES, load, store, swapped, zeros
from freqcore.threads import run_in_ranges
from hifi.physics.encoding import LayeredEncoding

_BLOCK = 1024  # Floats.


class FastEncoding(LayeredEncoding):
    def expand(self, image: Tensor) -> Tensor:
        return self._summed(image, self.maps.shape[2], False)

    def combine(self, coil_images: Tensor) -> Tensor:
        return self._summed(coil_images, self.maps.shape[1], True)

    def _summed(self, x: Tensor, outputs: int, adjoint: bool) -> Tensor:
        y, sign = x.new_empty(len(x), outputs, *x.shape[2:]), 1 if adjoint else -1
        tensors = (t.resolve_conj().contiguous() for t in (self.maps, x, y))
        arguments: list[Any] = [torch.view_as_real(t).flatten(-3).numpy() for t in tensors]
        signs = np.array([[1, 0], [sign, 0], [0, 1], [0, -sign]], np.float32)
        arguments += [np.tile(signs, LANES // 2), adjoint]
        run_in_ranges(partial(_sum_products, *arguments), y[0, 0].numel())
        return y


@kernel
def _sum_products(
    maps: NDArray[Any], x: NDArray[Any], y: NDArray[Any], signs: NDArray[Any], adjoint: bool,
    first: int, last: int,
) -> None:  # fmt: skip
    """maps are (batch, layers, coils, 2 × pixels). x and y have one of the middle axes each.

    The products of like parts and of unlike parts are summed apart, and `signs` joins them.
    """
    for b in range(len(x)):
        for start in range(2 * first, 2 * last, _BLOCK):
            for i in range(y.shape[1]):
                for p in range(start, min(start + _BLOCK, 2 * last), LANES):
                    count, like, unlike = min(LANES, 2 * last - p), zeros(), zeros()
                    for j in range(x.shape[1]):
                        seen = load(maps, (b, i, j, p) if adjoint else (b, j, i, p), count)
                        given = load(x, (b, j, p), count)
                        like, unlike = like + seen * given, unlike + swapped(seen) * given
                    total = zeros()
                    for k, part in enumerate((like, swapped(like), unlike, swapped(unlike))):
                        total += part * load(signs, (k, 0), LANES)
                    store(y, (b, i, p), total, count)
