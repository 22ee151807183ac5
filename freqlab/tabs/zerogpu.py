"""Long exports on a Space's shared GPU, of which each visitor has a few minutes a day."""

import logging
import math
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from freqcore import InputError
from freqcore.pacing import PACER
from freqlab.jobs import MriJob, Report, SpectralJob
from freqlab.server import process, tasks
from freqlab.tabs import served

Job = MriJob | SpectralJob

_WORTH_A_GPU_SECONDS = 10  # On the CPU.
# Assumed, since no GPU has been timed. A job that outruns its time is done again on the CPU.
_START_SECONDS, _SPEED_UP, _MOST_SECONDS = 4, 4, 60


def in_fork(job: Job, data: Any, output: Path, seconds: int) -> Report | str:
    """A message comes back as text, since ZeroGPU hides what its worker raises."""
    # The server's other threads and OpenMP's do not survive a fork: waiting for them would hang.
    PACER.set(None)
    process.use_cores(heavy=False)
    try:
        return job.run(data, output)
    except InputError as error:
        return str(error)


if served.ZERO_GPU:
    import spaces

    _on_gpu = spaces.GPU(duration=lambda job, data, output, seconds: seconds)(in_fork)


def run(job: Job, data: Any, output: Path, cpu_seconds: float) -> Report | None:
    """None, if the job is for the CPU: it is short, or the visitor's quota is spent."""
    if not served.ZERO_GPU or cpu_seconds < _WORTH_A_GPU_SECONDS:
        return None
    seconds = min(_MOST_SECONDS, math.ceil(_START_SECONDS + cpu_seconds / _SPEED_UP))
    with task.aside() if (task := tasks.current()) else nullcontext():
        try:
            report = _on_gpu(replace(job, device=None), data, output, seconds)
        except Exception as refusal:  # `spaces` has no exception of its own.
            logging.getLogger(__name__).warning("No GPU, so the CPU is used: %s", refusal)
            return None
    if isinstance(report, str):
        raise InputError(report)
    return report
