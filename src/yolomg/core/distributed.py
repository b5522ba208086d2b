"""The processes that `torchrun` started for one job. Without it, there is only this one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

PATIENCE = timedelta(hours=6)
"""One node may stage a cache, or score long videos, for much longer than another."""


@dataclass(frozen=True)
class World:
    """Its messages are CPU tensors, so that sending them never waits for a GPU."""

    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """The main process alone prints and writes."""
        return self.rank == 0

    def all_max(self, *values: float) -> list[float]:
        """For what every process must decide alike, such as whether the time is up."""
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64)
        dist.all_reduce(shared, dist.ReduceOp.MAX)
        return shared.tolist()

    def all_gather(self, rows: np.ndarray) -> np.ndarray:
        """Every process's rows, in the order of their ranks."""
        if self.size == 1:
            return rows
        counts = self.all_max(*(len(rows) * (rank == self.rank) for rank in range(self.size)))
        parts = [torch.from_numpy(np.empty((int(count), *rows.shape[1:]), rows.dtype)) for count in counts]
        parts[self.rank] = torch.tensor(rows)
        for rank, part in enumerate(parts):
            if len(part):
                dist.broadcast(part, rank)
        return torch.cat(parts).numpy()

    def broadcast_text(self, text: str) -> str:
        return os.fsdecode(
            self.all_gather(np.frombuffer(os.fsencode(text if self.is_main else ""), np.uint8)).tobytes()
        )

    def broadcast_weights(self, network: torch.nn.Module) -> None:
        for tensor in network.state_dict().values() if self.size > 1 else ():
            shared = tensor.cpu().contiguous()
            dist.broadcast(shared, 0)
            tensor.copy_(shared)


SINGLE_PROCESS = World()


def under_torchrun() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1 and "LOCAL_RANK" in os.environ


@contextmanager
def init_distributed() -> Iterator[World]:
    if not under_torchrun():
        yield SINGLE_PROCESS
        return
    is_ours = not dist.is_initialized()  # A caller's own group is used, and left standing.
    if is_ours:
        dist.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=PATIENCE)
    world = World(dist.get_rank(), dist.get_world_size())
    try:
        if world.is_main:
            yield world
        else:
            with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere):
                yield world
    finally:
        if is_ours:
            dist.destroy_process_group()
