"""Runs the Numba kernels on tensors: lays out the arguments, shares the work, joins autograd."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from freqcore.memory import new_large
from freqcore.scan import kernels
from freqcore.scan.simd import LANES
from freqcore.scan.threads import run_together

Range = tuple[int, int]

_VECTOR_STEPS_PER_THREAD = 50_000  # Below this, waking a thread costs more than it saves.
_BLOCKS_PER_THREAD = 2  # With fewer, threads fight over neighbouring cache lines.


def scan(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, order: Tensor,
    softplus: bool = False,
) -> Tensor:  # fmt: skip
    """`directional_scan` for float32 tensors on the CPU. `softplus` has no backward pass."""
    channels, heads = u.shape[-1], delta.shape[-1]
    blocks, lane_channels = _blocks(channels, heads)
    lane_heads = lane_channels // (channels // heads)
    A_by_block = A.expand(-1, -1, B.shape[-1])[:, lane_heads].transpose(2, 3)
    inputs = [x.contiguous() for x in (u, delta, A_by_block, B, C, D[lane_channels], order)]
    for_backward = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    return _Scan.apply(*inputs, blocks, A.shape[-1], for_backward, softplus)


class _Scan(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, rates, for_backward, softplus = arguments
        u, _, A, B, *_, blocks = inputs
        batch, length, directions, states = B.shape
        # Chunks no shorter than the state keep `saved` about the size of u, or smaller.
        chunk = max(32, directions * states)
        joins = (length - 1) // chunk if for_backward else 0
        saved = u.new_empty(batch, directions, joins, *A.shape[1:])
        y = new_large(u, u.shape)
        ctx.save_for_backward(*inputs)
        ctx.layout = (rates, chunk, saved)
        common = (*inputs, *ctx.layout, y, softplus)
        stages = _stages(B.shape, blocks)
        carried = u.new_empty(len(stages[0]), *A.shape[1:])
        for stage in stages:
            jobs = [(*common, state, *part) for state, part in zip(carried, stage, strict=True)]
            _run(kernels.forward, jobs)
        return y

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        u, delta, A, B, _, D, _, blocks = inputs = ctx.saved_tensors
        chunk, shares = ctx.layout[1], _share(B.shape, blocks, _threads(B.shape, blocks))
        du = torch.empty_like(u)
        per_head = delta.shape[-1] != u.shape[-1]
        ddelta = torch.zeros_like(delta) if per_head else torch.empty_like(delta)
        dA, dD = (u.new_zeros(len(shares), *x.shape) for x in (A, D))
        # Threads that split the channels each hold a partial sum for every token.
        partial_sums = len({block_range for _, block_range in shares})
        dB, dC = u.new_empty(2, partial_sums, *B.shape)
        common = (*inputs, *ctx.layout, dy.contiguous(), du, ddelta)
        jobs = []
        for i, share in enumerate(shares):
            sums = (dA[i], dB[i % partial_sums], dC[i % partial_sums], dD[i])
            scratch = (u.new_zeros(A.shape[1:]), u.new_zeros(4, chunk + 1, *A.shape[2:]))
            jobs.append((*common, *sums, *scratch, *share))
        _run(kernels.backward, jobs)
        return du, ddelta, dA.sum(0), dB.sum(0), dC.sum(0), dD.sum(0), *[None] * 5


@cache
@torch.inference_mode(False)  # The cached tensors must also serve later calls that train.
def _blocks(channels: int, heads: int) -> tuple[Tensor, Tensor]:
    """Cut the channels into blocks that do not straddle a head.

    Returns (blocks, 3) rows of first channel, count and head, and (blocks, 16), the channel in
    each lane. Spare lanes repeat the last channel; their input is zero, so they add nothing.
    """
    span = channels if heads == channels else channels // heads
    blocks = torch.tensor(
        [
            (first, min(LANES, start + span - first), first * heads // channels)
            for start in range(0, channels, span)
            for first in range(start, start + span, LANES)
        ]
    )
    return blocks, blocks[:, :1] + torch.minimum(torch.arange(LANES), blocks[:, 1:2] - 1)


def _threads(shape: torch.Size, blocks: Tensor) -> int:
    work = shape.numel() * len(blocks)
    return max(1, min(torch.get_num_threads(), work // _VECTOR_STEPS_PER_THREAD))


def _stages(shape: torch.Size, blocks: Tensor) -> list[list[tuple[Any, Range, Range]]]:
    """The forward pass, as stages that run in turn. Each lists its threads' legs and shares."""
    (batch, length, directions, _), threads = shape, _threads(shape, blocks)
    if batch > 1 or directions == 1 or threads == 1:
        legs = np.array([(k, 0, length, k > 0) for k in range(directions)])
        return [[(legs, *share) for share in _share(shape, blocks, threads)]]
    # A scan and its reverse cross in the middle. If each waits there for the other, they never
    # write near each other, which threads that split a token's channels do all the time.
    shares, middle, stages = _share(shape, blocks, threads // 2), length // 2, []
    for k in range(directions // 2):
        reverse = k + directions // 2
        for pair in (
            ((k, 0, middle, k > 0), (reverse, 0, length - middle, k > 0)),
            ((k, middle, length, True), (reverse, length - middle, length, True)),
        ):
            stages.append([(np.array([leg]), *share) for leg in pair for share in shares])
    return stages


def _share(shape: torch.Size, blocks: Tensor, threads: int) -> list[tuple[Range, Range]]:
    """Give each thread a range of the batch or, if the batch is small, a range of whole heads."""
    batch, heads = shape[0], blocks[:, 2].tolist()
    head_edges = [*(heads.index(head) for head in sorted(set(heads))), len(heads)]

    def cut(edges: range | list[int], parts: int) -> list[Range]:
        return list(pairwise(edges[(len(edges) - 1) * i // parts] for i in range(parts + 1)))

    by_heads = min(threads, len(head_edges) - 1, len(heads) // _BLOCKS_PER_THREAD)
    if batch >= by_heads:
        return [(part, (0, len(heads))) for part in cut(range(batch + 1), min(threads, batch))]
    return [((0, batch), part) for part in cut(head_edges, by_heads)]


def _run(kernel: Callable[..., None], jobs: list[tuple[Any, ...]]) -> None:
    arrays = ([x.detach().numpy() if isinstance(x, Tensor) else x for x in job] for job in jobs)
    run_together([partial(kernel, *job) for job in arrays])
