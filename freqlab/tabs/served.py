"""Which inputs and weights this server offers, and where they run."""

import os
from pathlib import Path

import torch

from freqcore.bundled import bundled
from freqcore.checkpoint import shipped
from freqcore.device import pick_device
from freqcore.files.record import Record
from freqlab.jobs import provenance
from freqlab.server.store import is_upload, upload_path
from hifi.network.compact import HiFiMamba
from m3sr.network import compact

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "true")
HIFI, M3SR = "hifi-mamba", "m3sr"

# The host's own weights, by method. They are set at launch; visitors cannot name a checkpoint.
checkpoints: dict[str, Path] = {}


def source(name: str, examples: dict[str, tuple[str, str]]) -> Path:
    """The file behind an example's name or an upload's token. Nothing else names a file."""
    return upload_path(name) if is_upload(name) else bundled("assets") / examples[name][1]


def record(method: str) -> Record:
    """Where a method's numbers come from."""
    return provenance(method, checkpoints.get(method))


def device() -> torch.device:
    """Where the sliders' work runs. On ZeroGPU it would use up a visitor's quota in seconds."""
    return pick_device("cpu" if ZERO_GPU else None)


def device_name() -> str:
    used = device()
    return torch.cuda.get_device_name(used) if used.type == "cuda" else used.type.upper()


def hifi_mamba() -> HiFiMamba:
    return HiFiMamba.shared(checkpoints.get(HIFI, shipped(HIFI)), device())


def m3sr() -> compact.M3SR:
    return compact.M3SR.shared(checkpoints.get(M3SR, shipped(M3SR)), device())
