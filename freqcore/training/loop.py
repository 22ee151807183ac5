"""The loop itself."""

import json
import math
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from freqcore.device import explaining_out_of_memory, has_fast_bfloat16, pick_device
from freqcore.errors import InputError
from freqcore.network import Network
from freqcore.training.state import RunState
from freqcore.training.task import Budget, Recipe, Task
from freqcore.training.workers import join_workers

_BAD_STEPS_IN_A_ROW = 20


def resume_path_for(output: Path) -> Path:
    return output.with_name(output.name + ".resume")


def train(
    network: Network[Any],
    task: Task,
    recipe: Recipe,
    budget: Budget,
    output: Path,
    *,
    seed: int = 0,
    device: str | None = None,
    validations: int | None = None,
    save_every: float = 60.0,
    earlier_runs: Sequence[dict[str, Any]] = (),
) -> None:
    """Train, keeping the weights that validate best in `output`.

    Every `save_every` seconds the whole state goes to `output` + ".resume", and the same call
    takes it up from there. With a step budget on the same CPU, the result is the same to the bit.
    """
    validations = validations or min(10, math.ceil(budget.minutes or 10))
    resume_path = resume_path_for(output)
    with join_workers(pick_device(device)) as workers, explaining_out_of_memory():
        network.to(workers.device).train()
        plan = {"config": network.config.plain(), "data": task.description, "seed": seed}
        plan |= {"recipe": recipe.plain(), "budget": asdict(budget)}
        run = RunState(network, recipe.make_optimizer(network), json.loads(json.dumps(plan)))
        run.resume(resume_path, workers)
        model = workers.averaging_gradients(network)
        compute = {"device": workers.device.type, "processes": workers.count}
        compute |= {"threads": torch.get_num_threads(), "torch": torch.__version__}

        def validate() -> None:
            scores = task.validate(network.eval())
            network.train()
            run.validations.append({"step": run.steps, **scores})
            if scores["psnr"] >= max(each["psnr"] for each in run.validations):
                network.to_checkpoint([*earlier_runs, run.record() | compute]).write(output)
            text = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
            tqdm.write(f"step {run.steps}: {text}", file=sys.stderr)

        if workers.leads and earlier_runs and not run.validations:
            run.write(resume_path)  # First, so that a run killed here can still be resumed.
            validate()  # The starting weights are the ones to beat.
        progress = budget.spent(run.steps, run.seconds)
        saved_at, bad_steps = -math.inf, 0
        bar = tqdm(
            total=1, initial=progress, mininterval=1, smoothing=0, disable=not workers.leads,
            bar_format="{l_bar}{bar}| {elapsed}<{remaining}{postfix}",
        )  # fmt: skip
        with bar:
            while progress < 1:
                if workers.leads and time.monotonic() - saved_at >= save_every:
                    run.write(resume_path)
                    saved_at = time.monotonic()

                started = time.perf_counter()
                rng = np.random.default_rng([seed, run.steps, workers.rank])
                loss = _step(model, run.optimizer, task, recipe, progress, rng, workers.device)
                run.steps += 1
                run.seconds = workers.leaders_value(run.seconds + time.perf_counter() - started)
                progress = budget.spent(run.steps, run.seconds)
                bad_steps = 0 if math.isfinite(loss) else bad_steps + 1
                if bad_steps == _BAD_STEPS_IN_A_ROW:
                    raise InputError(
                        f"Training diverged at step {run.steps}. Lower the learning rate."
                    )

                done = sum(each["step"] > 0 for each in run.validations)
                if workers.leads and (progress == 1 or progress * validations >= done + 1):
                    validate()
                    saved_at = -math.inf  # So that a resumed run knows the best score so far.
                bar.n = progress
                bar.set_postfix(step=str(run.steps), loss=loss, refresh=False)
                bar.update(0)
        if workers.leads:
            resume_path.unlink(missing_ok=True)


def _step(
    model: nn.Module, optimizer: torch.optim.Optimizer, task: Task, recipe: Recipe,
    progress: float, rng: np.random.Generator, device: torch.device,
) -> float:  # fmt: skip
    """Take one step and return its loss. A step with unusable gradients is skipped, as NaN."""
    for group in optimizer.param_groups:
        group["lr"] = recipe.rate_at(progress)
    optimizer.zero_grad()
    with torch.autocast(device.type, torch.bfloat16, recipe.bfloat16 and has_fast_bfloat16(device)):
        loss = task.loss(model, rng, device)
    loss.backward()
    if not nn.utils.clip_grad_norm_(model.parameters(), recipe.clip, foreach=True).isfinite():
        return math.nan
    optimizer.step()
    return loss.item()
