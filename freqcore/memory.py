"""Keeping clear of page faults, which can cost a large tensor more time than its arithmetic."""

import ctypes
import math
import os
import platform
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # From malloc.h.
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


@cache
def keep_freed_memory() -> None:
    """Have glibc keep up to 512 MB of freed memory, which it would hand back after every layer.

    This halves a network's time. It holds for the whole process, so anyone who has tuned the
    allocator through the environment is left alone.
    """
    tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not tuned:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 512 * 2**20)
        mallopt(_ARENA_MAX, 1)  # Or each of a server's threads would keep a hoard of its own.
