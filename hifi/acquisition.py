"""From a volume and a choice of sampling to one slice's acquisition, and from that to an image."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from freqcore import InputError
from hifi.inputs import checked, prepare
from hifi.metrics import Scores, score
from hifi.physics.coils import simulated_maps
from hifi.physics.fourier import crop_centre, ifft2c
from hifi.physics.masks import Mask, fit_mask, make_mask
from hifi.physics.measurement import Measurement
from hifi.physics.simulation import Image, complex_noise, smooth_field, to_kspace
from hifi.reconstruction import reconstruct
from hifi.volume import Volume

MOST_SIMULATED_COILS = 32


@dataclass(frozen=True)
class Sampling:
    """How to sample. Data that is already undersampled keeps its own mask, and ignores all this."""

    mask: str | Mask = "equispaced"  # A kind for `make_mask`, or the mask itself.
    acceleration: float = 4.0
    centre_fraction: float | None = None
    seed: int = 0
    noise: float = 0.0  # Standard deviation, as a share of the slice's brightest pixel.
    phase: float = 0.0  # Size of a smooth random phase, in radians.
    coils: int = 1  # More than one simulates an array, on data that has a single coil.

    def __post_init__(self) -> None:
        if not (0 <= self.noise <= 1 and math.isfinite(self.phase) and self.seed >= 0):
            raise InputError(
                "Noise runs from 0 to 1, phase must be finite, and the seed is 0 or more."
            )
        if not 1 <= self.coils <= MOST_SIMULATED_COILS:
            raise InputError(f"A simulated array has from 1 to {MOST_SIMULATED_COILS} coils.")

    def describe(self) -> dict[str, Any]:
        """The settings that took effect, as plain values."""
        settings = {name: value for name, value in vars(self).items() if name != "coils"}
        if not isinstance(self.mask, str):
            settings = {"mask": "custom"} | {k: settings[k] for k in ("seed", "noise", "phase")}
        return settings | ({"simulated_coils": self.coils} if self.coils > 1 else {})

    def make_mask(self, shape: tuple[int, int]) -> Mask:
        """The mask, (H, W)."""
        if not isinstance(self.mask, str):
            return fit_mask(self.mask, shape)
        mask = make_mask(
            self.mask,
            shape,
            self.acceleration,
            centre_fraction=self.centre_fraction,
            seed=self.seed,
        )
        return fit_mask(mask, shape)


@dataclass(frozen=True)
class Acquisition:
    kspace: NDArray[np.complex64]  # (coils, H, W), zero outside the mask.
    mask: Mask  # (H, W)
    noise: float  # On the scale of kspace.
    reference: Image | None  # The fully sampled magnitude, if there is one.
    crop: tuple[int, int] | None
    known: dict[str, Any] = field(default_factory=dict)  # The file's calibration and noise_scan.

    def image(self, **options: Any) -> NDArray[np.complex64]:
        """The complex reconstruction, cropped like the reference. `options` go to `reconstruct`."""
        whole = reconstruct(self.kspace, self.mask, noise=self.noise, **self.known, **options)
        return whole if self.crop is None else crop_centre(whole, self.crop)

    def prepared(self, device: torch.device | str = "cpu") -> tuple[Measurement, bool]:
        """What a network takes, and whether that is transposed."""
        return prepare(*checked(self.kspace, self.mask), self.noise, device, **self.known)

    def score(self, magnitude: Image) -> Scores | None:
        """Scores whose peak is this slice's brightest pixel; None with nothing to compare to."""
        if self.reference is None or not self.reference.any():
            return None
        return score(magnitude, self.reference, float(self.reference.max()))


def acquire(volume: Volume, index: int, sampling: Sampling) -> Acquisition:
    if not 0 <= index < len(volume):
        raise InputError(f"There is no slice {index}: they run from 0 to {len(volume) - 1}.")
    data = volume.data[index]
    known = {"noise_scan": volume.noise_scan}
    known["calibration"] = None if volume.calibration is None else volume.calibration[index]
    known = {name: x for name, x in known.items() if x is not None and x.any()}
    if volume.mask is not None:
        mask = volume.mask[index] if volume.mask.ndim == 3 else volume.mask
        return Acquisition(data * mask, mask, 0.0, None, volume.crop, known)

    shape, images = data.shape[1:], coil_images(volume, index)
    mask, reference = sampling.make_mask(shape), combine_coils(images, volume.crop)
    if sampling.coils > 1 and len(data) > 1:
        raise InputError(f"The data has {len(data)} coils of its own, so none can be simulated.")
    if sampling.phase:
        turn = smooth_field(shape, 0.5, np.random.default_rng(sampling.seed))
        images = images * np.exp(1j * sampling.phase * turn)
    if sampling.coils > 1:
        images = images * simulated_maps(sampling.coils, shape).numpy()
    as_read = not sampling.phase and sampling.coils == 1
    kspace = data if volume.is_kspace and as_read else to_kspace(images)
    noise = sampling.noise * float(reference.max())
    if noise:
        rng = np.random.default_rng([sampling.seed, index])
        kspace = kspace + noise * complex_noise(kspace.shape, rng)
    return Acquisition(kspace * mask, mask, noise, reference, volume.crop, known if as_read else {})


def reference_image(volume: Volume, index: int) -> Image:
    return combine_coils(coil_images(volume, index), volume.crop)


def combine_coils(images: NDArray[Any], crop: tuple[int, int] | None = None) -> Image:
    """The root of the sum of squares of (coils, H, W), as (H, W)."""
    magnitude = np.hypot.reduce(np.abs(images), axis=0)
    return magnitude if crop is None else crop_centre(magnitude, crop)


def coil_images(volume: Volume, index: int) -> NDArray[Any]:
    data = volume.data[index]
    return ifft2c(torch.from_numpy(data)).numpy() if volume.is_kspace else data
