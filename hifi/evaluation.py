"""The scoring protocol of docs/results.md."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from freqcore.files.splits import Split
from hifi.acquisition import Sampling, acquire, combine_coils, reference_image
from hifi.files.dataset import read_whole, split_paths
from hifi.files.manifest import read_anatomy
from hifi.metrics import Scores, score, volume_score
from hifi.physics.masks import make_mask
from hifi.physics.simulation import to_kspace, unit_range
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
    return _mean(scores)


@dataclass(frozen=True)
class Subject:
    """One file. Complex data is scored on its own k-space and coils, as `freqlab mri` scores it.

    Magnitudes are rescaled slice by slice, unless the convention is "fastmri", which scores a whole
    volume at once, as `volume_score` explains.
    """

    path: Path
    volume: Volume
    about: dict[str, Any]  # Its anatomy, file, coils, slices and phase.
    convention: str
    rescaled: bool
    references: list[NDArray[Any]]  # The truth of each slice.

    def score(
        self, acceleration: float, *, mask: str, images: NDArray[Any] | None = None, **options: Any
    ) -> Scores:
        """Of `reconstruct` with these `options`, or of finished `images`, (slices, H, W)."""
        if self.rescaled:
            slices = {i: x for i, x in enumerate(self.references) if np.ptp(x)}
            if images is None:
                truths, phase = map(unit_range, slices.values()), self.about["phase"]
                return evaluate(truths, acceleration, mask=mask, phase=phase, **options)
            return _mean(
                score((images[i] - x.min()) / np.ptp(x), unit_range(x)) for i, x in slices.items()
            )
        if images is None:
            sampling, each = Sampling(mask, acceleration), range(len(self.volume))
            images = np.array(
                [abs(acquire(self.volume, i, sampling).image(**options)) for i in each]
            )
        references = np.array(self.references)
        if self.convention == "fastmri":
            return volume_score(images, references)
        return _mean(
            score(x, y, y.max()) for x, y in zip(images, references, strict=True) if y.any()
        )


def subjects(folder: Path, split: Split, convention: str = "slice") -> Iterator[Subject]:
    """Each file of a split. Magnitudes come twice: without phase, and with."""
    anatomy = read_anatomy(folder)
    for path in split_paths(folder, split):
        volume = read_whole(path)
        measured = np.iscomplexobj(volume.data)
        rescaled = not measured and convention == "slice"
        references = [reference_image(volume, index) for index in range(len(volume))]
        count = sum(bool(np.ptp(x)) for x in references) if rescaled else len(volume)
        about: dict[str, Any] = {
            "anatomy": anatomy.get(path, "all"),
            "file": path.relative_to(folder).as_posix(),
        }
        about |= {"coils": volume.data.shape[1], "slices": count}
        phases = (False, True) if rescaled else (measured and "measured",)
        for phase in phases if count and volume.data.any() else ():
            yield Subject(path, volume, about | {"phase": phase}, convention, rescaled, references)


def _mean(scores: Iterable[Scores]) -> Scores:
    return Scores(*np.mean(list(scores), axis=0).tolist())


def _scoring_phase(shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """A fixed map that training never sees."""
    y, x = np.linspace(-1, 1, shape[0])[:, None], np.linspace(-1, 1, shape[1])
    return np.exp(
        1j * (0.7 + 1.1 * x - 0.8 * y + 1.5 * (x**2 + y**2) + 0.6 * np.sin(4 * x + 3 * y))
    )
