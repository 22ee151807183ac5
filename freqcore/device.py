"""Where the networks run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from freqcore.errors import InputError


def pick_device(name: str | torch.device | None = None, method: object = None) -> torch.device:
    """The named device; else where `method` is, if it is a network; else $FREQLAB_DEVICE; else
    CUDA if there is one; else the CPU."""
    if name is None and isinstance(method, torch.nn.Module):
        name = next((parameter.device for parameter in method.parameters()), None)
    name = (
        name or os.environ.get("FREQLAB_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    )
    try:
        device = torch.device(name)
    except RuntimeError as error:
        raise InputError(f"Unknown device {name!r}: use cpu, cuda or cuda:N.") from error
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"FreqLab does not run on {device.type} devices: use cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"PyTorch finds no GPU called {device}.")
    return device


def has_fast_bfloat16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32, so ask for the real thing."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def explaining_out_of_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU ran out of memory. Use a smaller input or batch, or set the device to cpu."
        ) from error
