"""The Inside tab: both networks' real forward passes on the other tabs' inputs."""

from typing import Any

from freqlab.server.site import Tab
from freqlab.server.workers import in_turn
from freqlab.tabs.inside import common, mri, spectral
from freqlab.tabs.served import MRI, SPECTRAL, Offer


def _configs(offer: Offer) -> dict[str, Any]:
    return in_turn(lambda: {name: common.config_of(offer, name) for name in common.networks(offer)})


def _facts() -> dict[str, Any]:
    return {"mri_configs": _configs(MRI), "spectral_configs": _configs(SPECTRAL)}


TAB = Tab("Inside", (*mri.ALL, *spectral.ALL), facts=_facts)
