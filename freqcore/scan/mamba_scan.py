"""The scan through mamba-ssm's CUDA kernel."""

from functools import partial

from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

from freqcore.scan.reference import in_each_direction


def _one_direction(A: Tensor, u: Tensor, delta: Tensor, B: Tensor, C: Tensor) -> Tensor:
    """mamba-ssm knows no heads, and wants the tokens last."""
    head_size = u.shape[-1]
    A = A.expand(-1, B.shape[-1]).repeat_interleave(head_size, dim=0)
    delta = delta.repeat_interleave(head_size, dim=-1)
    x, delta, B, C = (t.mT.contiguous() for t in (u.flatten(2), delta, B, C))
    return selective_scan_fn(x, delta, A, B, C).mT


scan = partial(in_each_direction, _one_direction)
