"""The classical baseline: compressed sensing with a total-variation prior."""

import torch
from torch import Tensor

from hifi.physics.measurement import Measurement

# Chosen on the validation slices.
_ITERATIONS, _STEP, _REALNESS, _NOISE_WEIGHT = 160, 0.06, 0.7, 0.35


def compressed_sensing(scan: Measurement) -> Tensor:
    """Minimise TV(x) + w ‖Im x‖₁ over images x, less their phase, that fit the scan.

    The phase estimate is the one that the network gets. The solver is Chambolle and Pock's. Its
    data step is exact, so without noise every iterate keeps the acquired k-space.
    """
    unphase = scan.phase.conj().resolve_conj()
    trust = _STEP / (_STEP + _NOISE_WEIGHT * scan.noise)
    dual_step = 1 / (9 * _STEP)  # 9 bounds the squared norm of the gradient and Im together.
    image = leap = torch.view_as_real(scan.zero_filled * unphase)  # (batch, H, W, 2)
    down, across, imaginary = torch.zeros_like(image), torch.zeros_like(image), image[..., 1] * 0
    for _ in range(_ITERATIONS):
        down[:, :-1].add_(leap.diff(dim=1), alpha=dual_step)
        across[:, :, :-1].add_(leap.diff(dim=2), alpha=dual_step)
        power = torch.addcmul(down * down, across, across)
        shrink = (power + power.flip(-1)).clamp_(min=1).rsqrt_()
        down *= shrink
        across *= shrink
        imaginary.add_(leap[..., 1], alpha=dual_step).clamp_(-_REALNESS, _REALNESS)

        descent = down + across
        descent[:, 1:] -= down[:, :-1]
        descent[:, :, 1:] -= across[:, :, :-1]
        descent[..., 1] -= imaginary
        trial = torch.view_as_complex(image.add(descent, alpha=_STEP)) * scan.phase
        fitted = torch.view_as_real((trial + trust * scan.disagreement(trial)) * unphase)
        image, leap = fitted, torch.lerp(image, fitted, 2)
    return torch.view_as_complex(image) * scan.phase * scan.scale
