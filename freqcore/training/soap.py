"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of each weight matrix's gradients."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_STEPS_BETWEEN_REFRESHES = 20
_SIDES = ("rows", "columns")


class Soap(torch.optim.Optimizer):
    """A convolution counts as an (outputs, everything else) matrix. Vectors get plain Adam."""

    def __init__(
        self, parameters: Iterable[Any], lr: float, weight_decay: float = 0.0,
        betas: tuple[float, float] = (0.95, 0.99),
    ) -> None:  # fmt: skip
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "betas": betas})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    gradient = weight.grad.flatten(1) if weight.ndim > 1 else weight.grad
                    direction = _direction(self.state[weight], gradient, *group["betas"])
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(direction.view(weight.shape), alpha=group["lr"])


def _direction(state: dict[str, Tensor], gradient: Tensor, beta1: float, beta2: float) -> Tensor:
    is_matrix = gradient.ndim == 2
    if not state:
        state.update(step=torch.zeros(()), mean=gradient * 0, power=gradient * 0)
        for side, size in zip(_SIDES, gradient.shape, strict=True) if is_matrix else ():
            state[f"{side}_covariance"] = gradient.new_zeros(size, size)
            state[f"{side}_basis"] = torch.eye(size, device=gradient.device)
    step = int(state["step"].add_(1))

    rotated = state["rows_basis"].T @ gradient @ state["columns_basis"] if is_matrix else gradient
    state["mean"].lerp_(rotated, 1 - beta1)
    state["power"].lerp_(rotated.square(), 1 - beta2)
    spread = (state["power"] / (1 - beta2**step)).sqrt_().add_(1e-10)
    direction = state["mean"] / spread.mul_(1 - beta1**step)
    if not is_matrix:
        return direction

    direction = state["rows_basis"] @ direction @ state["columns_basis"].T
    for side, factor in zip(_SIDES, (gradient, gradient.T), strict=True):
        state[f"{side}_covariance"].addmm_(factor, factor.T, beta=beta2, alpha=1 - beta2)
    if step % _STEPS_BETWEEN_REFRESHES == 0:
        _refresh_bases(state)
    return direction


def _refresh_bases(state: dict[str, Tensor]) -> None:
    """Move both bases one power iteration on, and carry the moments along."""
    for axis, side in enumerate(_SIDES):
        covariance, old = state[f"{side}_covariance"], state[f"{side}_basis"]
        image = covariance @ old
        by_eigenvalue = (old * image).sum(0).argsort(descending=True, stable=True)
        new = torch.linalg.qr(image[:, by_eigenvalue]).Q.contiguous()
        change = new.T @ old
        state[f"{side}_basis"] = new
        for name, matrix in (("mean", change), ("power", change.square())):
            state[name] = state[name] @ matrix.T if axis else matrix @ state[name]
