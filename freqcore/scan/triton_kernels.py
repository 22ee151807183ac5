"""The scan's GPU kernels.

These networks scan one long sequence of few channels, so a program for each channel would leave
most of a GPU idle. Here a program walks through one tile of TOKENS, with a thread for each of
CHANNELS, whose states stay in its registers. A scan takes three steps:

1. `summarise`: what each tile would hand to the next, had it started from zero.
2. `carry`: a short scan over those summaries gives every tile its true start.
3. `outputs`: each tile is scanned from that start.

The backward pass is `gradients_onward`, `carry` in reverse, and `gradients_back`.
Arguments are laid out as in `directional_scan`, flattened. `edges` is (batch × directions, tiles,
state + 1, channels): a tile's last state, and then its sum of delta.
"""

import triton
import triton.language as tl

_LOG2_E = tl.constexpr(1.4426950408889634)
_UNROLL = tl.constexpr(4)

# A compiler that knows the channels come in sixteens gives each thread several, and spreads the
# states over threads, which makes every sum over them slow.
kernel = triton.jit(do_not_specialize=["length", "tiles", "channels", "heads"])


@triton.jit
def _tile(
    A, tiles, channels, heads, directions, rates, CHANNELS: tl.constexpr, STATES: tl.constexpr
):
    """This program's channels, states and heads, and their A as (STATES, CHANNELS)."""
    c, n = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS), tl.arange(0, STATES)
    head = tl.minimum(c, channels - 1) // (channels // heads)
    own = tl.program_id(0) // tiles % directions * heads + head
    return c, n, head, tl.load(A + own[None, :] * rates + tl.minimum(n, rates - 1)[:, None])


