"""The Inside tab: both networks' real forward passes on the other tabs' inputs."""

from typing import Any

from freqlab.server.site import Tab
from freqlab.server.workers import in_turn
from freqlab.tabs.inside import mri, spectral
from freqlab.tabs.served import MRI, SPECTRAL


def _configs() -> dict[str, Any]:
    return in_turn(lambda: {"mri": MRI.network().config, "spectral": SPECTRAL.network().config})


TAB = Tab("Inside", (*mri.ALL, *spectral.ALL), facts=_configs)
