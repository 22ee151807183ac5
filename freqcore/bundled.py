"""The files that come with FreqLab."""

from pathlib import Path


def bundled(folder: str) -> Path:
    """assets/ or checkpoints/. A wheel prefixes their names, which are too common to claim."""
    root = Path(__file__).resolve().parent.parent
    installed = root / f"freqlab_{folder}"
    return installed if installed.is_dir() else root / folder


def shipped(method: str) -> Path:
    """The weights that come with FreqLab."""
    return bundled("checkpoints") / f"{method}.safetensors"
