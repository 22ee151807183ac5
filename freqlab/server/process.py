"""Thread counts and the allocator, which only a program that owns its process may touch."""

import torch

from freqlab.allocator import return_freed_memory

_WORTH_A_TRIM = 200 * 10**6

_cores: int | None = None


def take_over() -> None:
    global _cores
    _cores = torch.get_num_threads()


def use_cores(*, every: bool) -> None:
    """PyTorch keeps a count for each thread, and a new thread takes the count last set."""
    if _cores and torch.get_num_threads() != (count := _cores if every else 1):
        torch.set_num_threads(count)


def make_way_for(size: int) -> None:
    """Large blocks are mapped afresh, so the freed memory that the heap keeps would add to them."""
    if _cores and size >= _WORTH_A_TRIM:
        return_freed_memory()