@triton.jit
def _token(order, index, length, tiles, directions, TOKENS: tl.constexpr):
    """The row in u of the tile's token `index`, its row in B, and whether there is such a token."""
    sequence, position = tl.program_id(0) // tiles, tl.program_id(0) % tiles * TOKENS + index
    exists = position < length
    if directions > 1:
        position = tl.load(order + sequence % directions * length + position, exists, 0)
    row = (sequence // directions).to(tl.int64) * length + position
    return row, row * directions + sequence % directions, exists


@triton.jit
def _load(table, row, exists, columns, width):
    """Part of one row of a table, and zero outside it."""
    return tl.load(table + row * width + columns, columns < tl.where(exists, width, 0), 0.0)


@triton.jit
def _store(table, row, exists, columns, width, values):
    tl.store(table + row * width + columns, values, columns < tl.where(exists, width, 0))


@triton.jit
def _add(table, row, exists, columns, width, values):
    tl.atomic_add(
        table + row * width + columns, values, columns < tl.where(exists, width, 0), sem="relaxed"
    )


@triton.jit
def _edge(edges, shift, tiles, c, n, channels, states):
    """The state in `edges` of the tile that lies `shift` further on, or zero past either end."""
    tile, row = tl.program_id(0) % tiles + shift, (tl.program_id(0) + shift).to(tl.int64)
    exists = n[:, None] < tl.where((tiles > 1) & (tile >= 0) & (tile < tiles), states, 0)
    return _load(edges, row * (states + 1) + n[:, None], exists, c[None, :], channels)


@triton.jit
def _leave(edges, state, span, tiles, c, n, channels, states):
    row = tl.program_id(0).to(tl.int64) * (states + 1)
    exists = n[:, None] < tl.where(tiles > 1, states, 0)
    _store(edges, row + n[:, None], exists, c[None, :], channels, state)
    _store(edges, row + states, tiles > 1, c, channels, span)


@triton.jit
def _add_to_rates(dA, values, slots, tiles, directions, c, n, channels, states):
    """dA is (slots, directions, state, channels), so that few programs add to any one place."""
    slot, direction = tl.program_id(0) % slots, tl.program_id(0) // tiles % directions
    rows = (slot * directions + direction) * states + n[:, None]
    _add(dA, rows, (n < states)[:, None], c[None, :], channels, values)


@triton.jit
def _decay(step, rate):
    return tl.exp2(step[None, :] * (_LOG2_E * rate))


@kernel
def summarise(
    u, delta, A, B, order, edges, length, tiles, channels, heads, directions: tl.constexpr,
    states: tl.constexpr, rates: tl.constexpr, TOKENS: tl.constexpr, CHANNELS: tl.constexpr,
    STATES: tl.constexpr,
):  # fmt: skip
    c, n, head, rate = _tile(A, tiles, channels, heads, directions, rates, CHANNELS, STATES)
    h, span = tl.zeros((STATES, CHANNELS), tl.float32), tl.zeros((CHANNELS,), tl.float32)
    for index in tl.range(TOKENS, loop_unroll_factor=_UNROLL):
        row, own, exists = _token(order, index, length, tiles, directions, TOKENS)
        step, x = _load(delta, own, exists, head, heads), _load(u, row, exists, c, channels)
        h = _decay(step, rate) * h + (step * x)[None, :] * _load(B, own, exists, n, states)[:, None]
        span += step
    _leave(edges, h, span, tiles, c, n, channels, states)


@triton.jit
def _chain(first_decay, first_state, decay, state):
    """Two stretches of h -> decay h + state, as one."""
    return first_decay * decay, first_state * decay + state


@kernel
def carry(
    A, edges, tiles, channels, heads, directions: tl.constexpr, states: tl.constexpr,
    rates: tl.constexpr, TILES: tl.constexpr, CHANNELS: tl.constexpr, REVERSE: tl.constexpr,
):  # fmt: skip
    """Turn each summary into the true state on leaving its tile. A program takes one state."""
    sequence, n = tl.program_id(0).to(tl.int64) // states, tl.program_id(0) % states
    c, within = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS), tl.arange(0, TILES)[:, None]
    own = sequence % directions * heads + tl.minimum(c, channels - 1) // (channels // heads)
    rate = tl.load(A + own * rates + tl.minimum(n, rates - 1))[None, :]
    state = tl.zeros((CHANNELS,), tl.float32)
    done = 0
    while done < tiles:
        exists = done + within < tiles
        tile = tiles - 1 - done - within if REVERSE else done + within
        rows = (sequence * tiles + tile) * (states + 1)
        decay = tl.exp(_load(edges, rows + states, exists, c[None, :], channels) * rate)
        h = _load(edges, rows + n, exists, c[None, :], channels)
        decay, h = tl.associative_scan((decay, h), 0, _chain)
        h += decay * state[None, :]
        _store(edges, rows + n, exists, c[None, :], channels, h)
        state = tl.sum(tl.where(within == TILES - 1, h, 0.0), 0)
        done += TILES


