"""The speed layer: a copy of a network whose modules give the same results sooner.

The copy is for inference. It folds weights together and works in place, so it has no gradients,
and hooks on its inner layers may not fire.
"""

from collections.abc import Iterable
from copy import deepcopy

import torch
from torch import nn

from freqcore.speed.layers import FastLinear

# Faster subclasses of plain modules. A `fold` method, where one has it, prepares its weights.
Swaps = Iterable[type[nn.Module]]


@torch.no_grad()
def faster[Module: nn.Module](network: Module, swaps: Swaps) -> Module:
    copy = deepcopy(network).eval().requires_grad_(False)
    classes: Swaps = [FastLinear, *swaps]
    for_plain = {fast.__bases__[0]: fast for fast in classes}
    for module in copy.modules():
        module.__class__ = for_plain.get(type(module), type(module))
        if fold := getattr(module, "fold", None):
            fold()
    return copy
