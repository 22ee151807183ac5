"""GRAPPA: each missing sample is a weighted sum of its acquired neighbours, in every coil."""

from collections import defaultdict

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from freqcore.methods import NotApplicable
from hifi.physics.calibration import centre_reach

_ROWS = 5  # The kernel's height.
_RIDGE = 50  # In units of the reference's noise. Chosen on the validation data.


def reference_columns(reference: Tensor) -> slice:
    """The fully sampled centre of (coils, H, W) k-space that is zero where not acquired."""
    reach, middle = centre_reach(reference.any((0, 1))[None], 0.49)[1], reference.shape[-1] // 2
    return slice(middle - reach, middle + reach + 1)


def filled(
    kspace: Tensor, mask: Tensor, reference: Tensor, wanted: Tensor, ridge: float = _RIDGE
) -> Tensor:
    """Fill the `wanted` columns, (W,), of (coils, H, W) k-space from the acquired one to each side.

    The weights are fitted in the centre of `reference`. Gaps of each size get their own, so the
    mask, (H or 1, W), may be uneven, and may lack the rows that an asymmetric echo lacks.
    """
    rows, lines = mask.any(1, keepdim=True), mask.any(0)
    if len(kspace) == 1 or not torch.equal(mask, rows & lines):
        raise NotApplicable("GRAPPA needs several coils, and a mask of whole columns or rows.")
    centre, kspace = reference[..., reference_columns(reference)], kspace.clone()
    acquired, missing = lines.nonzero()[:, 0], defaultdict(list)
    for column in (wanted & ~lines).nonzero()[:, 0].tolist():
        offsets = (acquired - column).tolist()
        nearest = [x for x in offsets if x < 0][-1:] + [x for x in offsets if x > 0][:1]
        if max(0, *nearest) - min(0, *nearest) < centre.shape[-1]:
            missing[tuple(nearest)].append(column)
        elif len(nearest) == 2:  # What lies past the last line, as in partial Fourier, is left.
            raise NotApplicable(
                f"GRAPPA needs a fully sampled centre wider than the mask's gaps. This one has "
                f"{centre.shape[-1]} lines, and a gap spans {nearest[1] - nearest[0] + 1}."
            )
    for kernel, columns in missing.items():
        places = list(range(-min(0, *kernel), centre.shape[-1] - max(0, *kernel)))
        sources = _neighbours(centre, places, kernel).to(torch.complex128)
        targets = rearrange(centre[..., places], "c h w -> (h w) c").to(torch.complex128)
        gram = sources.mH @ sources
        energies = torch.linalg.eigvalsh(gram)  # The least of them are noise alone.
        gram.diagonal().add_(ridge * energies[len(energies) // 8].abs() + 1e-7 * energies[-1])
        weights = torch.linalg.solve(gram, sources.mH @ targets).to(kspace.dtype)
        guesses = _neighbours(kspace, columns, kernel) @ weights
        kspace[..., columns] = rearrange(guesses, "(h w) c -> c h w", w=len(columns))
    return kspace * rows


def _neighbours(kspace: Tensor, columns: list[int], kernel: tuple[int, ...]) -> Tensor:
    """One row for each sample of these columns: the samples that its kernel covers."""
    picked = kspace[..., torch.tensor(columns)[:, None] + torch.tensor(kernel)]
    windows = F.pad(picked, (0, 0, 0, 0, _ROWS // 2, _ROWS // 2)).unfold(1, _ROWS, 1)
    return rearrange(windows, "c h w across down -> (h w) (c across down)")
