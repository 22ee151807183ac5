"""The scan's GPU kernels.

These networks scan one long sequence of few channels, so a program for each channel would leave
most of a GPU idle. Here a program takes a tile of TOKENS × CHANNELS × STATES, in three steps:

1. `summarise`: what each tile would hand to the next, had it started from zero.
2. `carry`: a short scan over those summaries gives every tile its true start.
3. `outputs`: each tile is scanned from that start.

The backward pass takes the same steps in REVERSE, and ends with `gradients`.
Arguments are laid out as in `directional_scan`, flattened, with A as (directions, channels, state).
`edges` is (batch × directions, tiles, channels, state), and `spans`, the sum of delta over each
tile, is the same without the state.
"""

import triton
import triton.language as tl


@triton.jit
def _chain(first_decay, first_state, decay, state):
    """Two stretches of h -> decay h + state, as one."""
    return first_decay * decay, first_state * decay + state


@triton.jit
def _locate(order, length, directions, tiles, TOKENS: tl.constexpr, AHEAD: tl.constexpr):
    """This tile's direction, its tokens' rows in u and in B, and which of them exist."""
    sequence = tl.program_id(0).to(tl.int64) // tiles
    direction = sequence % directions
    within = tl.arange(0, TOKENS) + AHEAD
    position = (tl.program_id(0) % tiles) * TOKENS + within
    exists = (position < length) & (within < TOKENS)
    row = (sequence // directions) * length + tl.load(
        order + direction * length + position, exists, 0
    )
    return direction, row, row * directions + direction, exists


@triton.jit
def _load(table, rows, row_exists, columns, width):
    """A float32 block of a 2-D table, zero outside it."""
    inside = row_exists[:, None] & (columns < width)[None, :]
    return tl.load(table + rows[:, None] * width + columns[None, :], inside, 0.0).to(tl.float32)


@triton.jit
def _store(table, rows, row_exists, columns, width, values):
    inside = row_exists[:, None] & (columns < width)[None, :]
    tl.store(table + rows[:, None] * width + columns[None, :], values, inside)


@triton.jit
def _add(table, rows, row_exists, columns, width, values):
    inside = row_exists[:, None] & (columns < width)[None, :]
    tl.atomic_add(table + rows[:, None] * width + columns[None, :], values, inside, sem="relaxed")


