"""HiFi-Mamba's sizes and switches. The defaults are the paper's P2."""

from pydantic import Field, PositiveInt

from freqcore.config import Checked


class Config(Checked):
    width: int = Field(default=128, gt=0, multiple_of=2)  # C. Each stream has half.
    groups: PositiveInt = 6  # Each ends in data consistency.
    units: PositiveInt = 2  # In each group.
    patch: PositiveInt = 2
    inner: PositiveInt = 128  # Channels of the scan.
    state: PositiveInt = 16
    crm_expansion: PositiveInt = 6
    gate_expansion: PositiveInt = 6
    refine_kernel: PositiveInt = 7

    # The paper's ablations.
    split: bool = True  # Without the W-Laplacian split, the scan gets all frequencies.
    guidance: bool = True
    dsfa: bool = True
    crm: bool = True

    # Departures from the paper; docs/networks.md gives the reasons.
    dense_crm: bool = False
    mix: bool = False
    remove_phase: bool = False
    carry_image: bool = False  # Builds our network in place of the published one.
    refine_phase: bool = False  # Counts only with the two above.
    doubt: bool = False  # Counts only with carry_image.


PRESETS = {
    "shipped": Config(
        width=64,
        groups=8,
        units=1,
        inner=32,
        state=4,
        crm_expansion=2,
        gate_expansion=4,
        dense_crm=True,
        mix=True,
        remove_phase=True,
        carry_image=True,
        refine_phase=True,
        doubt=True,
    ),
    "p1": Config(patch=1),
    "p2": Config(),
    "narrow": Config(
        width=32, groups=4, units=1, inner=32
    ),  # P2, small enough to train in minutes.
}
