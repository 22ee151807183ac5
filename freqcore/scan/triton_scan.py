"""Runs the Triton kernels on tensors."""

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from freqcore.scan import triton_kernels as kernels

TILE_TOKENS = 32
TILE_ELEMENTS = 2048  # Held in registers, several times over.
CARRY_TILES = 128


def saved_shape(u: Tensor, delta: Tensor, B: Tensor) -> tuple[int, ...]:
    """The state that each tile hands to the next."""
    (batch, _, directions, states), tiles = B.shape, _layout(u, delta, B)[1]["tiles"]
    return batch, directions, tiles if tiles > 1 else 0, u.shape[-1], states


def forward(*inputs: Tensor, saved: Tensor, softplus: bool) -> Tensor:
    u, delta, A, B, C, D, order = inputs
    (grid, sizes), A = _layout(u, delta, B), _by_channel(A, u, B)
    y = u.new_empty(*B.shape[:3], u.shape[-1])
    with torch.cuda.device_of(u):
        edges = _edges(u, delta, A, B, order, reverse=False)
        kernels.outputs[grid](u, delta, A, B, C, D, order, edges, y, **sizes)
    if saved.numel():
        saved.view_as(edges).copy_(edges)
    return y.sum(2) if len(order) > 1 else y.view(u.shape)


def backward(dy: Tensor, *inputs: Tensor, saved: Tensor) -> tuple[Tensor, ...]:
    u, delta, by_head, B, C, D, order = inputs
    (grid, sizes), A = _layout(u, delta, B), _by_channel(by_head, u, B)
    du, ddelta = u.new_empty(2, *B.shape[:3], u.shape[-1])
    dA, dB, dC = (torch.zeros_like(x) for x in (A, B, C))
    with torch.cuda.device_of(u):
        edges = saved if saved.numel() else u.new_empty(1)
        back_edges = _edges(dy, delta, A, C, order, reverse=True)
        kernels.gradients[grid](
            u, delta, A, B, C, order, edges, dy, back_edges, du, ddelta, dA, dB, dC, **sizes
        )
    ddelta = ddelta.view(*delta.shape, -1).sum(-1)
    dA = dA.unflatten(1, (delta.shape[-1], -1)).sum(2).sum_to_size(by_head.shape)
    return du.sum(2).addcmul_(dy, D), ddelta, dA, dB, dC, (dy * u).sum((0, 1))


def _by_channel(A: Tensor, u: Tensor, B: Tensor) -> Tensor:
    return A.expand(-1, -1, B.shape[-1]).repeat_interleave(u.shape[-1] // A.shape[1], dim=1)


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
