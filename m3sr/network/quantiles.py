"""The network behind the error bars: from a colour to the range of spectra that have it."""

from pydantic import PositiveInt
from torch import Tensor, nn

from freqcore.config import Checked
from freqcore.network import Network
from m3sr.network.head import COLOUR_FEATURES, SiluLayers, colour_features
from m3sr.physics.colorimetry import BANDS

LEVEL = 0.9  # The share of true values that it is trained to enclose.


class QuantileConfig(Checked):
    width: PositiveInt = 64


class Quantiles(Network[QuantileConfig]):
    name = "interval"

    def __init__(self, config: QuantileConfig) -> None:
        super().__init__(config)
        self.hidden = SiluLayers(
            nn.Linear(COLOUR_FEATURES, config.width),
            nn.SiLU(),
            nn.Linear(config.width, config.width),
            nn.SiLU(),
        )
        self.low, self.high = nn.Linear(config.width, BANDS), nn.Linear(config.width, BANDS)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        """sRGB (b, H, W, 3) to the 5% and 95% quantiles of each band, each (b, H, W, 31)."""
        features = colour_features(rgb)
        x, stops = self.hidden(features), features[..., -1:].log2()  # The pixel's brightness.
        return (self.low(x) + (stops - 0.5)).exp2(), (self.high(x) + (stops + 0.5)).exp2()
