"""Which back end runs a scan."""

import logging
import os

import torch
from torch import Tensor

from freqcore.errors import InputError
from freqcore.scan.operator import MODULES, backend_module, scan_with

_GPU_KERNELS = ("triton", "mamba-ssm")  # In order of preference.
_TOLERANCE = 1e-3  # Of the largest value.
# Tokens, directions, heads and decay rates of a head, as each network's scans have them.
_TRIALS = ((203, 1, 24, 5), (70, 4, 2, 1))

_trusted: dict[tuple[torch.device, bool], str] = {}


def choose(backend: str, device: torch.device, precision: torch.dtype, gradients: bool) -> str:
    if backend == "auto":
        backend = _automatic(device, gradients) if precision == torch.float32 else "torch"
    if backend not in MODULES:
        raise InputError(f"Unknown scan backend {backend!r}. Choose from {', '.join(MODULES)}.")
    if backend != "torch" and (
        precision != torch.float32 or (backend == "numba" and device.type != "cpu")
    ):
        raise InputError(f"The {backend} scan cannot run in {precision} on {device}.")
    return backend


def _automatic(device: torch.device, gradients: bool) -> str:
    if device.type != "cuda":
        return "numba" if device.type == "cpu" else "torch"
    return os.environ.get("FREQLAB_GPU_SCAN") or trusted_kernel(device, gradients)


def trusted_kernel(device: torch.device, gradients: bool) -> str:
    """The first GPU kernel that agrees with plain PyTorch on this device, or else "torch"."""
    if (key := (device, gradients)) not in _trusted:
        _trusted[key] = next((name for name in _GPU_KERNELS if _agrees(name, *key)), "torch")
    return _trusted[key]


def _agrees(backend: str, device: torch.device, gradients: bool) -> bool:
    try:
        backend_module(backend)
    except InputError:  # Not installed.
        return False
    try:
        for trial in _TRIALS:
            found, right = (_results(x, device, gradients, *trial) for x in (backend, "torch"))
            for x, y in zip(found, right, strict=True):
                torch.testing.assert_close(x, y, rtol=0, atol=_TOLERANCE * float(y.abs().max()))
    except Exception as error:  # A compiler or a driver can fail in any way.
        logging.getLogger(__name__).warning(
            "The %s scan failed its check on %s, so a slower one is used: %s",
            backend,
            device,
            error,
        )
        return False
    return True


def _results(
    backend: str, device: torch.device, gradients: bool, length: int, directions: int, heads: int,
    rates: int,
) -> list[Tensor]:  # fmt: skip
    """The output, and any gradients, for fixed inputs. The caller's modes and seed do not count."""
    token, generator = (2, length, directions), torch.Generator().manual_seed(0)
    shapes = [(2, length, 24), (*token, heads), (directions, heads, rates)]
    shapes += [(*token, 5), (*token, 5), (24,)]
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast(device.type, enabled=False),
    ):
        u, delta, A, B, C, D = (torch.rand(x, generator=generator, device="cpu") for x in shapes)
        inputs = [x.to(device).requires_grad_(gradients) for x in (u - 0.5, delta / 9, -A, B, C, D)]
        onward = [torch.arange(length), torch.randperm(length, generator=generator)]
        order = torch.stack([*onward, *(x.flip(0) for x in onward)][:directions]).to(device)
        y = scan_with(backend, inputs, order, softplus=False, for_backward=gradients)
        return [y.detach(), *(torch.autograd.grad(y.square().sum(), inputs) if gradients else ())]
