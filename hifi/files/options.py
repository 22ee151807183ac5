"""What a file of bare arrays may leave unsaid."""

from dataclasses import dataclass
from typing import Literal, get_args

from freqcore import InputError
from freqcore.files.arrays import axis_names

Domain = Literal["image", "kspace"]
Stack = Literal["slices", "coils"]
Shift = Literal["none", "kspace", "image", "both"]

AXES = ("slice", "coil", "row", "column", "complex")


@dataclass(frozen=True)
class VolumeOptions:
    """None leaves a choice to the reader. A volume's notes tell what it assumed."""

    variable: str | None = None  # Which array, in a file of several.
    domain: Domain | None = None  # What complex values are.
    stack: Stack | None = None  # What the layers of a complex 3-D array are.
    axes: str | None = None  # Each axis in order, from `AXES`, as in "slice,row,column,coil".
    shift: Shift | None = None  # What was saved without its FFT shift.

    def __post_init__(self) -> None:
        for name, kind in (("domain", Domain), ("stack", Stack), ("shift", Shift)):
            if getattr(self, name) not in (None, *get_args(kind)):
                raise InputError(f"The {name} is one of {', '.join(get_args(kind))}.")
        if self.axes:
            axis_names(self.axes, AXES)
