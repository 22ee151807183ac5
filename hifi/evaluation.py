"""The scoring protocol of docs/results.md."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hifi.methods import reconstruct
from hifi.metrics import Scores, score
from hifi.physics.masks import make_mask
from hifi.physics.simulation import Image, to_kspace


def evaluate(
    slices: Iterable[Image],
    acceleration: float,
    *,
    mask: str = "equispaced",
    phase: bool = False,
    **options: Any,
) -> Scores:
    """Mean scores over slices in [0, 1]. `options` go to `reconstruct`."""
    scores = []
    for image in slices:
        kspace = to_kspace(image * _scoring_phase(image.shape) if phase else image)
        estimate = reconstruct(kspace, make_mask(mask, image.shape, acceleration), **options)
        scores.append(score(np.abs(estimate), image))
    return Scores(*np.mean(scores, axis=0).tolist())


def _scoring_phase(shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """A fixed map that training never sees."""
    y, x = np.linspace(-1, 1, shape[0])[:, None], np.linspace(-1, 1, shape[1])
    return np.exp(
        1j * (0.7 + 1.1 * x - 0.8 * y + 1.5 * (x**2 + y**2) + 0.6 * np.sin(4 * x + 3 * y))
    )
