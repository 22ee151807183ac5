"""MR data as a file gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hifi.physics.masks import Mask

COLUMN_ROW_SLICE = np.array([[2.0, 1], [1, 1], [0, 1]])  # The usual `Geometry.to_file`.


@dataclass(frozen=True)
class Geometry:
    """Where the slices lie in space, so that an export can be laid over its input."""

    affine: NDArray[np.float64]  # From the exported array's indices to RAS millimetres.
    to_file: NDArray[np.float64]  # The nibabel orientation from (slice, row, column) to that array.
    frames: int = 1  # Time points. Their slices follow one another.
    frame_seconds: float = 1.0
    codes: tuple[int, int] = (0, 2)  # NIfTI's names for the spaces of the qform and of `affine`.
    qform: NDArray[np.float64] | None = None  # A NIfTI's second affine, which may differ.

    @classmethod
    def unplaced(cls, steps: Sequence[float] = (1, 1, 1), frames: int = 1) -> "Geometry":
        """Slices, rows and columns this many millimetres apart, in no known place."""
        return cls(np.diag([-steps[2], -steps[1], steps[0], 1.0]), COLUMN_ROW_SLICE, frames)

    def of_slice(self, index: int, slices: int) -> "Geometry":
        """The place of one slice of a volume that has `slices` in all."""
        (axis, direction), per_frame = self.to_file[0], slices // self.frames
        move = np.eye(4)
        move[int(axis), 3] = range(per_frame)[:: int(direction)][index % per_frame]
        qform = None if self.qform is None else self.qform @ move
        return replace(self, affine=self.affine @ move, qform=qform, frames=1)


@dataclass(frozen=True)
class Volume:
    data: NDArray[Any]  # (slices, coils, H, W), float32 or complex64. k-space is centred.
    is_kspace: bool = False
    mask: Mask | None = (
        None  # What was acquired, if the data is already undersampled; (H, W) or (slices, H, W).
    )
    crop: tuple[int, int] | None = None  # The middle part of each image that is meant to be seen.
    offset: float = 0.0  # Taken off signed images, since a magnitude cannot be negative.
    geometry: Geometry | None = None
    notes: tuple[str, ...] = ()  # What was assumed or done in reading, for the user to see.
    spacing: tuple[float, float] | None = None  # Of rows and of columns, in mm.
    # Reference lines acquired apart from the image, on the grid of `data` and zero elsewhere.
    calibration: NDArray[np.complex64] | None = None
    # (coils, samples), with the covariance of the noise in one sample of `data`.
    noise_scan: NDArray[np.complex64] | None = None

    def __len__(self) -> int:
        return len(self.data)

    def describe(self) -> list[str]:
        """The notes, and what follows from the kind of data."""
        notes = list(self.notes)
        if (coils := self.data.shape[1]) > 1:
            notes.append(
                f"The data has {coils} coils. Magnitudes stand for their root sum of squares."
            )
        if self.mask is not None:
            notes.append(
                "The data is already undersampled, so it keeps its own mask. "
                "With no full k-space to compare with, there are no scores or error maps."
            )
        return notes
