"""Mamba's selective scan. For each channel, with a state vector h that starts at zero:

h[t] = exp(delta[t] A) h[t-1] + delta[t] u[t] B[t]
y[t] = C[t] · h[t] + D u[t]
"""

from typing import Literal

import torch
from torch import Tensor

from freqcore.scan.choice import choose
from freqcore.scan.operator import scan_with

Backend = Literal["auto", "numba", "torch", "triton", "mamba-ssm"]


def selective_scan(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    *,
    softplus: bool = False,
    backend: Backend = "auto",
) -> Tensor:
    """Scan each sequence from first token to last. Differentiable, and safe across threads.

    Args:
        u: Input, (batch, length, channels).
        delta: Step sizes, already positive, shaped like u.
        A: Decay rates, normally negative, (channels, state).
        B: How each token writes to the state, (batch, length, state).
        C: How each token reads the state, shaped like B.
        D: Weight of the input's direct path to the output, (channels,).
        softplus: Take the softplus of `delta` first, which on a CPU is faster here than outside.
        backend: "auto" takes Numba on the CPU. On a GPU it takes the one that $FREQLAB_GPU_SCAN
            names, or else the first kernel that passes a brief check. PyTorch serves the rest.

    Returns:
        A tensor like u.
    """
    if any(x.ndim != 3 for x in (u, delta, B, C)) or A.ndim != 2:
        raise ValueError("u, delta, B and C need 3 axes (batch, length, ...), and A needs 2.")
    order = torch.arange(u.shape[1], device=u.device)[None]
    delta, B, C = (x[:, :, None] for x in (delta, B, C))
    return _dispatch(u, delta, A[None], B, C, D, order, backend, softplus)


def directional_scan(
    u: Tensor,
    delta: Tensor,
    A: Tensor,
    B: Tensor,
    C: Tensor,
    D: Tensor | None = None,
    *,
    backend: Backend = "auto",
) -> Tensor:
    """Sum four scans of an image: by rows, by columns, and each of those reversed (SS2D).

    The channels form equal heads, each with one step size.

    Args:
        u: Input, (batch, height, width, channels).
        delta: Step sizes, (batch, height, width, 4, heads).
        A: Decay rates, (4, heads, state), or (4, heads, 1) for one exponential per head.
        B: (batch, height, width, 4, state).
        C: Shaped like B.
        D: (channels,), applied once.
        backend: As for `selective_scan`.
    """
    height, width = u.shape[1:3]
    rows = torch.arange(height * width, device=u.device)
    columns = rows.view(height, width).T.flatten()
    order = torch.stack([rows, columns, rows.flip(0), columns.flip(0)])
    tokens, delta, B, C = (x.flatten(1, 2) for x in (u, delta, B, C))
    return _dispatch(tokens, delta, A, B, C, D, order, backend).reshape(u.shape)


def _dispatch(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor | None,
    order: Tensor, backend: str, softplus: bool = False,
) -> Tensor:  # fmt: skip
    """Scan in each of the token orders in `order`, (directions, length), and sum.

    With more than one, the later half are the reverses of the earlier.
    """
    D = u.new_zeros(u.shape[-1]) if D is None else D
    _check_shapes(u, delta, A, B, C, D, len(order))
    precision = torch.promote_types(u.dtype, torch.float32)
    inputs = [x.to(precision) for x in (u, delta, A, B, C, D)]
    for_backward = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    backend = choose(backend, u.device, precision, for_backward)
    if u.numel() == 0:
        return u.clone()
    return scan_with(backend, inputs, order, softplus, for_backward).to(u.dtype)


def _check_shapes(
    u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, D: Tensor, directions: int
) -> None:
    """The kernels check no bounds, so nothing misshapen may reach them."""
    (batch, length, channels), heads, states = u.shape, delta.shape[-1], B.shape[-1]
    per_token = (batch, length, directions)
    problems = {
        "delta must match u in batch and length": delta.shape != (*per_token, heads),
        "delta's last axis must divide u's channels": heads == 0 or channels % heads != 0,
        "B must match u in batch and length": B.shape != (*per_token, states),
        "C must be shaped like B": C.shape != B.shape,
        "A must match delta's last axis and B's state size": A.shape
        not in ((directions, heads, states), (directions, heads, 1)),
        "D must have one value per channel": D.shape != (channels,),
    }
    for rule, broken in problems.items():
        if broken:
            raise ValueError(f"{rule}; u has {batch} × {length} tokens of {channels} channels.")
