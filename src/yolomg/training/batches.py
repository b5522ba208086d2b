"""Gathers samples into batches, with their targets already assigned by the head, and loads them ahead."""

import itertools
import multiprocessing
import signal
from collections.abc import Generator
from copy import deepcopy
from typing import NamedTuple, cast

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.model.head import Head
from yolomg.samples.sample import Sample, join
from yolomg.samples.sampler import Sampler
from yolomg.training.config import TrainConfig


class Batch(NamedTuple):
    frames: Tensor
    """(N, H, W, 3) uint8: a quarter of the bytes that floats would send to the device."""
    maps: Tensor
    targets: dict[str, Tensor]
    """As the head assigned them."""

    def to(self, device: torch.device) -> "Batch":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=device.type == "cuda")

        return Batch(move(self.frames), move(self.maps), {key: move(t) for key, t in self.targets.items()})


class Batches(Dataset[Batch | InputError]):
    """Indexed by the batch's number in the run. Each process of the job gets its own part of it."""

    def __init__(self, sampler: Sampler, head: Head, world: World = SINGLE_PROCESS) -> None:
        self.sampler, self.head, self.world = sampler, deepcopy(head).cpu(), world
        self.config = cast(TrainConfig, sampler.config)

    def images(self, number: int) -> list[Sample]:
        config = self.config
        share = config.batch // self.world.size
        first = number * config.batch + self.world.rank * share
        samples = [self.sampler[position] for position in range(first, first + share)]
        if not config.joined:
            return samples
        return [join(samples[start : start + 4], 2) for start in range(0, share, 4)]

    def batch(self, number: int) -> Batch:
        images = self.images(number)
        frames, maps = np.stack([image.frame for image in images]), np.stack([image.motion for image in images])
        return Batch(torch.from_numpy(frames), torch.from_numpy(maps), self.head.assign(images))

    def __getitem__(self, number: int) -> Batch | InputError:
        try:
            return self.batch(number)
        except InputError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.


def start_worker(_: int) -> None:
    """Ctrl-C and SLURM signal every process. The trainer must save first, and then it stops its workers."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(0)


def load(
    batches: Batches, first: int, workers: int, device: torch.device, context: str | None = None
) -> Generator[Batch, None, None]:
    """An endless stream, the same for any number of workers."""
    # Left to itself, the loader would fix the process's start method and draw on torch's global generator.
    context = context or multiprocessing.get_start_method(allow_none=True) or multiprocessing.get_all_start_methods()[0]
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(first),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=start_worker,
        multiprocessing_context=context if workers else None,
        generator=torch.Generator(),
    )
    iterator = iter(loader)
    try:
        for batch in iterator:
            if isinstance(batch, InputError):
                raise batch
            yield batch.to(device)
    finally:
        if workers:  # They ignore the SIGTERM that would end them at exit, so a failure would hang the job.
            iterator._shutdown_workers()  # type: ignore[attr-defined]
