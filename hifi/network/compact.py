"""Our HiFi-Mamba. The image travels beside the features, and each group corrects it."""

from collections.abc import Collection

import torch
from torch import Tensor, nn

from freqcore.layers import Trace, record
from hifi.network.config import Config
from hifi.network.parts import DataConsistency, Embedding, Group, MriNetwork, Readout
from hifi.physics.coils import root_sum_of_squares
from hifi.physics.measurement import Measurement

# Corrections are far smaller than the image. These bring all to about unit size as features.
_CORRECTION_GAIN, _CHANGE_GAIN, _NOISE_GAIN, _UNSEEN_GAIN = 0.25, 20.0, 10.0, 0.01
_REFIT_BEFORE = (1, 2, 4, 6)  # The groups, counted from 0, that get newly fitted coil maps.
_STEPS, _LAST_STEPS = 3, 8  # Of conjugate gradients, with several coils.


class CompactHiFiMamba(MriNetwork):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        groups = range(config.groups)
        self.groups = nn.ModuleList(Group(config, i + 1) for i in groups)
        # No norm: it would hide each patch's brightness, which a correction has to scale with.
        self.embeddings = nn.ModuleList(Embedding(config, 6) for _ in groups)
        self.readouts = nn.ModuleList(_quiet(Readout(config)) for _ in groups)
        self.log_distrust = nn.Parameter(torch.zeros(config.groups))
        self.consistency = DataConsistency()
        if config.doubt:
            self.misfits = nn.ModuleList(_quiet(Embedding(config, 3)) for _ in groups)
            self.doubts = nn.ModuleList(_quiet(Readout(config, 4)) for _ in groups)
            self.unseen = _quiet(Readout(config, 1))

    def forward(
        self, measurement: Measurement, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        config, measurement = self.config, self.starting_from(measurement)
        # The share of the disagreement that each group repairs: all of it, when there is no noise.
        distrust = self.log_distrust.exp().view(-1, 1, 1, 1, 1)
        trust = ("consistency" not in silence) / (1 + distrust * _noise(measurement) ** 2)
        image = measurement.first_estimate()  # Complex (b, layers, H, W)
        change, residual, features = 0 * image, 0 * image, None
        for index, group in enumerate(self.groups):
            if measurement.coils > 1 and index in _REFIT_BEFORE:
                measurement, image = measurement.refitted(image, folds=config.doubt)
            if config.remove_phase and config.refine_phase and index and index % 2 == 0:
                measurement, (image, change) = measurement.rephased(image, change)

            features = self.embeddings[index](_planes(measurement, image, change), onto=features)
            if config.doubt:
                features = self.misfits[index](_misfit(measurement, image, residual), onto=features)
            features = group(features, trace, silence)  # (b, H/P, W/P, C)

            front, folded, doubt = image[:, :1], image[:, 1:], None
            correction = torch.view_as_complex(self.readouts[index](features, image))
            if config.doubt:
                doubt, folded = _doubt(self.doubts[index](features, image), folded)
            image = torch.cat([front + _CORRECTION_GAIN * correction, folded], dim=1)

            if "consistency" not in silence:
                steps = _STEPS if index + 1 < config.groups else _LAST_STEPS
                change, residual = self.consistency(measurement, image, doubt, steps)
                image = image + trust[index] * change
            if trace is not None:
                estimate = measurement.image(image, trust[index])
                record(trace, f"group{index + 1}", {"estimate": estimate})

        unseen = None
        if config.doubt:
            unseen = _UNSEEN_GAIN * _bounded_exp(self.unseen(features, image)[..., 0], 6)
        return measurement.image(image, trust[-1], None if "consistency" in silence else unseen)


def _planes(measurement: Measurement, image: Tensor, change: Tensor) -> Tensor:
    """(b, H, W, 6): the image, its last change, what symmetry would add, and the stated noise."""
    front, changed = image[:, 0], _CHANGE_GAIN * change[:, 0]
    mirrored = torch.zeros_like(front.real)
    if measurement.coils == 1:
        # If the image is real once its phase is out, its imaginary part is aliasing, and tells
        # what the mirror images of the acquired samples hold.
        mirrored = _CHANGE_GAIN * measurement.encoding.normal(1j * image.imag)[:, 0].real
    noise = _noise(measurement)[:, 0].expand(front.shape)
    return torch.stack([front.real, front.imag, changed.real, changed.imag, mirrored, noise], -1)


@torch.no_grad()
def _misfit(measurement: Measurement, image: Tensor, residual: Tensor) -> Tensor:
    """(b, H, W, 3): what the maps left unexplained, the folded layer, and 1 for many coils."""
    left = (root_sum_of_squares(residual) + 1e-3).log() / 2 + 2
    folded = _NOISE_GAIN * root_sum_of_squares(image[:, 1:])
    return torch.stack([left, folded, torch.full_like(left, measurement.coils > 1)], dim=-1)


def _doubt(planes: Tensor, folded: Tensor) -> tuple[Tensor, Tensor]:
    """How far each layer's real and imaginary parts may be off; and what to keep of a fold."""
    doubt, of_fold, kept = planes.split([2, 1, 1], dim=-1)
    if folded.numel():
        doubt = torch.cat([doubt, of_fold.expand_as(doubt) - 1.5], dim=1)
        folded = kept[..., 0].sigmoid() * folded
    return _bounded_exp(doubt, 4), folded


def _bounded_exp(x: Tensor, bound: float) -> Tensor:
    return (bound * (x / bound).tanh()).exp()


def _noise(measurement: Measurement) -> Tensor:
    return _NOISE_GAIN * measurement.noise


@torch.no_grad()
def _quiet(module: nn.Module) -> nn.Module:
    """Start near zero, so that an untrained network is about zero-filling."""
    for parameter in module.parameters():
        parameter.mul_(0.05)
    return module
