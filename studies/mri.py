"""HiFi-Mamba away from the scoring protocol."""

from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.transform import resize

import hifi
from freqcore.bundled import bundled
from freqlab.tables import Row
from hifi.acquisition import reference_image
from hifi.evaluation import evaluate
from hifi.files import read_volume
from hifi.files.dataset import read_split
from hifi.physics.simulation import Image, complex_noise, unit_range

_SLICES = 16
_METHODS = [name for name, x in hifi.METHODS.items() if not (x.needs_coils or x.caveat)]


def _some_test_slices(data: Path) -> list[Image]:
    slices = [image for volume in read_split(data, "test").values() for image in volume]
    return slices[:: max(1, len(slices) // _SLICES)]


def _options(method: str, checkpoint: Path | None) -> dict[str, Any]:
    return {"method": method, "checkpoint": checkpoint if method == _METHODS[0] else None}


def _compare(
    images: Sequence[NDArray[Any]], checkpoint: Path | None, kind: str = "equispaced",
    acceleration: float = 4, centre: float | None = None, noise: float = 0.0,
) -> Row:  # fmt: skip
    """Each method's mean PSNR on real or complex images whose peak is about 1."""
    rng = np.random.default_rng(0)
    scores: dict[str, list[float]] = {method: [] for method in _METHODS}
    for image in images:
        mask = hifi.make_mask(kind, image.shape, acceleration, centre_fraction=centre)
        kspace = hifi.to_kspace(image) + noise * complex_noise(image.shape, rng)
        for method, each in scores.items():
            estimate = hifi.reconstruct(kspace, mask, noise=noise, **_options(method, checkpoint))
            each.append(hifi.psnr(np.abs(estimate), np.abs(image)))
    return {method: f"{np.mean(each):.2f}" for method, each in scores.items()}


def masks(data: Path, checkpoint: Path | None) -> Iterator[Row]:
    """PSNR of the network / compressed sensing / zero-filling, on slices of the test split."""
    slices = _some_test_slices(data)
    for phase, mask in product((False, True), hifi.MASKS):
        row: Row = {"phase": phase, "mask": mask}
        for acceleration in (2, 4, 8, 12):
            scores = (
                evaluate(
                    slices, acceleration, mask=mask, phase=phase, **_options(method, checkpoint)
                )
                for method in _METHODS
            )
            row[f"{acceleration}×"] = " / ".join(f"{each.psnr:.1f}" for each in scores)
        yield row


def stress(data: Path, checkpoint: Path | None) -> Iterator[Row]:
    """Other sizes, noise, contrasts and masks without a centre, on the same slices."""
    slices = _some_test_slices(data)
    changes = {
        "None": slices,
        "Transposed": [x.T for x in slices],
        "Contrast turned over": [np.sin(np.pi * x) for x in slices],
    }
    for size in ((64, 64), (128, 128), (217, 181), (640, 640)):
        changes["Resized to {}×{}".format(*size)] = [resize(x, size, order=3) for x in slices]
    for name, images in changes.items():
        yield {"change": name} | _compare(images, checkpoint)
    for noise in (0.02, 0.1):
        yield {"change": f"Noise of {noise}"} | _compare(slices, checkpoint, noise=noise)
    yield {"change": "16×"} | _compare(slices, checkpoint, acceleration=16)
    for kind in ("equispaced", "random"):
        yield {"change": f"No centre, {kind}"} | _compare(slices, checkpoint, kind, centre=0)


def unseen(checkpoint: Path | None) -> Iterator[Row]:
    """The page's examples, which come from other scanners than the training data."""
    for path in sorted((bundled("assets") / "mri").iterdir()):
        image = unit_range(reference_image(read_volume(path), 0))
        for acceleration in (4, 8):
            case = {"example": path.stem, "acceleration": acceleration}
            yield case | _compare([image], checkpoint, acceleration=acceleration)
