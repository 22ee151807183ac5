"""HiFi-Mamba's sizes and switches. The defaults are the paper's P2."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    width: int = 128  # C. Each stream has half.
    groups: int = 6  # Each ends in data consistency.
    units: int = 2  # In each group.
    patch: int = 2
    inner: int = 128  # Channels of the scan.
    state: int = 16
    crm_expansion: int = 6
    gate_expansion: int = 6
    refine_kernel: int = 7

    # The paper's ablations.
    split: bool = True  # Without the W-Laplacian split, the scan gets all frequencies.
    guidance: bool = True
    dsfa: bool = True
    crm: bool = True

    # Departures from the paper; docs/networks.md gives the reasons.
    dense_crm: bool = False
    mix: bool = False
    carry_image: bool = False
    remove_phase: bool = False
    refine_phase: bool = False  # Needs the two above.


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
        carry_image=True,
        remove_phase=True,
        refine_phase=True,
    ),
    "p1": Config(patch=1),
    "p2": Config(),
}
