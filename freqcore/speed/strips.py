"""Working through an image a few rows at a time, so that temporaries stay in the CPU's cache."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from torch import Tensor

from freqcore.memory import new_large
from freqcore.pacing import pause

STRIP_ELEMENTS = 2**21

Strip = tuple[slice, Tensor]  # Some rows, and a result for them.


def in_strips(
    function: Callable[..., Tensor], *inputs: Tensor, halo: int = 0, channels: int = 0
) -> Tensor:
    """function(*inputs), for tensors of (batch, height, width, ...). See `strips`."""
    return joined(strips(function, *inputs, halo=halo, channels=channels), inputs[0].shape[1])


def strips(
    function: Callable[..., Tensor], *inputs: Tensor, halo: int = 0, channels: int = 0
) -> Iterator[Strip]:
    """function(*inputs), from the top down.

    Each row of the result may depend on `halo` rows to either side, and no more. `channels` is the
    width of the function's widest temporary. GPUs take the image whole.
    """
    (batch, height, width), row_elements = inputs[0].shape[:3], inputs[0][:, 0].numel()
    rows = max(1, 6 * halo, STRIP_ELEMENTS // max(row_elements, batch * width * channels))
    pause()
    if rows >= height or not inputs[0].is_cpu:
        yield slice(0, height), function(*inputs)
        return
    count = -(-height // rows)
    for top, bottom in pairwise(height * index // count for index in range(count + 1)):
        pause()
        first = max(0, top - halo)
        strip = function(*(x[:, first : bottom + halo] for x in inputs))
        yield slice(top, bottom), strip[:, top - first : bottom - first]


def joined(parts: Iterable[Strip], height: int) -> Tensor:
    for rows, strip in parts:
        if strip.shape[1] == height:
            return strip
        if rows.start == 0:
            result = new_large(strip, (len(strip), height, *strip.shape[2:]))
        result[:, rows] = strip
    return result
