"""Which weights this server offers, and where they run."""

import os
from pathlib import Path

import torch

from freqcore.checkpoint import shipped
from freqcore.device import pick_device
from hifi.network.compact import HiFiMamba
from m3sr.network.compact import M3SR

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "true")

# The host's own weights, by method. They are set at launch; visitors cannot name a checkpoint.
checkpoints: dict[str, Path] = {}


def device() -> torch.device:
    """Where the sliders' work runs. On ZeroGPU it would use up a visitor's quota in seconds."""
    return pick_device("cpu" if ZERO_GPU else None)


def hifi_mamba() -> HiFiMamba:
    return HiFiMamba.shared(checkpoints.get("hifi-mamba", shipped("hifi-mamba")), device())


def m3sr() -> M3SR:
    return M3SR.shared(checkpoints.get("m3sr", shipped("m3sr")), device())
