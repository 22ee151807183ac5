"""Runs the Numba kernels on tensors: lays out the arguments and shares the work."""

from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from freqcore.memory import new_large
from freqcore.pacing import pause
from freqcore.scan import kernels
from freqcore.simd import LANES
from freqcore.threads import run_together

Range = tuple[int, int]

_VECTOR_STEPS_PER_THREAD = 50_000  # Below this, waking a thread costs more than it saves.
_BLOCKS_PER_THREAD = 2  # With fewer, threads fight over neighbouring cache lines.


def saved_shape(u: Tensor, delta: Tensor, B: Tensor) -> tuple[int, ...]:
    (batch, length, directions, states), channels, heads = B.shape, u.shape[-1], delta.shape[-1]
    spans = 1 if heads == channels else heads
    blocks = spans * -(-(channels // spans) // LANES)
    return batch, directions, (length - 1) // _chunk(B), blocks, states, LANES


def forward(*inputs: Tensor, saved: Tensor, softplus: bool) -> Tensor:
    u, B = inputs[0], inputs[3]
    common, blocks, _ = _laid_out(*inputs, saved)
    y, stages = new_large(u, u.shape), _stages(B.shape, blocks)
    carried = u.new_empty(len(stages[0]), *saved.shape[3:])
    for stage in stages:
        parts = zip(carried, stage, strict=True)
        _run(kernels.forward, [(*common, y, softplus, state, *part) for state, part in parts])
    return y


def backward(dy: Tensor, *inputs: Tensor, saved: Tensor) -> tuple[Tensor, ...]:
    u, delta, A, B, _, D, _ = inputs
    common, blocks, (lane_channels, lane_heads) = _laid_out(*inputs, saved)
    shares, state = _share(B.shape, blocks, _threads(B.shape, blocks)), saved.shape[3:]
    du = torch.empty_like(u)
    per_head = delta.shape[-1] != u.shape[-1]
    ddelta = torch.zeros_like(delta) if per_head else torch.empty_like(delta)
    dA, dD = u.new_zeros(len(shares), len(A), *state), u.new_zeros(len(shares), len(blocks), LANES)
    # Threads that split the channels each hold a partial sum for every token.
    partial_sums = len({block_range for _, block_range in shares})
    dB, dC = u.new_empty(2, partial_sums, *B.shape)
    jobs = []
    for i, share in enumerate(shares):
        sums = (dA[i], dB[i % partial_sums], dC[i % partial_sums], dD[i])
        scratch = (u.new_zeros(state), u.new_zeros(4, _chunk(B) + 1, *state[1:]))
        jobs.append((*common, dy, du, ddelta, *sums, *scratch, *share))
    _run(kernels.backward, jobs)
    by_lane = dA.sum(0).mT.flatten(1, 2).sum_to_size(len(A), lane_heads.numel(), A.shape[-1])
    dA = torch.zeros_like(A).index_add_(1, lane_heads.flatten(), by_lane)
    dD = torch.zeros_like(D).index_add_(0, lane_channels.flatten(), dD.sum(0).flatten())
    return du, ddelta, dA, dB.sum(0), dC.sum(0), dD


def _chunk(B: Tensor) -> int:
    """Chunks no shorter than the state keep what is saved about the size of u, or smaller."""
    return max(32, B.shape[2] * B.shape[3])


def _laid_out(*tensors: Tensor) -> tuple[tuple[Any, ...], Tensor, tuple[Tensor, Tensor]]:
    """The arguments that both kernels start with; the blocks; each lane's channel and head."""
    u, delta, A, B, C, D, order, saved = tensors
    blocks, channels = _blocks(u.shape[-1], delta.shape[-1])
    heads = channels // (u.shape[-1] // delta.shape[-1])
    by_block = A.expand(-1, -1, B.shape[-1])[:, heads].mT.contiguous()
    common = (u, delta, by_block, B, C, D[channels], order, blocks, A.shape[-1], _chunk(B), saved)
    return common, blocks, (channels, heads)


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
    pause()
    arrays = ([x.detach().numpy() if isinstance(x, Tensor) else x for x in job] for job in jobs)
    run_together([partial(kernel, *job) for job in arrays])
