"""The Inside tab: both networks' real forward passes on the other tabs' inputs."""

from typing import Any

from freqlab.server.site import Tab
from freqlab.server.workers import in_turn
from freqlab.tabs import served
from freqlab.tabs.inside import mri, spectral


def _configs() -> dict[str, Any]:
    networks = {"hifi_config": served.hifi_mamba, "m3sr_config": served.m3sr}
    return {name: in_turn(load).config for name, load in networks.items()}


TAB = Tab("Inside", (*mri.ALL, *spectral.ALL), facts=_configs)
