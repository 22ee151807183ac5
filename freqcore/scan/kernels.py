"""The scan's CPU kernels. Each call handles a range of the batch and a range of channel blocks.

A block is up to 16 channels of one vector. Indices: b batch, k direction, j block, n state,
i position along the scan, t the token at that position. Besides the scan's own arguments:

    A: (directions, blocks, state, 16), and D: (blocks, 16), laid out by block.
    blocks: (blocks, 3), each block's first channel, channel count and head.
    rates: how many states have a decay of their own: 1, or all of them.
    saved: (batch, directions, chunks - 1, blocks, state, 16), the state between chunks. The
        backward pass recomputes one chunk at a time from these.
"""

from typing import Any

from numba import njit
from numpy.typing import NDArray

from freqcore.compiled import kernel
from freqcore.simd import (
    LANES,
    broadcast,
    exp2,
    in_octaves,
    load,
    prefetch,
    softplus,
    store,
    total,
    zeros,
)

Array = NDArray[Any]

_AHEAD = 4  # Tokens. The CPU cannot foresee a scan down the columns, so it is told.


@kernel
def forward(
    u: Array, delta: Array, A: Array, B: Array, C: Array, D: Array, order: Array,
    blocks: Array, rates: int, chunk: int, saved: Array,
    y: Array, raw_delta: bool, state: Array, legs: Array,
    batch_range: tuple[int, int], block_range: tuple[int, int],
) -> None:  # fmt: skip
    """Write to y, and to `saved` unless it is empty. With `raw_delta`, take delta's softplus.

    legs: (legs, 4), each a direction, a range of positions, and whether y holds a sum to add to.
    state: (blocks, state, 16). A leg that starts past position 0 carries on from it.
    """
    length, states = order.shape[1], B.shape[-1]
    per_head = delta.shape[-1] != u.shape[-1]
    for b in range(*batch_range):
        for leg in range(len(legs)):
            k, start, stop, adds = legs[leg, 0], legs[leg, 1], legs[leg, 2], legs[leg, 3]
            if not start:
                for j in range(*block_range):
                    for n in range(states):
                        store(state, (j, n, 0), zeros(), LANES)
            for i in range(start, stop):
                if saved.size and i and i % chunk == 0:
                    for j in range(*block_range):
                        for n in range(states):
                            h = load(state, (j, n, 0), LANES)
                            store(saved, (b, k, i // chunk - 1, j, n, 0), h, LANES)

                t, soon = order[k, i], order[k, min(i + _AHEAD, length - 1)]
                prefetch(B, (b, soon, k, 0))
                prefetch(C, (b, soon, k, 0))
                prefetch(u, (b, soon, blocks[block_range[0], 0]))
                prefetch(y, (b, soon, blocks[block_range[0], 0]))
                exponentials = rates if i else 0  # The first token has no past to decay.
                for j in range(*block_range):
                    channel, count, head = blocks[j, 0], blocks[j, 1], blocks[j, 2]
                    at, step_at = (b, t, channel), (b, t, k, head)
                    prefetch(u, (b, soon, channel + count - 1))
                    prefetch(y, (b, soon, channel + count - 1))
                    prefetch(delta, (b, soon, k, head))
                    x = load(u, at, count)
                    step = broadcast(delta, step_at) if per_head else load(delta, step_at, count)
                    if raw_delta:
                        step = softplus(step)
                    out = load(y, at, count) if adds else x * load(D, (j, 0), LANES)
                    drive, octaves, decay = step * x, in_octaves(step), zeros()
                    for n in range(states):
                        if n < exponentials:
                            decay = exp2(octaves * load(A, (k, j, n, 0), LANES))
                        h = decay * load(state, (j, n, 0), LANES)
                        h += drive * broadcast(B, (b, t, k, n))
                        store(state, (j, n, 0), h, LANES)
                        out += h * broadcast(C, (b, t, k, n))
                    store(y, at, out, count)


@njit(inline="always")
def _accumulate(array: Array, index: tuple[int, ...], vector: Any) -> None:
    store(array, index, load(array, index, LANES) + vector, LANES)


@kernel
def backward(
    u: Array, delta: Array, A: Array, B: Array, C: Array, D: Array, order: Array,
    blocks: Array, rates: int, chunk: int, saved: Array,
    dy: Array, du: Array, ddelta: Array, dA: Array, dB: Array, dC: Array, dD: Array,
    dstate: Array, scratch: Array, batch_range: tuple[int, int], block_range: tuple[int, int],
) -> None:  # fmt: skip
    """Fill du, dB and dC, and add to dA and dD. Fill ddelta, or add to it if it is per head.

    Scratch, zero on entry: dstate (blocks, state, 16) and scratch (4, chunk + 1, state, 16).
    """
    (directions, length), states = order.shape, B.shape[-1]
    per_head = delta.shape[-1] != u.shape[-1]
    history, decays, dB_lanes, dC_lanes = scratch[0], scratch[1], scratch[2], scratch[3]
    for b in range(*batch_range):
        for k in range(directions):
            for start in range((length - 1) // chunk * chunk, -1, -chunk):
                size = min(chunk, length - start)
                for j in range(*block_range):
                    channel, count, head = blocks[j, 0], blocks[j, 1], blocks[j, 2]
                    for n in range(states):
                        h = zeros()
                        if start:
                            h = load(saved, (b, k, start // chunk - 1, j, n, 0), LANES)
                        store(history, (0, n, 0), h, LANES)
                        if start + size == length:
                            store(dstate, (j, n, 0), zeros(), LANES)

                    for i in range(size):
                        t = order[k, start + i]
                        at, step_at = (b, t, channel), (b, t, k, head)
                        step = (
                            broadcast(delta, step_at) if per_head else load(delta, step_at, count)
                        )
                        prefetch(dy, at)
                        prefetch(du, at)
                        prefetch(ddelta, step_at)
                        earlier = order[k, max(start + i - chunk, 0)]
                        prefetch(u, (b, earlier, channel))
                        prefetch(delta, (b, earlier, k, head))
                        drive, decay = step * load(u, at, count), zeros()
                        for n in range(states):
                            if start + i and n < rates:
                                decay = exp2(in_octaves(step) * load(A, (k, j, n, 0), LANES))
                            h = decay * load(history, (i, n, 0), LANES)
                            h += drive * broadcast(B, (b, t, k, n))
                            store(history, (i + 1, n, 0), h, LANES)
                            store(decays, (i, n, 0), decay, LANES)

                    for i in range(size - 1, -1, -1):
                        t = order[k, start + i]
                        at, step_at = (b, t, channel), (b, t, k, head)
                        x, dout = load(u, at, count), load(dy, at, count)
                        step = (
                            broadcast(delta, step_at) if per_head else load(delta, step_at, count)
                        )
                        drive, ddrive, dstep = step * x, zeros(), zeros()
                        for n in range(states):
                            dh = load(dstate, (j, n, 0), LANES) + dout * broadcast(C, (b, t, k, n))
                            h = load(history, (i + 1, n, 0), LANES)
                            _accumulate(dC_lanes, (i, n, 0), dout * h)
                            _accumulate(dB_lanes, (i, n, 0), dh * drive)
                            ddrive += dh * broadcast(B, (b, t, k, n))
                            dprevious = dh * load(decays, (i, n, 0), LANES)
                            store(dstate, (j, n, 0), dprevious, LANES)
                            dexponent = dprevious * load(history, (i, n, 0), LANES)
                            dstep += dexponent * load(A, (k, j, n, 0), LANES)
                            _accumulate(dA, (k, j, n, 0), dexponent * step)
                        dstep += ddrive * x
                        if per_head:
                            ddelta[step_at] += total(dstep)
                        else:
                            store(ddelta, step_at, dstep, count)
                        if k:
                            dx = load(du, at, count)
                        else:
                            dx = dout * load(D, (j, 0), LANES)
                            _accumulate(dD, (j, 0), dout * x)
                        store(du, at, dx + ddrive * step, count)

                # Summing across lanes is slow, so it waits until all blocks have added theirs.
                for i in range(size):
                    t = order[k, start + i]
                    for n in range(states):
                        dB[b, t, k, n] = total(load(dB_lanes, (i, n, 0), LANES))
                        dC[b, t, k, n] = total(load(dC_lanes, (i, n, 0), LANES))
                        store(dB_lanes, (i, n, 0), zeros(), LANES)
                        store(dC_lanes, (i, n, 0), zeros(), LANES)
