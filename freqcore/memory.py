"""Keeping clear of page faults, which can cost a large tensor more time than its arithmetic."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_CACHE_LINE = 64


def new_large(like: Tensor, shape: Sequence[int]) -> Tensor:
    """like.new_empty(shape), through NumPy on the CPU.

    NumPy asks for huge pages. It also calls plain malloc, which can reuse a freed block of the
    same size, where PyTorch's aligned allocation cannot.
    """
    if not like.is_cpu:
        return like.new_empty(shape)
    size = math.prod(shape) * like.element_size()
    block = np.empty(size + _CACHE_LINE, np.uint8)
    aligned = block[-block.ctypes.data % _CACHE_LINE :][:size]
    return torch.frombuffer(aligned.data, dtype=like.dtype).resize_(tuple(shape))
