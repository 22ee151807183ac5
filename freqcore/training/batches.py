"""Each step's batch. It follows from the seed and the step, whichever process draws it."""

import os
import sys
from collections.abc import Generator
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from torch.utils.data import DataLoader, Dataset

from freqcore.training.task import Task
from freqcore.training.workers import Workers

_MOST_HELPERS = 6


@dataclass
class _Batches(Dataset[Any]):
    task: Task
    seed: int
    rank: int

    def __getitem__(self, step: int) -> Any:
        return self.task.batch(np.random.default_rng([self.seed, step, self.rank]))


def batches(task: Task, seed: int, first_step: int, workers: Workers) -> Generator[Any, None, None]:
    """A GPU leaves cores free, and would outrun one of them, so there others draw ahead of it."""
    drawn, steps, helpers = _Batches(task, seed, workers.rank), count(first_step), _helpers(workers)
    if not helpers:
        yield from map(drawn.__getitem__, steps)
    else:
        yield from DataLoader(
            drawn, None, sampler=steps, num_workers=helpers, collate_fn=lambda batch: batch,
            multiprocessing_context="fork",
        )  # fmt: skip


def _helpers(workers: Workers) -> int:
    if workers.device.type == "cpu" or sys.platform != "linux":  # Only a fork shares the data.
        return 0
    return min(_MOST_HELPERS, len(os.sched_getaffinity(0)) // workers.count - 1)
