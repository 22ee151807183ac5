"""Zero-filling, CG-SENSE (the least-squares image, given the coil maps) and GRAPPA."""

from torch import Tensor

from hifi.physics.coils import power
from hifi.physics.fourier import fft2c, ifft2c
from hifi.physics.grappa import filled
from hifi.physics.measurement import Measurement

# Chosen on the validation data.
_ROUNDS, _ROUND_STEPS, _ROUND_DAMPING = 4, 3, 0.1
_STEPS, _DAMPING = 15, 2.0


def zero_filled(measurement: Measurement) -> Tensor:
    estimate = measurement.first_estimate()
    if measurement.coils == 1:
        return measurement.image(estimate)
    return measurement.merged(measurement.zero_filled, estimate)


def calibrated(measurement: Measurement) -> tuple[Measurement, Tensor]:
    """Refit the maps as the network does, but to a least-squares image; return that too."""
    measurement = measurement.with_centre()
    estimate = measurement.first_estimate()
    for _ in range(_ROUNDS if measurement.coils > 1 else 0):
        estimate = _improved(measurement, estimate, _ROUND_DAMPING, _ROUND_STEPS)
        measurement, estimate = measurement.refitted(estimate)
    return measurement, estimate


def cg_sense(measurement: Measurement) -> Tensor:
    measurement, estimate = calibrated(measurement)
    damping = _DAMPING * misfit(measurement, estimate)
    return measurement.image(_improved(measurement, estimate, damping, _STEPS))


def grappa(measurement: Measurement) -> Tensor:
    mask, reference = measurement.encoding.mask[0], measurement.calibration
    kspace = fft2c(measurement.zero_filled[0]) * mask
    full = filled(kspace, mask, kspace if reference is None else reference[0], ~mask.any(0))
    coil_images = ifft2c(full)[None]
    return measurement.merged(coil_images, measurement.encoding.combine(coil_images))


def misfit(measurement: Measurement, estimate: Tensor) -> Tensor:
    """The RMS of what is unexplained: noise, and the maps' errors. Regularisation follows it."""
    return power(measurement.residual(estimate)).sum(1).mean().sqrt()


def _improved(
    measurement: Measurement, estimate: Tensor, damping: Tensor | float, steps: int
) -> Tensor:
    wanted = measurement.encoding.combine(measurement.residual(estimate))
    return estimate + measurement.encoding.solve(wanted, damping, steps)
