"""The papers' claims, tested by training each variant alike from several seeds."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import nn

import hifi
import hifi.files.dataset
import hifi.training.task
import m3sr
import m3sr.files.dataset
import m3sr.training.task
from freqcore.checkpoint import Checkpoint
from freqcore.speed import faster
from freqcore.training import Budget, Task, resume_path_for, train
from freqlab.lessons.ablations import BANDS, effects, error_by_band
from freqlab.tables import Row
from hifi.files.manifest import read_anatomy
from hifi.network import FAMILY
from hifi.training.quick import QuickTask, start_from_zero_filling
from studies.variants import VARIANTS

# Small layers take a higher rate, and gain nothing from bfloat16.
_NARROWED = {"learning_rate": 5e-3, "bfloat16": False}


class Mri:
    recipe = hifi.training.task.RECIPES["quick"].changed(**_NARROWED)

    def __init__(self, data: Path) -> None:
        train, val, test = (
            hifi.files.dataset.read_split(data, x) for x in ("train", "val", "test")
        )
        self.task: Task = QuickTask(
            [*train.values()], [*val.values()], self.recipe.batch_size, (4, 8)
        )
        anatomy = read_anatomy(data)
        self.test = [x for k in test if anatomy.get(k, "brain") == "brain" for x in test[k]][::2]

    def score(self, network: nn.Module) -> dict[str, Any]:
        network = faster(network, FAMILY.swaps)

        def errors(acceleration: float) -> Iterator[np.ndarray]:
            for image in self.test:
                mask = hifi.make_mask("equispaced", image.shape, acceleration)
                yield abs(hifi.reconstruct(hifi.to_kspace(image), mask, method=network)) - image

        return _scores(errors(4)) | {"psnr_8x": _scores(errors(8))["psnr"]}


class Spectral:
    recipe = m3sr.training.task.RECIPES["quick"].changed(**_NARROWED)

    def __init__(self, data: Path) -> None:
        train, val = ([*m3sr.files.dataset.read_split(data, x).values()] for x in ("train", "val"))
        self.task: Task = m3sr.training.task.SpectralTask(train, val, self.recipe.batch_size)
        self.test = m3sr.files.dataset.read_split(data, "test").values()

    def score(self, network: nn.Module) -> dict[str, Any]:
        errors = (m3sr.reconstruct(rgb, method=network).clip(0, 1) - x for rgb, x in self.test)
        return _scores(np.moveaxis(error, -1, 0) for error in errors)


def ablations(
    mri_data: Path, spectral_data: Path, folder: Path, mri_steps: int = 1800,
    spectral_steps: int = 800, seeds: int = 3,
) -> Iterator[Row]:  # fmt: skip
    """Train and score the runs that FOLDER lacks, and write FOLDER/ablations.json."""
    folder.mkdir(parents=True, exist_ok=True)
    steps = {"mri": mri_steps, "spectral": spectral_steps}
    problems: dict[str, Mri | Spectral] = {
        "mri": Mri(mri_data),
        "spectral": Spectral(spectral_data),
    }
    results: dict[str, Any] = {
        key: {"steps": steps[key], "bands": BANDS, "variants": {}} for key in problems
    }
    runs = [(key, name, seed) for seed in range(seeds) for key in steps for name in VARIANTS[key]]
    # Copies of this command share the work: each first passes over what another has begun.
    for patience, (key, name, seed) in product((0, -1), runs):
        path = folder / f"{key}-{name}-{steps[key]}-{seed}"
        with suppress(Timeout), FileLock(path.with_suffix(".lock"), patience):
            if not path.with_suffix(".json").exists():
                _run(problems[key], VARIANTS[key][name].build, steps[key], seed, path)
            if patience:
                run = json.loads(path.with_suffix(".json").read_text())
                about = {"label": VARIANTS[key][name].label, "parameters": run.pop("parameters")}
                results[key]["variants"].setdefault(name, about | {"runs": []})["runs"].append(run)
    (summary := folder / "ablations.json").write_text(json.dumps(results) + "\n")
    for key in problems:
        for effect in effects(key, summary):
            row = {"problem": key, "variant": effect.label, "parameters": effect.parameters}
            row |= {"seeds": " ".join(f"{x:.2f}" for x in effect.runs)}
            row |= {"change": f"{effect.change:+.2f} ± {effect.high - effect.change:.2f}"}
            each = zip(BANDS, effect.band_change, effect.band_margin, strict=True)
            yield row | {f"error from {low:g}": f"{x:+.2f} ± {y:.2f}" for (low, _), x, y in each}


def _run(problem: Mri | Spectral, build: Any, steps: int, seed: int, path: Path) -> None:
    torch.manual_seed(seed)
    network, weights = build(), path.with_suffix(".safetensors")
    start_from_zero_filling(network)
    if not weights.exists() or resume_path_for(weights).exists():
        budget = Budget(steps=steps)  # With one validation, the last weights are those kept.
        train(network, problem.task, problem.recipe, budget, weights, seed=seed, validations=1)
    network.load_state_dict(Checkpoint.read(weights).tensors)
    run = {"seed": seed, "parameters": sum(x.numel() for x in network.parameters())}
    path.with_suffix(".json").write_text(json.dumps(run | problem.score(network.eval())))


def _scores(errors: Iterator[np.ndarray]) -> dict[str, Any]:
    """Means over pictures, in dB like the PSNR, whose peak is 1."""
    bands = np.array([error_by_band(error) for error in errors])
    return {
        "psnr": round(float(-10 * np.log10(np.square(bands).sum(1)).mean()), 3),
        "band_error": np.exp(np.log(bands).mean(0)).round(7).tolist(),
    }
