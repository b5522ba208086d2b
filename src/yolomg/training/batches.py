"""Gathers samples into batches, with their targets already assigned by the head, and loads them ahead."""

import itertools
import signal
from collections.abc import Generator
from copy import deepcopy
from typing import NamedTuple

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

    def images(self, number: int) -> list[Sample]:
        config = self.sampler.config
        share = config.batch // self.world.size
        first = number * config.batch + self.world.rank * share
        samples = [self.sampler[position] for position in range(first, first + share)]
        if not config.joined:
            return samples
        return [join(samples[start : start + 4], 2) for start in range(0, share, 4)]

    def __getitem__(self, number: int) -> Batch | InputError:
        try:
            images = self.images(number)
        except InputError as error:
            return error  # Raised in a worker, it would reach the user wrapped in a traceback.
        frames, maps = np.stack([image.frame for image in images]), np.stack([image.motion for image in images])
        return Batch(torch.from_numpy(frames), torch.from_numpy(maps), self.head.assign(images))


def start_worker(_: int) -> None:
    """Ctrl-C and SLURM signal every process. The trainer must save first, and then it stops its workers."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    cv2.setNumThreads(0)


def load(
    batches: Batches, first: int, workers: int, device: torch.device, context: str | None = None
) -> Generator[Batch, None, None]:
    """An endless stream, the same for any number of workers."""
    cv2.setNumThreads(0)
    loader = DataLoader(
        batches,
        batch_size=None,
        sampler=itertools.count(first),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=start_worker,
        multiprocessing_context=context,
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
