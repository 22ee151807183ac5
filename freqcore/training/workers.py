"""The processes that share a run: one, or as many as `torchrun` started."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


@dataclass(frozen=True)
class Workers:
    device: torch.device
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """Only the leader touches the disk, so machines need not share one."""
        return self.rank == 0

    def averaging_gradients(self, network: nn.Module) -> nn.Module:
        return DistributedDataParallel(network) if self.count > 1 else network

    def leaders_value(self, value: float) -> float:
        return float(self._broadcast(torch.tensor(value, dtype=torch.float64)))

    def leaders_bytes(self, data: bytes) -> bytes:
        size = int(self.leaders_value(len(data)))
        if size == 0:
            return b""
        buffer = torch.frombuffer(bytearray(data if self.leads else size), dtype=torch.uint8)
        return self._broadcast(buffer).numpy().tobytes()

    def _broadcast(self, tensor: Tensor) -> Tensor:
        if self.count > 1:
            tensor = tensor.to(self.device)
            distributed.broadcast(tensor, src=0)
        return tensor.cpu()


def is_first_process() -> bool:
    """Whether this process has the weights once training ends, and so should report on them."""
    return int(os.environ.get("RANK", 0)) == 0


@contextmanager
def join_workers(device: torch.device) -> Iterator[Workers]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Workers(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Workers(device, distributed.get_rank(), distributed.get_world_size())
        # One that left early could abort as it exits, and torchrun would stop the leader saving.
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
