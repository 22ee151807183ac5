"""M3SR as published: the U-Net takes the whole photo, and its features are the bands."""

from collections.abc import Collection

from torch import Tensor

from freqcore.layers import Conv, Trace
from m3sr.network.config import Config
from m3sr.network.unet import SpectralNetwork, UNet, padded
from m3sr.physics.colorimetry import BANDS


class M3SR(SpectralNetwork):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.embed = Conv(3, BANDS, 3, bias=False)
        self.unet = UNet(config, BANDS)
        self.project = Conv(BANDS, BANDS, 3, bias=False)

    def forward(
        self, rgb: Tensor, trace: Trace | None = None, silence: Collection[str] = ()
    ) -> Tensor:
        _, height, width, _ = rgb.shape
        x = self.embed(padded(rgb))  # (b, H, W, 31)
        cube = x + self.project(self.unet(x, trace, silence))
        return cube[:, :height, :width].float()
