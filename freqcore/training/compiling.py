"""Training through torch.compile, a block at a time, so that like blocks are compiled once."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from freqcore.layers import Trace
from freqcore.network import Network


@contextmanager
def compiled_blocks(network: Network[Any]) -> Iterator[None]:
    """Each shape of batch is compiled anew. Validation, with its own shapes, runs as it is."""
    compiled = torch.compile(_run, dynamic=False, fullgraph=True, mode=os.environ.get("MODE"))

    def forward(block: nn.Module, *inputs: Any) -> tuple[Tensor, Trace]:
        return (compiled if block.training else _run)(block, *inputs)

    blocks = [each for each in network.modules() if isinstance(each, network.block)]
    for block in blocks:
        block.forward = partial(forward, block)
    try:
        yield
    finally:
        for block in blocks:
            del block.forward


def _run(block: nn.Module, *inputs: Any) -> tuple[Tensor, Trace]:
    """A trace with gradients would have the backward pass work through zeros for all of it."""
    output, inside = type(block).forward(block, *inputs)
    return output, {name: x.detach() for name, x in inside.items()}
