"""Acquired k-space as the methods take it, and the way back from their estimate to an image.

An estimate is complex (batch, layers, H, W), on the standard scale, with its smooth phase left in
the encoding's maps. It has a second layer only where a method looks for anatomy that folds over.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from freqcore.methods import NotApplicable
from hifi.physics import calibration as calibrate
from hifi.physics import grappa
from hifi.physics.coils import colouring, compression, mixed, normalised, power, principal_coils
from hifi.physics.encoding import LayeredEncoding
from hifi.physics.fourier import fft2c, ifft2c
from hifi.physics.spikes import without_spikes

_LIFTING_ROUNDS, _LIFTING_MOMENTUM = 6, 0.9
_CENTRE_RIDGE = 1  # The centre is far above the noise.


@dataclass(frozen=True)
class Measurement:
    zero_filled: Tensor  # Complex (batch, coils, H, W): whitened, compressed, and free of spikes.
    encoding: LayeredEncoding
    noise: Tensor  # (batch, 1, 1, 1), the stated standard deviation of a sample.
    scale: Tensor  # (batch, 1, 1, 1), by which the input was divided.
    as_given: Tensor  # The input's own coils, zero-filled.
    unmix: Tensor | None = None  # (batch, the input's coils, coils), if the two differ.
    given_maps: Tensor | None = None  # Like `zero_filled`, if the caller knew them.
    calibration: Tensor | None = None  # Likewise, the k-space of separate reference lines.

    @property
    def coils(self) -> int:
        return self.zero_filled.shape[1]

    def to(self, device: torch.device | str) -> Self:
        moved: dict[str, Any] = {
            k: x.to(device) for k, x in vars(self).items() if torch.is_tensor(x)
        }
        encoding = LayeredEncoding(self.encoding.mask.to(device), self.encoding.maps.to(device))
        return replace(self, encoding=encoding, **moved)

    def first_estimate(self) -> Tensor:
        return self.encoding.combine(self.zero_filled)

    def residual(self, estimate: Tensor) -> Tensor:
        """F^H M (y - F S x): what each coil acquired that the estimate does not explain."""
        return self.zero_filled - self.encoding.acquired(self.encoding.expand(estimate))

    def coil_images(self, estimate: Tensor, trust: Tensor | float = 1.0) -> Tensor:
        """What each coil sees of the estimate, with its acquired k-space put back."""
        seen = self.encoding.expand(estimate)
        return seen + trust * (self.zero_filled - self.encoding.acquired(seen))

    def with_maps(self, maps: Tensor) -> Self:
        return replace(self, encoding=self.encoding.with_maps(maps))

    def with_input(self, zero_filled: Tensor) -> Self:
        """Other coil images under the same maps, as for a gradient with respect to them."""
        return replace(self, zero_filled=zero_filled, as_given=self.restored(zero_filled))

    def with_centre(self) -> Self:
        """Fill in the centre by GRAPPA, from separate reference lines, so that maps can be fitted.

        The lines themselves may have another contrast, so they cannot simply be put in.
        """
        if self.calibration is None or self.given_maps is not None:
            return self
        mask = self.encoding.mask.clone()
        mask[..., grappa.reference_columns(self.calibration[0])] = mask.any(2, keepdim=True)
        cases = zip(fft2c(self.zero_filled), self.encoding.mask, self.calibration, strict=True)
        try:
            kspace = torch.stack(
                [grappa.filled(*case, mask[0].any(0), _CENTRE_RIDGE) for case in cases]
            )
        except NotApplicable:  # Then the lines' own coarse maps have to do.
            return replace(self, given_maps=self.encoding.maps[:, 0])
        blurred = torch.stack([*map(calibrate.blurred_images, kspace.detach(), mask)])
        encoding = LayeredEncoding(mask, calibrate.coarse_maps(blurred)[:, None])
        return replace(self.with_input(ifft2c(kspace)), encoding=encoding)

    def rephased(self, *estimates: Tensor) -> tuple[Self, list[Tensor]]:
        """Move the smooth phase that is left in the first estimate into the maps."""
        turn = calibrate.smooth_phase(estimates[0][:, 0])[:, None]
        maps = self.encoding.maps * turn[:, None]
        return self.with_maps(maps), [x * turn.conj() for x in estimates]

    def refitted(self, estimate: Tensor, folds: bool = False) -> tuple[Self, Tensor]:
        """Fit the maps to the estimate so far. With `folds`, look for a second layer too."""
        coil_images, (first, *second) = self.coil_images(estimate), self.encoding.maps.unbind(1)
        guess = second[0] if second else None
        with torch.autocast("cuda" if estimate.is_cuda else "cpu", enabled=False):
            if self.given_maps is None:
                first = calibrate.fitted_maps(coil_images, estimate[:, 0])
            second = [calibrate.fold_maps(coil_images, first, guess)] if folds else []
        refitted = self.with_maps(torch.stack([first, *second], dim=1))
        return refitted, refitted.encoding.combine(coil_images)

    def image(
        self, estimate: Tensor, trust: Tensor | float = 1.0, unseen: Tensor | None = None
    ) -> Tensor:
        """The complex result, (batch, H, W), on the input's scale.

        Of several coils, its magnitude is their root sum of squares, with `trust` of the residual
        put back. `unseen`, (batch, 1, H, W), is the size of what no estimate can know, such as the
        noise in the missing lines. It has no known phase, but it adds to the magnitude.
        """
        if self.coils > 1:
            return self.merged(self.coil_images(estimate, trust), estimate, unseen)
        if unseen is not None:
            estimate = self._lifted(estimate, (power(estimate) + unseen**2).sqrt())
        return (self.restored(self.encoding.expand(estimate)) * self.scale)[:, 0]

    def merged(self, coil_images: Tensor, estimate: Tensor, unseen: Tensor | None = None) -> Tensor:
        """Several coil images as one, with the estimate's phase."""
        energy = power(self.restored(coil_images)).sum(1, keepdim=True)
        if unseen is not None:
            missing = 1 - self.encoding.mask.float().mean((1, 2)).view(-1, 1, 1, 1)
            energy = energy + unseen**2 * missing * self.as_given.shape[1] / self.coils
        maps = self.encoding.maps[:, 0]
        seen = (self.phase_reference().conj() * maps).sum(1, keepdim=True) * estimate[:, :1]
        phase = torch.where(seen == 0, 1, seen.sgn())
        return (phase * ((energy + 1e-20).sqrt() * self.scale))[:, 0]

    def phase_reference(self) -> Tensor:
        """Phase is relative: to the given maps, or else to the strongest virtual coil."""
        if self.given_maps is not None:
            return self.given_maps
        strongest = principal_coils(self.zero_filled.detach()[..., ::2, ::2])[1][:, 0]
        return strongest.conj()[..., None, None]

    def restored(self, coil_images: Tensor) -> Tensor:
        """Back to the input's own coils, with all that was set aside of them."""
        gained = coil_images - self.zero_filled
        return self.as_given + (gained if self.unmix is None else mixed(self.unmix, gained))

    def _lifted(self, estimate: Tensor, magnitude: Tensor) -> Tensor:
        """Bring one coil's estimate towards a magnitude without leaving its acquired k-space, by
        the fast Griffin-Lim iteration."""
        exact, leap = self.noise == 0, estimate
        for _ in range(_LIFTING_ROUNDS):
            lifted = leap * (magnitude * (power(leap) + 1e-6).rsqrt())
            lifted = lifted + exact * self.encoding.combine(self.residual(lifted))
            estimate, leap = lifted, lifted + _LIFTING_MOMENTUM * (lifted - estimate)
        return estimate