@kernel
def outputs(
    u, delta, A, B, C, D, order, edges, y, length, tiles, channels, heads,
    directions: tl.constexpr, states: tl.constexpr, rates: tl.constexpr, TOKENS: tl.constexpr,
    CHANNELS: tl.constexpr, STATES: tl.constexpr,
):  # fmt: skip
    """y is (batch, length, directions, channels). The first direction carries D's share."""
    c, n, head, rate = _tile(A, tiles, channels, heads, directions, rates, CHANNELS, STATES)
    skip = _load(D, 0, tl.program_id(0) // tiles % directions == 0, c, channels)
    h = _edge(edges, -1, tiles, c, n, channels, states)
    for index in tl.range(TOKENS, loop_unroll_factor=_UNROLL):
        row, own, exists = _token(order, index, length, tiles, directions, TOKENS)
        step, x = _load(delta, own, exists, head, heads), _load(u, row, exists, c, channels)
        h = _decay(step, rate) * h + (step * x)[None, :] * _load(B, own, exists, n, states)[:, None]
        read = tl.sum(h * _load(C, own, exists, n, states)[:, None], 0)
        _store(y, own, exists, c, channels, read + skip * x)


# The gradient of a token's exponent, delta A, is its state's gradient times the decayed state
# before it. Those two arrive from opposite ends. But the product equals the next token's, plus
# h × dy C, less dh × delta u B, so each walk can sum its own terms and keep no state of the other.


@kernel
def gradients_onward(
    u, delta, A, B, C, order, edges, dy, back_edges, ddelta, dA, dC, slots, length, tiles, channels,
    heads, directions: tl.constexpr, states: tl.constexpr, rates: tl.constexpr,
    TOKENS: tl.constexpr, CHANNELS: tl.constexpr, STATES: tl.constexpr,
):  # fmt: skip
    """All that needs the states. It leaves its terms in ddelta, and summaries in `back_edges`."""
    c, n, head, rate = _tile(A, tiles, channels, heads, directions, rates, CHANNELS, STATES)
    h, span = _edge(edges, -1, tiles, c, n, channels, states), tl.zeros((CHANNELS,), tl.float32)
    drate, summary, reach = tl.zeros_like(h), tl.zeros_like(h), tl.zeros_like(h) + 1
    for index in tl.range(TOKENS):
        row, own, exists = _token(order, index, length, tiles, directions, TOKENS)
        step, x = _load(delta, own, exists, head, heads), _load(u, row, exists, c, channels)
        dout, decay = _load(dy, row, exists, c, channels)[None, :], _decay(step, rate)
        h = decay * h + (step * x)[None, :] * _load(B, own, exists, n, states)[:, None]
        read = dout * _load(C, own, exists, n, states)[:, None]
        span, reach = span + step, reach * decay
        summary, drate = summary + reach * read, drate + span[None, :] * (h * read)
        _store(ddelta, own, exists, c, channels, tl.sum(rate * (h * read), 0))
        _add(dC, own, exists, n, states, tl.sum(h * dout, 1))
    _leave(back_edges, summary, span, tiles, c, n, channels, states)
    _add_to_rates(dA, drate, slots, tiles, directions, c, n, channels, states)


@kernel
def gradients_back(
    u, delta, A, B, C, D, order, edges, dy, back_edges, du, ddelta, dA, dB, slots, length, tiles,
    channels, heads, directions: tl.constexpr, states: tl.constexpr, rates: tl.constexpr,
    TOKENS: tl.constexpr, CHANNELS: tl.constexpr, STATES: tl.constexpr,
):  # fmt: skip
    """All that needs the states' gradients. du and ddelta are laid out like y."""
    c, n, head, rate = _tile(A, tiles, channels, heads, directions, rates, CHANNELS, STATES)
    skip = _load(D, 0, tl.program_id(0) // tiles % directions == 0, c, channels)
    dh = _edge(back_edges, 1, tiles, c, n, channels, states)
    handed_on = dh * _edge(edges, 0, tiles, c, n, channels, states)
    dexponent, drate = tl.sum(rate * handed_on, 0), tl.zeros_like(dh)
    for back in tl.range(TOKENS):
        row, own, exists = _token(order, TOKENS - 1 - back, length, tiles, directions, TOKENS)
        step, x = _load(delta, own, exists, head, heads), _load(u, row, exists, c, channels)
        dout, drive = _load(dy, row, exists, c, channels), step * x
        dh += dout[None, :] * _load(C, own, exists, n, states)[:, None]
        written = dh * _load(B, own, exists, n, states)[:, None]
        ddrive, handed_on = tl.sum(written, 0), handed_on - drive[None, :] * written
        drate += step[None, :] * handed_on
        dexponent += _load(ddelta, own, exists, c, channels) - drive * tl.sum(rate * written, 0)
        _store(du, own, exists, c, channels, ddrive * step + skip * dout)
        _store(ddelta, own, exists, c, channels, ddrive * x + dexponent)
        _add(dB, own, exists, n, states, tl.sum(dh * drive[None, :], 1))
        dh *= _decay(step, rate)
    _add_to_rates(dA, drate, slots, tiles, directions, c, n, channels, states)
