"""x + narrow(relu(widen(x))) as one CPU kernel, where `widen` is a 3×3 convolution.

oneDNN runs that convolution at the CPU's peak, so only less arithmetic can be faster. Winograd's
F(4×4, 3×3) (Lavin and Gray, 2016) makes a tile of 4×4 pixels with 36 products in place of 144.
"""

from functools import lru_cache
from threading import get_ident
from typing import Any

import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

from freqcore.compiled import kernel
from freqcore.simd import LANES, broadcast, load, relu, splat, store, zeros
from freqcore.threads import run_in_ranges

Array = NDArray[Any]

_TILES = 18  # At a time, which keeps their temporaries in the cache. A multiple of six.
_G = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # In 24ths.


class ResidualPair:
    def __init__(self, widen: Tensor, wide_bias: Tensor, narrow: Tensor, bias: Tensor) -> None:
        """Weights of (hidden, channels, 3, 3) and (channels, hidden): multiples of `LANES`."""
        G = torch.tensor(_G).double() / 24
        spread = torch.einsum("ia,ocab,jb->ijco", G, widen.double(), G).flatten(0, 1).float()
        self.weights = [x.contiguous().numpy() for x in (spread, wide_bias, narrow.T[None], bias)]

    def __call__(self, x: Tensor) -> Tensor:
        """float32 (batch, height, width, channels)."""
        x, (_, channels, hidden) = x.contiguous(), self.weights[0].shape
        y, across = torch.empty_like(x), -(-x.shape[2] // 4)

        def work(first: int, last: int) -> None:
            scratch = _scratch(channels, hidden, get_ident())
            for image, result in zip(x.numpy(), y.numpy(), strict=True):
                arguments: list[Any] = [*self.weights, *scratch, across, first, last]
                _tiles(image, result, *arguments)

        run_in_ranges(work, across * -(-x.shape[1] // 4))
        return y


@lru_cache(maxsize=64)
def _scratch(channels: int, hidden: int, thread: int) -> list[Array]:
    """Each thread keeps its own. They come from PyTorch, since NumPy's are not aligned."""
    shapes = [(36, _TILES, n) for n in (channels, hidden)]
    shapes += [(1, 16 * _TILES, n) for n in (hidden, channels)] + [(6, 6, LANES)]
    return [torch.zeros(shape).numpy() for shape in shapes]


@kernel
def _tiles(
    x: Array, y: Array, spread: Array, wide_bias: Array, narrow: Array, bias: Array,
    inputs: Array, products: Array, hidden: Array, outputs: Array, tile: Array,
    across: int, first: int, last: int,
) -> None:  # fmt: skip
    """Fill a range of y's tiles. `inputs` to `tile` are scratch."""
    height, width, channels = x.shape
    for start in range(first, last, _TILES):
        count = min(_TILES, last - start)
        for t in range(count):
            top, left = (start + t) // across * 4 - 1, (start + t) % across * 4 - 1
            for c in range(0, channels, LANES):
                for i in range(6):
                    for j in range(6):
                        inside = 0 <= top + i < height and 0 <= left + j < width
                        pixel = load(x, (top + i, left + j, c), LANES) if inside else zeros()
                        store(tile, (i, j, 0), pixel, LANES)
                for j in range(6):
                    for i, value in enumerate(_spread(_six(tile, 0, j, 0, 1, 0))):
                        store(tile, (i, j, 0), value, LANES)
                for i in range(6):
                    for j, value in enumerate(_spread(_six(tile, i, 0, 0, 0, 1))):
                        store(inputs, (6 * i + j, t, c), value, LANES)
        _multiply(inputs, spread, products)
        for t in range(count):
            for c in range(0, len(wide_bias), LANES):
                for i in range(6):
                    for j, value in enumerate(_gather(_six(products, 6 * i, t, c, 1, 0))):
                        store(tile, (i, j, 0), value, LANES)
                for j in range(4):
                    for i, value in enumerate(_gather(_six(tile, 0, j, 0, 1, 0))):
                        pixel = relu(value + load(wide_bias, (c,), LANES))
                        store(hidden, (0, 16 * t + 4 * i + j, c), pixel, LANES)
        _multiply(hidden, narrow, outputs)
        for p in range(16 * count):
            t = start + p // 16
            row, column = t // across * 4 + p // 4 % 4, t % across * 4 + p % 4
            for c in range(0, channels if row < height and column < width else 0, LANES):
                pixel = load(x, (row, column, c), LANES) + load(bias, (c,), LANES)
                store(y, (row, column, c), pixel + load(outputs, (0, p, c), LANES), LANES)


@njit
def _six(x: Array, i: int, j: int, c: int, down: int, across: int) -> Any:
    return (
        load(x, (i, j, c), LANES), load(x, (i + down, j + across, c), LANES),
        load(x, (i + 2 * down, j + 2 * across, c), LANES),
        load(x, (i + 3 * down, j + 3 * across, c), LANES),
        load(x, (i + 4 * down, j + 4 * across, c), LANES),
        load(x, (i + 5 * down, j + 5 * across, c), LANES),
    )  # fmt: skip


@njit
def _spread(d: Any) -> Any:
    """B^T d"""
    a, b = d[4] - splat(4) * d[2], d[3] - splat(4) * d[1]
    c, e = d[4] - d[2], splat(2) * (d[3] - d[1])
    return a - d[2] + splat(4) * d[0], a + b, a - b, c + e, c - e, d[5] - b - splat(4) * d[3]


@njit
def _gather(m: Any) -> Any:
    """A^T m"""
    a, b, c, d = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    return m[0] + a + c, b + splat(2) * d, a + splat(4) * c, b + splat(8) * d + m[5]


@njit
def _multiply(x: Array, weight: Array, out: Array) -> None:
    """out = x @ weight, for stacks of matrices. Six rows at a time fill AVX2's registers."""
    for i in range(len(x)):
        for n in range(0, weight.shape[2], LANES):
            for t in range(0, x.shape[1], 6):
                a = b = c = d = e = f = zeros()
                for k in range(x.shape[2]):
                    w = load(weight, (i, k, n), LANES)
                    a, b = a + w * broadcast(x, (i, t, k)), b + w * broadcast(x, (i, t + 1, k))
                    c, d = c + w * broadcast(x, (i, t + 2, k)), d + w * broadcast(x, (i, t + 3, k))
                    e, f = e + w * broadcast(x, (i, t + 4, k)), f + w * broadcast(x, (i, t + 5, k))
                for row, value in enumerate((a, b, c, d, e, f)):
                    store(out, (i, t + row, n), value, LANES)
