"""The scoring protocol of docs/results.md."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.files.splits import Split
from hifi.acquisition import Sampling, acquire, combine_coils
from hifi.files.dataset import read_slices, read_whole, split_paths
from hifi.files.manifest import read_anatomy
from hifi.metrics import Scores, score, volume_score
from hifi.physics.masks import make_mask
from hifi.physics.simulation import to_kspace
from hifi.reconstruction import reconstruct
from hifi.volume import Volume


def evaluate(
    slices: Iterable[NDArray[Any]],
    acceleration: float,
    *,
    mask: str = "equispaced",
    phase: bool = False,
    **options: Any,
) -> Scores:
    """Mean scores over slices whose peak is 1: magnitudes (H, W), or complex coil images
    (coils, H, W). `options` go to `reconstruct`."""
    scores = []
    for image in slices:
        shape, truth = image.shape[-2:], combine_coils(image) if image.ndim == 3 else image
        kspace = to_kspace(image * _scoring_phase(shape) if phase else image)
        estimate = reconstruct(kspace, make_mask(mask, shape, acceleration), **options)
        scores.append(score(np.abs(estimate), truth))
    return Scores(*np.mean(scores, axis=0).tolist())


def evaluate_volume(
    volume: Volume, acceleration: float, *, mask: str, convention: str = "slice", **options: Any
) -> Scores:
    """Scores on a file's own k-space and coils, as `freqlab mri` gives them, averaged over slices.

    The "fastmri" convention scores the whole volume at once, as `volume_score` explains.
    """
    acquisitions = (acquire(volume, i, Sampling(mask, acceleration)) for i in range(len(volume)))
    pairs = [(np.abs(each.image(**options)), each.reference) for each in acquisitions]
    estimates, references = (np.array(x) for x in zip(*pairs, strict=True))
    if convention == "fastmri":
        return volume_score(estimates, references)
    scores = [score(x, y, y.max()) for x, y in zip(estimates, references, strict=True) if y.any()]
    return Scores(*np.mean(scores, axis=0).tolist())


def subjects(
    folder: Path, split: Split, convention: str = "slice"
) -> Iterator[tuple[dict[str, Any], Callable[..., Scores]]]:
    """What a split is scored on: a description, and a function like `evaluate` less its slices.

    Magnitudes are pooled by anatomy, without and with phase. Complex data goes file by file.
    """
    anatomy, magnitudes, pooled = read_anatomy(folder), [], defaultdict(list)
    for path in split_paths(folder, split):
        volume, name = read_whole(path), path.relative_to(folder).as_posix()
        measured = np.iscomplexobj(volume.data)
        if not measured and convention == "slice":
            magnitudes.append(path)
        elif volume.data.any():
            about = {
                "anatomy": anatomy.get(path, "all"),
                "file": name,
                "coils": volume.data.shape[1],
            }
            about |= {"slices": len(volume), "phase": measured and "measured"}
            yield about, partial(evaluate_volume, volume, convention=convention)
    for path, slices in read_slices(magnitudes).items():
        pooled[anatomy.get(path, "all")].extend(slices)
    for (name, slices), phase in product(sorted(pooled.items()), (False, True)):
        about = {"anatomy": name, "file": "all", "coils": 1, "slices": len(slices), "phase": phase}
        yield about, partial(evaluate, slices, phase=phase)


def _scoring_phase(shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """A fixed map that training never sees."""
    y, x = np.linspace(-1, 1, shape[0])[:, None], np.linspace(-1, 1, shape[1])
    return np.exp(
        1j * (0.7 + 1.1 * x - 0.8 * y + 1.5 * (x**2 + y**2) + 0.6 * np.sin(4 * x + 3 * y))
    )
