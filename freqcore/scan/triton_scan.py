"""Runs the Triton kernels on tensors."""

import torch
from torch import Tensor

from freqcore.scan import triton_kernels as kernels

TILE_TOKENS, TILE_CHANNELS = 32, 32  # A program is one warp.
CARRY_TILES, CARRY_CHANNELS = 256, 8
RATE_SLOTS = 64

Sizes = dict[str, int]


def saved_shape(u: Tensor, delta: Tensor, B: Tensor) -> tuple[int, ...]:
    """The kernels' `edges`. A lone tile has none."""
    batch, length, directions, states = B.shape
    tiles = -(-length // TILE_TOKENS)
    return batch, directions, tiles if tiles > 1 else 0, states + 1, u.shape[-1]


def forward(*inputs: Tensor, saved: Tensor, softplus: bool) -> Tensor:
    u, delta, A, B, C, D, order = inputs
    grid, sizes = _layout(u, A, B)
    edges = saved if len(saved) else u.new_empty(saved_shape(u, delta, B))
    y = u.new_empty(*B.shape[:3], u.shape[-1])
    with torch.cuda.device_of(u):
        if edges.numel():
            kernels.summarise[grid](u, delta, A, B, order, edges, **sizes)
            _carry(A, edges, sizes, reverse=False)
        kernels.outputs[grid](u, delta, A, B, C, D, order, edges, y, **sizes)
    return _over_directions(y)


def backward(dy: Tensor, *inputs: Tensor, saved: Tensor) -> tuple[Tensor, ...]:
    u, delta, A, B, C, D, order = inputs
    (grid, sizes), back_edges = _layout(u, A, B), torch.empty_like(saved)
    du, ddelta = (u.new_empty(*B.shape[:3], u.shape[-1]) for _ in range(2))
    dA = u.new_zeros(RATE_SLOTS, *B.shape[2:], u.shape[-1])
    dB, dC = torch.zeros_like(B), torch.zeros_like(C)
    walk = (order, saved, dy, back_edges)
    with torch.cuda.device_of(u):
        kernels.gradients_onward[grid](u, delta, A, B, C, *walk, ddelta, dA, dC, len(dA), **sizes)
        if saved.numel():
            _carry(A, back_edges, sizes, reverse=True)
        kernels.gradients_back[grid](
            u, delta, A, B, C, D, *walk, du, ddelta, dA, dB, len(dA), **sizes
        )
    if ddelta.shape != delta.shape:
        ddelta = ddelta.view(*delta.shape, -1).sum(-1)
    dA = dA.unflatten(-1, (A.shape[1], -1)).sum((0, -1)).mT.sum_to_size(A.shape).contiguous()
    return _over_directions(du), ddelta, dA, dB, dC, (dy * u).sum((0, 1))


def _over_directions(x: Tensor) -> Tensor:
    return x.sum(2) if x.shape[2] > 1 else x.squeeze(2)


def _layout(u: Tensor, A: Tensor, B: Tensor) -> tuple[tuple[int, int], Sizes]:
    (batch, length, directions, states), channels = B.shape, u.shape[-1]
    tiles = -(-length // TILE_TOKENS)
    sizes = {
        "length": length, "tiles": tiles, "channels": channels, "heads": A.shape[1],
        "directions": directions, "states": states, "rates": A.shape[2],
        "TOKENS": min(TILE_TOKENS, _power_of_two(length)), "CHANNELS": TILE_CHANNELS,
        "STATES": _power_of_two(states), "num_warps": 1,
    }  # fmt: skip
    return (batch * directions * tiles, -(-channels // TILE_CHANNELS)), sizes


def _power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def _carry(A: Tensor, edges: Tensor, sizes: Sizes, reverse: bool) -> None:
    batch, directions, tiles, _, channels = edges.shape
    heads, states, rates = sizes["heads"], sizes["states"], sizes["rates"]
    kernels.carry[batch * directions * states, -(-channels // CARRY_CHANNELS)](
        A, edges, tiles, channels, heads, directions, states, rates,
        CARRY_TILES, CARRY_CHANNELS, reverse,
    )  # fmt: skip
