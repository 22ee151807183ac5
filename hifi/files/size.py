"""The sizes of MR data that are accepted."""

from freqcore import InputError
from freqcore.files.limits import BYTES_TO_READ, check_values

MIN_SIDE, MAX_SIDE, MAX_SLICES, MAX_COILS = 16, 2048, 5000, 128


def check_size(
    slices: int, coils: int, height: int, width: int, bytes_each: float = BYTES_TO_READ
) -> None:
    if not MIN_SIDE <= min(height, width) <= max(height, width) <= MAX_SIDE:
        raise InputError(
            f"a slice is {height}×{width}; each side must be from {MIN_SIDE} to {MAX_SIDE}."
        )
    if slices > MAX_SLICES:
        raise InputError(f"it has {slices:,} slices, and the limit is {MAX_SLICES:,}.")
    if coils > MAX_COILS:
        raise InputError(
            f"it has {coils} coils, and the limit is {MAX_COILS}. If they are slices, say so."
        )
    check_values((slices, coils, height, width), bytes_each)
