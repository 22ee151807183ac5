"""CUDA graphs. A small image takes a GPU less time than Python needs to launch its kernels."""

import threading
from collections.abc import Callable
from contextvars import Context
from dataclasses import dataclass

import torch
from torch import Tensor

_KEPT = 4  # Shapes. Each graph holds on to the memory that it works in.
_lock = threading.Lock()  # A process records one graph at a time, and a graph has one input.


@dataclass(frozen=True)
class _Recording:
    graph: "torch.cuda.CUDAGraph"
    inputs: list[Tensor]
    output: Tensor


class Replays:
    """Runs one function of GPU tensors, and records its kernels when their shapes come again.

    Its steps must follow from the shapes alone, and it may not copy to or from the CPU.
    """

    def __init__(self) -> None:
        self._recent: dict[object, _Recording | None] = {}

    @torch.inference_mode()
    def run(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        key = (torch.is_autocast_enabled("cuda"), *((x.shape, x.dtype) for x in inputs))
        with _lock, torch.cuda.device_of(inputs[0]):
            if key in self._recent:
                # With no pacer in its context, the recording cannot be paused or cancelled.
                recording = self._recent.pop(key) or Context().run(_record, function, inputs)
                self._recent[key] = recording
                for kept, given in zip(recording.inputs, inputs, strict=True):
                    kept.copy_(given)
                recording.graph.replay()
                output = recording.output.clone()
                torch.cuda.current_stream().synchronize()  # The next caller may use another.
                return output
            self._recent = dict([*self._recent.items(), (key, None)][-_KEPT:])
        return function(*inputs)


def _record(function: Callable[..., Tensor], inputs: tuple[Tensor, ...]) -> _Recording:
    kept, graph = [x.clone() for x in inputs], torch.cuda.CUDAGraph()
    function(*kept)  # Each thread sets up its own libraries, which it may not do while recording.
    with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
        return _Recording(graph, kept, function(*kept))
