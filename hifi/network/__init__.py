"""HiFi-Mamba: its blocks, the published network, ours, and their faster forms."""

from freqcore.network import Family
from hifi.network.compact import CompactHiFiMamba
from hifi.network.config import PRESETS, Config
from hifi.network.fast import FAST
from hifi.network.parts import MriNetwork
from hifi.network.published import HiFiMamba

__all__ = ["FAMILY", "PRESETS", "CompactHiFiMamba", "Config", "HiFiMamba", "MriNetwork", "build"]


def build(config: Config) -> MriNetwork:
    return CompactHiFiMamba(config) if config.carry_image else HiFiMamba(config)


FAMILY = Family(MriNetwork.name, Config, build, FAST)
