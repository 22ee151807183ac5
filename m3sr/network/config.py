"""M3SR's sizes and switches. The defaults are the paper's."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from freqcore.config import Checked

Branches = Annotated[
    tuple[Literal["spatial", "frequency", "spectral"], ...],
    BeforeValidator(lambda given: given.split(",") if isinstance(given, str) else given),
]


class Config(Checked):
    width: NonNegativeInt = 31  # Of the U-Net's top level. It doubles at each of the two below.
    expansion: PositiveInt = 2  # Inner width of each scan, over its input's.
    groups: PositiveInt = 4  # G, the tokens at each pixel in the spectral branch.
    image_state: PositiveInt = 8
    spectral_state: PositiveInt = 16
    branches: Branches = Field(default=("spatial", "frequency", "spectral"), min_length=1)

    # Above zero, this builds our network in place of the published one: the U-Net only gives
    # context to a per-pixel head of this width. docs/networks.md gives the reasons.
    head_width: NonNegativeInt = 0
    # With a head and a U-Net: the linear level to which a dark photo's highlights are raised.
    brighten_to: float = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if not self.head_width and not self.width:
            raise ValueError("Without a per-pixel head, the width must be above 0")
        return self


PRESETS = {
    "shipped": Config(
        width=16, expansion=1, image_state=4, spectral_state=4, head_width=64, brighten_to=0.5
    ),
    "per-pixel": Config(width=0, head_width=64),  # The head alone, as a baseline.
    "paper": Config(),
    "narrow": Config(width=8),  # The paper's, small enough to train in minutes.
}
