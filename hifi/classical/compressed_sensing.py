"""Compressed sensing with a total-variation prior."""

import torch
from torch import Tensor

from freqcore.pacing import paced
from hifi.classical.linear import calibrated, misfit
from hifi.physics.measurement import Measurement

# Chosen on the validation data.
_STEP, _NOISE_WEIGHT = 0.06, 0.35
_ITERATIONS, _REALNESS = 160, 0.7
_COIL_ITERATIONS, _DAMPING = 40, 3.0


def compressed_sensing(measurement: Measurement) -> Tensor:
    """Minimise TV(x) + w ‖Im x‖₁ over images x, less their phase, that fit the acquired k-space.

    The solver is Chambolle and Pock's. One coil's data step is exact, so without noise every
    iterate keeps the acquired k-space. With several it is a few steps of conjugate gradients.
    """
    measurement, estimate = calibrated(measurement)
    encoding, first, one = (
        measurement.encoding,
        measurement.first_estimate(),
        measurement.coils == 1,
    )
    trust = _STEP / (_STEP + _NOISE_WEIGHT * measurement.noise)
    damping = _DAMPING * misfit(measurement, estimate)
    dual_step = 1 / (9 * _STEP)  # 9 bounds the squared norm of the gradient and Im together.
    image = leap = torch.view_as_real(estimate)  # (batch, 1, H, W, 2)
    down, across, imaginary = torch.zeros_like(image), torch.zeros_like(image), image[..., 1] * 0
    for _ in paced(range(_ITERATIONS if one else _COIL_ITERATIONS), "Iteration"):
        down[:, :, :-1].add_(leap.diff(dim=2), alpha=dual_step)
        across[:, :, :, :-1].add_(leap.diff(dim=3), alpha=dual_step)
        power = torch.addcmul(down * down, across, across)
        shrink = (power + power.flip(-1)).clamp_(min=1).rsqrt_()
        down *= shrink
        across *= shrink
        imaginary.add_(leap[..., 1], alpha=dual_step).clamp_(-_REALNESS, _REALNESS)

        descent = down + across
        descent[:, :, 1:] -= down[:, :, :-1]
        descent[:, :, :, 1:] -= across[:, :, :, :-1]
        descent[..., 1] -= imaginary
        trial = torch.view_as_complex(image.add(descent, alpha=_STEP))
        if one:
            estimate = trial + trust * (first - encoding.normal(trial))
        else:
            wanted = first - encoding.normal(estimate) + damping * (trial - estimate)
            estimate = estimate + encoding.solve(wanted, damping, 2)
        image, leap = (
            torch.view_as_real(estimate),
            torch.lerp(image, torch.view_as_real(estimate), 2),
        )
    return measurement.image(estimate, trust)
