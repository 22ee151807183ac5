"""Working through an image a few rows at a time, so that temporaries stay in the CPU's cache."""

from collections.abc import Callable

import torch
from torch import Tensor

from freqcore.memory import new_large

STRIP_ELEMENTS = 2**20


def in_strips(
    function: Callable[..., Tensor], *inputs: Tensor, halo: int = 0, channels: int = 0
) -> Tensor:
    """function(*inputs), for tensors of (batch, height, width, ...).

    Each row of the result may depend on `halo` rows to either side, and no more. `channels` is the
    width of the function's widest temporary. GPUs and training take the image whole.
    """
    (batch, height, width), row_elements = inputs[0].shape[:3], inputs[0][:, 0].numel()
    rows = max(1, 6 * halo, STRIP_ELEMENTS // max(row_elements, batch * width * channels))
    if rows >= height or not inputs[0].is_cpu or torch.is_grad_enabled():
        return function(*inputs)
    for top in range(0, height, rows):
        first = max(0, top - halo)
        strip = function(*(x[:, first : top + rows + halo] for x in inputs))
        if top == 0:
            result = new_large(strip, (batch, height, *strip.shape[2:]))
        result[:, top : top + rows] = strip[:, top - first : top - first + rows]
    return result
