"""Our kernels as a PyTorch operator, so that autograd, torch.compile and FLOP counts see them.

A kernel back end has `forward`, `backward`, and `saved_shape` for what one leaves for the other.
"""

from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, library
from torch.nn import functional as F
from torch.utils.flop_counter import register_flop_formula

from freqcore.errors import InputError

MODULES = {"numba": "cpu", "torch": "reference", "triton": "triton_scan", "mamba-ssm": "mamba_scan"}

_INPUTS = "Tensor u, Tensor delta, Tensor A, Tensor B, Tensor C, Tensor D, Tensor order"
# Not `custom_op`, whose first call spends over a second importing the compiler.
library.define(
    "freqlab::scan",
    f"({_INPUTS}, str backend, bool softplus, bool for_backward) -> (Tensor, Tensor)",
)
library.define(
    "freqlab::scan_backward", f"({_INPUTS}, str backend, Tensor dy, Tensor saved) -> Tensor[]"
)


def backend_module(backend: str) -> ModuleType:
    try:
        return import_module(f"{__package__}.{MODULES[backend]}")
    except ImportError as error:
        raise InputError(
            f"The {backend} scan needs {error.name}, which cannot be imported."
        ) from error


def scan_with(
    backend: str, inputs: list[Tensor], order: Tensor, softplus: bool, for_backward: bool
) -> Tensor:
    """`inputs` are u, delta, A, B, C and D."""
    if softplus and (for_backward or backend != "numba"):
        inputs, softplus = [inputs[0], F.softplus(inputs[1]), *inputs[2:]], False
    if backend in ("torch", "mamba-ssm"):  # These bring their own gradients.
        return backend_module(backend).scan(*inputs, order)
    inputs = [x.contiguous() for x in inputs]
    return torch.ops.freqlab.scan(*inputs, order, backend, softplus, for_backward)[0]


def _room_to_save(*arguments: Any) -> Tensor:
    u, delta, _, B, *_, backend, _, for_backward = arguments
    batch, *rest = backend_module(backend).saved_shape(u, delta, B)
    return u.new_empty(batch if for_backward else 0, *rest)


@library.impl("freqlab::scan", "default")
def _scan(*arguments: Any) -> tuple[Tensor, Tensor]:
    (*inputs, backend, softplus, _), saved = arguments, _room_to_save(*arguments)
    return backend_module(backend).forward(*inputs, saved=saved, softplus=softplus), saved


@library.impl("freqlab::scan_backward", "default")
def _scan_backward(*arguments: Any) -> list[Tensor]:
    *inputs, backend, dy, saved = arguments
    return list(backend_module(backend).backward(dy, *inputs, saved=saved))


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(*inputs[:7], output[1])
    ctx.set_materialize_grads(False)
    ctx.mark_non_differentiable(output[1])
    ctx.backend = inputs[7]


def _gradients(ctx: Any, dy: Tensor, _: None) -> tuple[Tensor | None, ...]:
    *inputs, saved = ctx.saved_tensors
    found = torch.ops.freqlab.scan_backward(*inputs, ctx.backend, dy.contiguous(), saved)
    return *found, None, None, None, None


def _flops(*shapes: Any, **_: Any) -> int:
    """Each state of each channel takes three multiply-adds a token: decay, write and read."""
    return 2 * 3 * shapes[0][-1] * torch.Size(shapes[3]).numel()


library.register_autograd("freqlab::scan", _gradients, setup_context=_remember)
library.register_fake("freqlab::scan", lambda *x: (torch.empty_like(x[0]), _room_to_save(*x)))
library.register_fake("freqlab::scan_backward", lambda *x: [torch.empty_like(y) for y in x[:6]])
register_flop_formula(torch.ops.freqlab.scan)(_flops)
register_flop_formula(torch.ops.freqlab.scan_backward)(lambda *shapes, **_: 2 * _flops(*shapes))
