"""Everything that a killed run needs in order to go on as if it had not stopped."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor

from freqcore.checkpoint import Checkpoint
from freqcore.errors import InputError
from freqcore.network import Network
from freqcore.training.workers import Workers


@dataclass
class RunState:
    """No random state is kept: each step's batch follows from the seed and the step number."""

    network: Network[Any]
    optimizer: torch.optim.Optimizer
    plan: dict[str, Any]  # What was asked for, as it reads back from JSON.
    steps: int = 0
    seconds: float = 0.0
    validations: list[dict[str, float]] = field(default_factory=list)

    def record(self) -> dict[str, Any]:
        return self.plan | {
            "steps": self.steps,
            "seconds": self.seconds,
            "validations": self.validations,
        }

    def write(self, path: Path) -> None:
        checkpoint = self.network.to_checkpoint([self.record()])
        for index, moments in self.optimizer.state_dict()["state"].items():
            checkpoint.tensors.update({f"optimizer/{index}/{k}": x for k, x in moments.items()})
        checkpoint.write(path)

    def resume(self, path: Path, workers: Workers) -> None:
        """Take up the leader's saved state, if it has one."""
        data = workers.leaders_bytes(path.read_bytes() if workers.leads and path.exists() else b"")
        if not data:
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, path.name)
            copy.write_bytes(data)
            saved = Checkpoint.read(copy, self.network.name)
        (record,) = saved.training
        if changed := [key for key, value in self.plan.items() if record.get(key) != value]:
            raise InputError(
                f"{path.name} is an unfinished run with a different {' and '.join(changed)}. "
                "Repeat that run's command to finish it, or delete the file to start afresh."
            )
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name in [name for name in saved.tensors if name.startswith("optimizer/")]:
            _, index, key = name.split("/")
            moments[int(index)][key] = saved.tensors.pop(name)
        self.network.load_state_dict(saved.tensors)
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        self.steps, self.seconds = record["steps"], record["seconds"]
        self.validations = record["validations"]
