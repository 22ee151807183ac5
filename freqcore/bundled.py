"""The files that come with FreqLab."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """A folder such as assets/. A wheel prefixes its name, which is too common to claim."""
    root = Path(__file__).resolve().parent.parent
    installed = root / f"freqlab_{folder}"
    return installed if installed.is_dir() else root / folder


def shipped(method: str) -> Path:
    """The weights that come with FreqLab."""
    return bundled("checkpoints") / f"{method}.safetensors"
