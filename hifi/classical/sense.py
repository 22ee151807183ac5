"""Zero-filling, and CG-SENSE: the least-squares image, given the coil maps."""

from torch import Tensor

from hifi.physics.measurement import Measurement

# Chosen on the validation data.
_ROUNDS, _ROUND_STEPS, _ROUND_DAMPING = 4, 3, 0.1
_STEPS, _DAMPING = 15, 0.02


def zero_filled(measurement: Measurement) -> Tensor:
    estimate = measurement.first_estimate()
    if measurement.coils == 1:
        return measurement.image(estimate)
    return measurement.merged(measurement.zero_filled, estimate)


def calibrated(measurement: Measurement) -> tuple[Measurement, Tensor]:
    """Refit the maps as the network does, but to a least-squares image; return that too."""
    estimate = measurement.first_estimate()
    for _ in range(_ROUNDS if measurement.coils > 1 else 0):
        estimate = _improved(measurement, estimate, _ROUND_DAMPING, _ROUND_STEPS)
        measurement, estimate = measurement.refitted(estimate)
    return measurement, estimate


def cg_sense(measurement: Measurement) -> Tensor:
    measurement, estimate = calibrated(measurement)
    return measurement.image(_improved(measurement, estimate, _DAMPING, _STEPS))


def _improved(measurement: Measurement, estimate: Tensor, damping: float, steps: int) -> Tensor:
    wanted = measurement.encoding.combine(measurement.residual(estimate))
    return estimate + measurement.encoding.solve(wanted, damping, steps)
