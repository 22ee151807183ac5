"""Runs the Triton kernels on tensors, and joins them to autograd."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from triton import cdiv, next_power_of_2

from freqcore.scan import triton_kernels as kernels

TILE_TOKENS = 32
TILE_ELEMENTS = 2048  # Held in registers, several times over.
CARRY_TILES = 128


def scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor
) -> Tensor:
    """`directional_scan` for float32 tensors on a GPU."""
    A = A.expand(-1, -1, B.shape[-1]).repeat_interleave(u.shape[-1] // delta.shape[-1], dim=1)
    with torch.cuda.device_of(u):
        return _Scan.apply(*(x.contiguous() for x in (u, delta, A, B, C, D, order)))


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        u, delta, A, B, _, _, order = inputs
        grid, sizes = _layout(u, delta, B)
        edges = _edges(u, delta, A, B, order, reverse=False)
        y = u.new_empty(*B.shape[:3], u.shape[-1])
        kernels.outputs[grid](*inputs, edges, y, **sizes)
        ctx.save_for_backward(*inputs, edges)
        return y.sum(2) if len(order) > 1 else y.view(u.shape)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        u, delta, A, B, C, D, order, edges = ctx.saved_tensors
        (grid, sizes), dy = _layout(u, delta, B), dy.contiguous()
        back_edges = _edges(dy, delta, A, C, order, reverse=True)
        du, ddelta = u.new_empty(2, *B.shape[:3], u.shape[-1])
        sums = [torch.zeros_like(x) for x in (A, B, C)]
        kernels.gradients[grid](
            u, delta, A, B, C, order, edges, dy, back_edges, du, ddelta, *sums, **sizes
        )
        ddelta = ddelta.view(*delta.shape, -1).sum(-1)
        return du.sum(2).addcmul_(dy, D), ddelta, *sums, (dy * u).sum((0, 1)), None


def _layout(u: Tensor, delta: Tensor, B: Tensor) -> tuple[tuple[int, int], dict[str, int]]:
    (batch, length, directions, states), channels = B.shape, u.shape[-1]
    tokens, padded_states = min(TILE_TOKENS, next_power_of_2(length)), next_power_of_2(states)
    block = min(next_power_of_2(channels), max(1, TILE_ELEMENTS // (tokens * padded_states)))
    tiles = cdiv(length, tokens)
    sizes = {"length": length, "directions": directions, "tiles": tiles, "channels": channels}
    sizes |= {"heads": delta.shape[-1], "states": states}
    sizes |= {"TOKENS": tokens, "CHANNELS": block, "STATES": padded_states}
    return (batch * directions * tiles, cdiv(channels, block)), sizes


def _edges(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, order: Tensor, reverse: bool) -> Tensor:
    """The state that each tile hands to the next."""
    grid, sizes = _layout(u, delta, B)
    if sizes["tiles"] == 1:
        return u.new_empty(1)
    edges, spans = u.new_empty(grid[0], *A.shape[1:]), u.new_empty(grid[0], A.shape[1])
    kernels.summarise[grid](u, delta, A, B, order, edges, spans, **sizes, REVERSE=reverse)
    shared = {name: sizes[name] for name in ("directions", "tiles", "channels", "states", "STATES")}
    kernels.carry[grid[0] // sizes["tiles"], A.shape[1]](
        A, edges, spans, **shared, TILES=CARRY_TILES, REVERSE=reverse
    )
    return edges