def measure(
    kspace: Tensor,
    mask: Tensor,
    noise: Tensor | float = 0.0,
    *,
    maps: Tensor | None = None,
    noise_scan: Tensor | None = None,
    calibration: Tensor | None = None,
) -> Measurement:
    """Prepare complex (batch, coils, H, W) k-space and its mask, (batch, H or 1, W).

    `maps` and `calibration` are shaped like the k-space, and `noise_scan` is (coils, samples).
    The scale, the coil mixing and the maps are constants as far as gradients go.
    """
    kspace = torch.where(mask[:, None], kspace, 0)
    scale = _standard_scale(kspace)
    given = kspace / scale
    acquired = torch.stack([without_spikes(each) for each in given])
    if spiked := not torch.equal(acquired, given):
        shrink = _standard_scale(acquired)
        scale, given, acquired = scale * shrink, given / shrink, acquired / shrink

    source, sampled = acquired.detach(), mask
    if calibration is not None:
        source, sampled = calibration / _standard_scale(calibration), calibration.any(1)
    blurred = torch.stack([*map(calibrate.blurred_images, source, sampled)])
    mix, unmix = _virtual_coils(blurred, noise_scan)
    if mix is not None:
        acquired, blurred = mixed(mix, acquired), mixed(mix, blurred)
        maps, calibration = (x if x is None else mixed(mix, x) for x in (maps, calibration))
    found = calibrate.coarse_maps(blurred)
    if maps is not None:
        # Where the given maps are blank, they say nothing.
        maps = torch.where(maps.any(1, keepdim=True), normalised(maps / maps.abs().max()), found)
        found = maps * calibrate.coarse_maps((maps.conj() * blurred).sum(1, keepdim=True))

    zero_filled = ifft2c(acquired)
    as_given = ifft2c(given) if spiked or mix is not None else zero_filled
    encoding = LayeredEncoding(mask, found[:, None])
    level = torch.as_tensor(noise, device=scale.device).view(-1, 1, 1, 1) / scale
    return Measurement(zero_filled, encoding, level, scale, as_given, unmix, maps, calibration)


def _standard_scale(kspace: Tensor) -> Tensor:
    """What brings the zero-filled root sum of squares to an RMS of 1/2."""
    energy = torch.view_as_real(kspace.detach()).double().square().sum((1, 2, 3, 4))
    return (2 * (energy / kspace[0, 0].numel()).sqrt()).clamp_min(1e-30).float().view(-1, 1, 1, 1)


def _virtual_coils(
    blurred: Tensor, noise_scan: Tensor | None
) -> tuple[Tensor, Tensor] | tuple[None, None]:
    """The matrix that whitens and compresses the coils, and the one that leads back."""
    if (coils := blurred.shape[1]) == 1:
        return None, None
    if noise_scan is None:
        kept = compression(blurred[..., ::2, ::2])
        return (kept, kept.mH) if kept.shape[1] < coils else (None, None)
    colour = colouring(noise_scan.cpu()).to(blurred.device)
    whiten = torch.linalg.inv(colour)
    kept = compression(mixed(whiten, blurred[..., ::2, ::2]))
    # Whitening changes the signal's size, which has to stay standard.
    gain = (power(blurred).sum() / power(mixed(whiten, blurred)).sum()).sqrt()
    return gain * kept @ whiten, colour @ kept.mH / gain
