"""M3SR: its blocks, the published network, ours, and their faster forms."""

from freqcore.network import Family
from m3sr.network.compact import CompactM3SR, PerPixel
from m3sr.network.config import PRESETS, Config
from m3sr.network.fast import FAST
from m3sr.network.published import M3SR
from m3sr.network.quantiles import QuantileConfig, Quantiles
from m3sr.network.unet import SpectralNetwork

__all__ = ["FAMILY", "M3SR", "PRESETS", "CompactM3SR", "Config", "SpectralNetwork", "build"]


def build(config: Config) -> SpectralNetwork:
    if not config.head_width:
        return M3SR(config)
    return CompactM3SR(config) if config.width else PerPixel(config)


FAMILY = Family(SpectralNetwork.name, Config, build, FAST)
QUANTILES = Family(Quantiles.name, QuantileConfig, Quantiles, FAST)
