"""Which inputs and methods this server offers, and where they run."""

import os
from pathlib import Path
from typing import Any

import torch

import hifi.network
import m3sr.network
from freqcore.bundled import bundled
from freqcore.device import pick_device
from freqcore.methods import Method, MethodTable
from freqcore.network import Family
from freqlab.server.store import is_upload, upload_path

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "true")


class Offer:
    """A problem's methods. Weights are read once, so results, caches and hashes always agree."""

    def __init__(self, table: MethodTable, family: Family[Any, Any]) -> None:
        self.table, self._family = table, family
        self.default, self.baseline = table.default.name, table.baseline.name
        self.labels = {name: method.label for name, method in table.items()}
        self.hosts = table.added  # The host's own methods.
        self._pinned: dict[str, Method] = {}

    def use(self, checkpoint: Path | None) -> None:
        """The host's own weights for the default method. Visitors cannot name a checkpoint."""
        self._pinned[self.default] = self.table.choose(self.default, checkpoint)

    def __getitem__(self, name: str) -> Method:
        return self._pinned.get(name) or self._pinned.setdefault(name, self.table.choose(name))

    def network(self, name: str | None = None, *, fast: bool = True) -> Any:
        """The named method's, or the default's. Only the plain one has gradients."""
        return self._family.shared(self[name or self.default].weights or "", device(), fast)


MRI = Offer(hifi.METHODS, hifi.network.FAMILY)
SPECTRAL = Offer(m3sr.METHODS, m3sr.network.FAMILY)


def source(name: str, examples: dict[str, tuple[str, str]]) -> Path:
    """The file behind an example's name or an upload's token. Nothing else names a file."""
    return upload_path(name) if is_upload(name) else bundled("assets") / examples[name][1]


def file_name(path: Path) -> str:
    """Of an input: its file's, or the first of its files'."""
    return (min(path.iterdir()) if path.is_dir() else path).name


def name_of(name: str, examples: dict[str, tuple[str, str]]) -> str:
    return file_name(upload_path(name)) if is_upload(name) else examples[name][0]


def device() -> torch.device:
    """Where the sliders' work runs. On ZeroGPU it would use up a visitor's quota in seconds."""
    return pick_device("cpu" if ZERO_GPU else None)


def device_name() -> str:
    used = device()
    return torch.cuda.get_device_name(used) if used.type == "cuda" else used.type.upper()
