"""freqlab train"""

import json
from argparse import Namespace
from dataclasses import asdict, replace
from typing import Any

import torch

import hifi.files.dataset
import hifi.network.config
import hifi.training.task
import m3sr.files.dataset
import m3sr.network.config
import m3sr.training.task
from freqcore import InputError
from freqcore.checkpoint import Checkpoint
from freqcore.training import Budget, Task, is_first_process, resume_path_for, train
from hifi.network.compact import HiFiMamba
from m3sr.network.compact import M3SR

_DEFAULT_MINUTES = 20.0
_PROBLEMS: dict[str, Any] = {
    "mri": (HiFiMamba, hifi.network.config.PRESETS, hifi.training.task.RECIPES),
    "spectral": (M3SR, m3sr.network.config.PRESETS, m3sr.training.task.RECIPES),
}


def run(arguments: Namespace) -> int:
    kind, presets, recipes = _PROBLEMS[arguments.problem]
    if arguments.preset not in presets:
        raise InputError(f"Unknown preset {arguments.preset!r}. Choose from {', '.join(presets)}.")
    output, unlimited = arguments.output, arguments.minutes is None and arguments.steps is None
    if output.exists() and not resume_path_for(output).exists():
        raise InputError(
            f"{output} exists, and training would overwrite it. Move it or choose another name."
        )
    budget = Budget(_DEFAULT_MINUTES if unlimited else arguments.minutes, arguments.steps)
    start = Checkpoint.read(arguments.init, kind.name) if arguments.init else None
    config = kind.load(arguments.init).config if start else presets[arguments.preset]
    config, recipe = _changed(arguments.set, config, recipes[arguments.preset])

    torch.manual_seed(arguments.seed)
    network = kind(config)
    if start:
        try:
            network.load_state_dict(start.tensors)
        except RuntimeError as error:
            raise InputError("With --set, the weights of --init no longer fit.") from error
    task = _task(arguments, recipe.batch_size)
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
        record = Checkpoint.read(output, kind.name).training[-1]
        psnr = record["validations"][-1]["psnr"]
        summary = f"Wrote {output}: step {record['steps']}, validation PSNR {psnr:.2f} dB."
        print(json.dumps(record) if arguments.json else summary)
    return 0


def _task(arguments: Namespace, batch_size: int) -> Task:
    as_published = arguments.preset in ("p1", "p2", "paper")
    if arguments.problem == "spectral":
        scenes = [
            [*m3sr.files.dataset.read_split(arguments.data, split).values()]
            for split in ("train", "val")
        ]
        return m3sr.training.task.SpectralTask(scenes[0], scenes[1], batch_size, as_published)
    volumes = [
        [*hifi.files.dataset.read_split(arguments.data, split).values()]
        for split in ("train", "val")
    ]
    acceleration = arguments.acceleration or (4.0 if as_published else None)
    return hifi.training.task.MriTask(volumes[0], volumes[1], batch_size, acceleration)


def _changed(assignments: list[str], *settings: Any) -> list[Any]:
    """Apply each NAME=VALUE to whichever of the dataclasses has that field."""
    changed = list(settings)
    for name, _, text in (assignment.partition("=") for assignment in assignments):
        owner = next((i for i, each in enumerate(changed) if name in asdict(each)), None)
        if owner is None:
            names = ", ".join(field for each in changed for field in asdict(each))
            raise InputError(f"--set knows no {name!r}. Choose from {names}.")
        old = getattr(changed[owner], name)
        try:
            if isinstance(old, bool):
                value: Any = {"true": True, "false": False}[text.lower()]
            else:
                value = tuple(text.split(",")) if isinstance(old, tuple) else type(old)(text)
        except (KeyError, ValueError) as error:
            raise InputError(
                f"--set {name} needs a value like {str(old).lower()}, not {text!r}."
            ) from error
        changed[owner] = replace(changed[owner], **{name: value})
    return changed
