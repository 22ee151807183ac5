"""Real k-space: BART's best on the same data, and what a spike costs."""

import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

import hifi
from freqlab.tables import Row
from hifi.acquisition import combine_coils
from hifi.files.dataset import read_split

Array = NDArray[Any]

_MAPS = ("ecalib -m1 -c0", "ecalib -m2", "caldir 24")
_PRIORS = ("W:3:0:0.001", "W:3:0:0.003", "W:3:0:0.01", "T:3:0:0.01")


def write_cfl(path: Path, kspace: Array) -> None:
    coils, height, width = kspace.shape
    path.with_suffix(".hdr").write_text(f"# Dimensions\n{height} {width} 1 {coils}\n")
    kspace.astype(np.complex64).mT.tofile(path.with_suffix(".cfl"))


def run_bart(folder: str, maps: str, prior: str) -> None:
    for command in (f"{maps} kspace maps", f"pics -S -i100 -R {prior} kspace maps image"):
        subprocess.run(["bart", *command.split()], cwd=folder, check=True, capture_output=True)


def _by_bart(kspace: Array, mask: Array, maps: str, prior: str) -> Array:
    """The root sum of squares of BART's coil images, with the acquired samples put back."""
    coils, height, width = kspace.shape
    with TemporaryDirectory() as folder:
        write_cfl(Path(folder, "kspace"), kspace * mask)
        run_bart(folder, maps, prior)
        seen, image = (
            np.fromfile(Path(folder, f"{name}.cfl"), np.complex64).reshape(-1, n, width, height).mT
            for name, n in (("maps", coils), ("image", 1))
        )
    found = hifi.to_kspace((seen * image).sum(0))
    found *= np.exp(1j * np.angle(np.vdot(found * mask, kspace)))  # BART centres odd sizes its way.
    return _magnitude(np.where(mask, kspace, found))


def _magnitude(kspace: Array) -> Array:
    return combine_coils(hifi.ifft2c(torch.from_numpy(kspace)).numpy())


def _cases(data: Path) -> Iterator[tuple[Row, list[Array], Array]]:
    """Each file of the test split under each mask, with its slices' k-space."""
    for path, slices in read_split(data, "test").items():
        masks = [("equispaced", 4), ("equispaced", 8), ("clinical", 4)]
        for kind, rate in masks if len(slices[0]) > 1 else masks[:2]:
            case = {"file": path.stem, "coils": len(slices[0]), "mask": f"{kind} {rate}×"}
            yield (
                case,
                [*map(hifi.to_kspace, slices)],
                hifi.make_mask(kind, slices[0].shape[1:], rate),
            )


def bart(data: Path) -> Iterator[Row]:
    """BART's best PSNR of twelve settings. Choosing against the truth favours it."""
    for case, slices, mask in _cases(data):
        scores = {}
        for settings in product(_MAPS, _PRIORS):
            try:
                each = [hifi.psnr(_by_bart(k, mask, *settings), _magnitude(k)) for k in slices]
            except subprocess.CalledProcessError:  # ESPIRiT gives up on a narrow centre.
                continue
            scores[" ".join(settings)] = float(np.nan_to_num(np.mean(each)))
        best = max(scores, key=scores.__getitem__)
        yield case | {"psnr": scores[best], "settings": best}


def spikes(data: Path, checkpoint: Path | None) -> Iterator[Row]:
    """PSNR with a spike as high as k-space's peak on an acquired line, and so in the truth too."""
    methods = (hifi.METHODS.default.pinned(checkpoint), hifi.METHODS.baseline)
    for case, (kspace, *_), mask in _cases(data):
        lines = np.flatnonzero(mask)
        kspace[:, kspace.shape[1] // 3, lines[len(lines) // 6]] += np.abs(kspace).max((1, 2))
        truth = _magnitude(kspace)
        images = {m.name: np.abs(hifi.reconstruct(kspace, mask, method=m)) for m in methods}
        yield case | {name: f"{hifi.psnr(x, truth, truth.max()):.2f}" for name, x in images.items()}
