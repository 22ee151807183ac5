"""GRAPPA: each missing sample is a weighted sum of its acquired neighbours, in every coil."""

from collections import defaultdict

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from freqcore.methods import NotApplicable
from hifi.physics.calibration import centre_reach
from hifi.physics.fourier import fft2c, ifft2c
from hifi.physics.measurement import Measurement

_ROWS, _RIDGE = 5, 1e-3  # The kernel's height, and its regularisation. Chosen on validation data.


def grappa(measurement: Measurement) -> Tensor:
    """Fill each missing column from the acquired one on either side, with weights that are fitted
    in the fully sampled centre. Gaps of each size get their own, so the mask may be uneven."""
    mask, reference = measurement.encoding.mask[0], measurement.calibration
    if measurement.coils == 1 or len(mask) > 1:
        raise NotApplicable("GRAPPA needs several coils, and a mask of whole columns or rows.")
    kspace = fft2c(measurement.zero_filled[0]) * mask
    known, sampled = (kspace, mask) if reference is None else (reference[0], reference[0].any(0))
    reach = centre_reach(sampled.any(0, keepdim=True), 0.49)[1]
    middle = kspace.shape[-1] // 2
    centre = known[..., middle - reach : middle + reach + 1]

    acquired, missing = mask[0].nonzero()[:, 0], defaultdict(list)
    for column in (~mask[0]).nonzero()[:, 0].tolist():
        offsets = (acquired - column).tolist()
        nearest = [x for x in offsets if x < 0][-1:] + [x for x in offsets if x > 0][:1]
        if max(0, *nearest) - min(0, *nearest) < centre.shape[-1]:
            missing[tuple(nearest)].append(column)
        elif len(nearest) == 2:  # Past the last acquired column, as in partial Fourier, is left.
            raise NotApplicable(
                f"GRAPPA needs a fully sampled centre wider than the mask's gaps. This one has "
                f"{centre.shape[-1]} lines, and a gap spans {nearest[1] - nearest[0] + 1}."
            )
    for kernel, columns in missing.items():
        places = list(range(-min(0, *kernel), centre.shape[-1] - max(0, *kernel)))
        sources = _neighbours(centre, places, kernel).to(torch.complex128)
        targets = rearrange(centre[..., places], "c h w -> (h w) c").to(torch.complex128)
        gram = sources.mH @ sources
        gram.diagonal().add_(_RIDGE * gram.diagonal().real.mean())
        weights = torch.linalg.solve(gram, sources.mH @ targets).to(kspace.dtype)
        filled = _neighbours(kspace, columns, kernel) @ weights
        kspace[..., columns] = rearrange(filled, "(h w) c -> c h w", w=len(columns))
    coil_images = ifft2c(kspace)[None]
    return measurement.merged(coil_images, measurement.encoding.combine(coil_images))


def _neighbours(kspace: Tensor, columns: list[int], kernel: tuple[int, ...]) -> Tensor:
    """One row for each sample of these columns: the samples that its kernel covers."""
    picked = kspace[..., torch.tensor(columns)[:, None] + torch.tensor(kernel)]
    windows = F.pad(picked, (0, 0, 0, 0, _ROWS // 2, _ROWS // 2)).unfold(1, _ROWS, 1)
    return rearrange(windows, "c h w across down -> (h w) (c across down)")