@triton.jit
def summarise(
    u, delta, A, B, order, edges, spans, length, directions, tiles, channels, heads, states,
    TOKENS: tl.constexpr, CHANNELS: tl.constexpr, STATES: tl.constexpr, REVERSE: tl.constexpr,
):  # fmt: skip
    """In REVERSE, u is the output's gradient and B is C."""
    k, row, own, exists = _locate(order, length, directions, tiles, TOKENS, 0)
    c, n = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS), tl.arange(0, STATES)
    step = _load(delta, own, exists, c // (channels // heads), heads)
    rate = _load(A, k * channels + c, c < channels, n, states)
    drive = _load(u, row, exists, c, channels)
    if REVERSE:
        travelled = tl.cumsum(step, 0)
    else:
        travelled = tl.cumsum(step, 0, reverse=True) - step
        drive *= step
    written = drive[:, :, None] * _load(B, own, exists, n, states)[:, None, :]
    state = tl.sum(tl.exp(travelled[:, :, None] * rate[None, :, :]) * written, 0)
    edge = tl.program_id(0).to(tl.int64) * channels + c
    _store(edges, edge, c < channels, n, states, state)
    tl.store(spans + edge, tl.sum(step, 0), c < channels)


@triton.jit
def carry(
    A, edges, spans, directions, tiles, channels, states,
    TILES: tl.constexpr, STATES: tl.constexpr, REVERSE: tl.constexpr,
):  # fmt: skip
    """Turn each summary into the true state on leaving its tile. One program for each channel."""
    sequence, channel = tl.program_id(0).to(tl.int64), tl.program_id(1)
    n, within = tl.arange(0, STATES), tl.arange(0, TILES)
    rate = tl.load(A + ((sequence % directions) * channels + channel) * states + n, n < states, 0.0)
    state = tl.zeros((STATES,), tl.float32)
    done = 0
    while done < tiles:
        exists = done + within < tiles
        tile = tiles - 1 - done - within if REVERSE else done + within
        edge = (sequence * tiles + tile) * channels + channel
        decay = tl.exp(tl.load(spans + edge, exists, 0.0)[:, None] * rate[None, :])
        decay, h = tl.associative_scan((decay, _load(edges, edge, exists, n, states)), 0, _chain)
        h += decay * state[None, :]
        _store(edges, edge, exists, n, states, h)
        state = tl.sum(tl.where((within == TILES - 1)[:, None], h, 0.0), 0)
        done += TILES


@triton.jit
def _scan_tile(decay, drive, edges, tiles, c, n, channels, states, REVERSE: tl.constexpr):
    """Every state of this tile, starting from what its neighbour left."""
    shift = 1 if REVERSE else -1
    neighbour = tl.program_id(0) % tiles + shift + tl.zeros_like(c)
    edge = (tl.program_id(0).to(tl.int64) + shift) * channels + c
    start = _load(edges, edge, (c < channels) & (neighbour >= 0) & (neighbour < tiles), n, states)
    decay, h = tl.associative_scan((decay, drive), 0, _chain, reverse=REVERSE)
    return h + decay * start[None, :, :]


@triton.jit
def outputs(
    u, delta, A, B, C, D, order, edges, y, length, directions, tiles, channels, heads, states,
    TOKENS: tl.constexpr, CHANNELS: tl.constexpr, STATES: tl.constexpr,
):  # fmt: skip
    """y is (batch, length, directions, channels). The first direction carries D's share."""
    k, row, own, exists = _locate(order, length, directions, tiles, TOKENS, 0)
    c, n = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS), tl.arange(0, STATES)
    step = _load(delta, own, exists, c // (channels // heads), heads)
    x = _load(u, row, exists, c, channels)
    decay = tl.exp(
        step[:, :, None] * _load(A, k * channels + c, c < channels, n, states)[None, :, :]
    )
    drive = (step * x)[:, :, None] * _load(B, own, exists, n, states)[:, None, :]
    h = _scan_tile(decay, drive, edges, tiles, c, n, channels, states, False)
    out = tl.sum(h * _load(C, own, exists, n, states)[:, None, :], 2)
    if k == 0:
        out += x * tl.load(D + c, c < channels, 0.0)[None, :]
    _store(y, own, exists, c, channels, out)


@triton.jit
def gradients(
    u, delta, A, B, C, order, edges, dy, back_edges, du, ddelta, dA, dB, dC,
    length, directions, tiles, channels, heads, states,
    TOKENS: tl.constexpr, CHANNELS: tl.constexpr, STATES: tl.constexpr,
):  # fmt: skip
    """du and ddelta are laid out like y, and left for the caller to sum. The rest are added to."""
    k, row, own, exists = _locate(order, length, directions, tiles, TOKENS, 0)
    c, n = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS), tl.arange(0, STATES)
    head = c // (channels // heads)
    step, x = _load(delta, own, exists, head, heads), _load(u, row, exists, c, channels)
    rate = _load(A, k * channels + c, c < channels, n, states)[None, :, :]
    write = _load(B, own, exists, n, states)[:, None, :]
    drive = (step * x)[:, :, None] * write
    h = _scan_tile(
        tl.exp(step[:, :, None] * rate), drive, edges, tiles, c, n, channels, states, False
    )

    # A state's gradient comes back through the next token's decay. At the tile's end that decay
    # is already in the neighbour's summary, and the missing step of zero makes it 1 here.
    _, _, next_own, next_exists = _locate(order, length, directions, tiles, TOKENS, 1)
    next_decay = tl.exp(_load(delta, next_own, next_exists, head, heads)[:, :, None] * rate)
    dout = _load(dy, row, exists, c, channels)[:, :, None]
    read = dout * _load(C, own, exists, n, states)[:, None, :]
    dh = _scan_tile(next_decay, read, back_edges, tiles, c, n, channels, states, True)

    dexponent, ddrive = dh * (h - drive), tl.sum(dh * write, 2)
    _store(du, own, exists, c, channels, ddrive * step)
    _store(ddelta, own, exists, c, channels, ddrive * x + tl.sum(dexponent * rate, 2))
    _add(dA, k * channels + c, c < channels, n, states, tl.sum(dexponent * step[:, :, None], 0))
    _add(dB, own, exists, n, states, tl.sum(dh * (step * x)[:, :, None], 1))
    _add(dC, own, exists, n, states, tl.sum(h * dout, 1))
