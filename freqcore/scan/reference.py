"""The scan in plain PyTorch, for any device and precision."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

# States that exist at once. The backward pass recomputes them, one chunk at a time.
CHUNK_ELEMENTS = 2**23


def in_each_direction(
    scan_one: Callable[..., Tensor],
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor,
    order: Tensor,
) -> Tensor:
    """Sum a first-to-last scan over each order of the tokens."""
    y = u * D
    u = u.unflatten(-1, (delta.shape[-1], -1))  # (batch, length, heads, channels per head)
    for k, tokens in enumerate(order):
        ordered = (u[:, tokens], delta[:, tokens, k], B[:, tokens, k], C[:, tokens, k])
        y = y + scan_one(A[k], *ordered).flatten(2)[:, tokens.argsort()]
    return y


def _scan_in_chunks(A: Tensor, u: Tensor, delta: Tensor, B: Tensor, C: Tensor) -> Tensor:
    state_shape = (*u.shape[2:], B.shape[-1])
    tokens = max(1, CHUNK_ELEMENTS // torch.Size(state_shape).numel())
    sequences = max(1, tokens // u.shape[1])
    recomputing = partial(checkpoint, _scan_chunk, use_reentrant=False, preserve_rng_state=False)
    solve: Callable[..., tuple[Tensor, Tensor]] = (
        recomputing if torch.is_grad_enabled() else _scan_chunk
    )
    outputs = []
    for part in zip(*(x.split(sequences) for x in (u, delta, B, C)), strict=True):
        state, pieces = u.new_zeros(len(part[0]), *state_shape), []
        for chunk in zip(*(x.split(tokens, dim=1) for x in part), strict=True):
            y, state = solve(state, A, *chunk)
            pieces.append(y)
        outputs.append(torch.cat(pieces, dim=1))
    return torch.cat(outputs)


def _scan_chunk(
    state: Tensor, A: Tensor, u: Tensor, delta: Tensor, B: Tensor, C: Tensor
) -> tuple[Tensor, Tensor]:
    """Solve h[t] = decay[t] h[t-1] + drive[t] from `state`; return the outputs and the last h.

    Each round doubles how far back every h[t] reaches, so a chunk takes log2(length) rounds.
    decay and h are (batch, length, heads, channels per head, state), or broadcast to it.
    """
    decay = torch.exp(delta[..., None] * A)[:, :, :, None]
    h = (delta[..., None] * u)[..., None] * B[:, :, None, None]
    reach = 1
    while reach < h.shape[1]:
        h = torch.cat([h[:, :reach], h[:, reach:] + decay[:, reach:] * h[:, :-reach]], dim=1)
        decay = torch.cat([decay[:, :reach], decay[:, reach:] * decay[:, :-reach]], dim=1)
        reach *= 2
    h = h + decay * state[:, None]
    # A view of the last state would keep the whole chunk alive.
    return (h * C[:, :, None, None]).sum(-1), h[:, -1].clone()


scan = partial(in_each_direction, _scan_in_chunks)
