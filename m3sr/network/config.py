"""M3SR's sizes and switches. The defaults are the paper's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    width: int = 31  # Of the U-Net's top level. It doubles at each of the two below.
    expansion: int = 2  # Inner width of each scan, over its input's.
    groups: int = 4  # G, the tokens at each pixel in the spectral branch.
    image_state: int = 8
    spectral_state: int = 16
    branches: tuple[str, ...] = ("spatial", "frequency", "spectral")

    # Above zero, the U-Net only gives context to a per-pixel head of this width, and spectra are
    # made to match the input's colour. docs/networks.md gives the reasons.
    head_width: int = 0
    # With a head and a U-Net: the linear level to which a dark photo's highlights are raised.
    brighten_to: float = 0.0


PRESETS = {
    "shipped": Config(
        width=16, expansion=1, image_state=4, spectral_state=4, head_width=64, brighten_to=0.5
    ),
    "per-pixel": Config(width=0, head_width=64),  # The head alone, as a baseline.
    "paper": Config(),
}
