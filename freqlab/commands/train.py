"""freqlab train"""

import json
from argparse import Namespace
from typing import Any

import torch

import hifi.files.dataset
import hifi.network
import hifi.training.quick
import hifi.training.task
import m3sr.files.dataset
import m3sr.network
import m3sr.training.task
from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqcore.config import Checked
from freqcore.training import Budget, Task, is_first_process, resume_path_for, train

_DEFAULT_MINUTES = 20.0
_USUAL_RECIPES = {"p1": "paper", "p2": "paper", "paper": "paper", "narrow": "quick"}
_PROBLEMS: dict[str, Any] = {
    "mri": (hifi.network.FAMILY, hifi.network.PRESETS, hifi.training.task.RECIPES),
    "spectral": (m3sr.network.FAMILY, m3sr.network.PRESETS, m3sr.training.task.RECIPES),
}


def run(arguments: Namespace) -> int:
    family, presets, recipes = _PROBLEMS[arguments.problem]
    if arguments.preset not in presets:
        raise InputError(f"Unknown preset {arguments.preset!r}. Choose from {', '.join(presets)}.")
    output, unlimited = arguments.output, arguments.minutes is None and arguments.steps is None
    if output.exists() and not resume_path_for(output).exists():
        raise InputError(
            f"{output} exists, and training would overwrite it. Move it or choose another name."
        )
    budget = Budget(_DEFAULT_MINUTES if unlimited else arguments.minutes, arguments.steps)
    start = Checkpoint.read(arguments.init, family.name) if arguments.init else None
    config = family.load(start).config if start else presets[arguments.preset]
    kind = arguments.recipe or _USUAL_RECIPES.get(arguments.preset, "shipped")
    config, recipe = _changed(arguments.set, config, recipes[kind])

    torch.manual_seed(arguments.seed)
    network = family.build(config)
    if kind == "quick" and arguments.problem == "mri":
        hifi.training.quick.start_from_zero_filling(network)
    if start:  # --set may add parts, which start afresh, but must leave the others as they are.
        shapes = {name: x.shape for name, x in network.state_dict().items()}
        if any(shapes.get(name) != x.shape for name, x in start.tensors.items()):
            raise InputError("With --set, the weights of --init no longer fit.")
        network.load_state_dict(start.tensors, strict=False)
    task = _task(arguments, kind, recipe.batch_size)
    train(
        network,
        task,
        recipe,
        budget,
        output,
        seed=arguments.seed,
        device=arguments.device,
        earlier_runs=start.training if start else [],
    )
    if is_first_process():
        record = Checkpoint.read(output, family.name).training[-1]
        psnr = record["validations"][-1]["psnr"]
        summary = f"Wrote {output}: step {record['steps']}, validation PSNR {psnr:.2f} dB."
        print(json.dumps(record) if arguments.json else summary)
    return 0


def _task(arguments: Namespace, recipe: str, batch_size: int) -> Task:
    as_published = recipe == "paper"
    if arguments.problem == "spectral":
        scenes = [
            [*m3sr.files.dataset.read_split(arguments.data, split).values()]
            for split in ("train", "val")
        ]
        camera = None if as_published else m3sr.files.dataset.camera_of(arguments.data, "val")
        return m3sr.training.task.SpectralTask(
            scenes[0], scenes[1], batch_size, as_published, camera
        )
    volumes = [
        [*hifi.files.dataset.read_split(arguments.data, split).values()]
        for split in ("train", "val")
    ]
    if recipe == "quick":
        accelerations = [arguments.acceleration] if arguments.acceleration else []
        return hifi.training.quick.QuickTask(volumes[0], volumes[1], batch_size, accelerations)
    acceleration = arguments.acceleration or (4.0 if as_published else None)
    return hifi.training.task.MriTask(volumes[0], volumes[1], batch_size, acceleration)


def _changed(assignments: list[str], *settings: Checked) -> list[Any]:
    """Apply each NAME=VALUE to whichever of the settings has that field."""
    values = dict(assignment.partition("=")[::2] for assignment in assignments)
    names = [name for each in settings for name in dict(each)]
    if unknown := values.keys() - names:
        raise InputError(f"--set knows no {min(unknown)!r}. Choose from {', '.join(names)}.")
    return [
        each.changed(**{k: x for k, x in values.items() if k in dict(each)}) for each in settings
    ]
