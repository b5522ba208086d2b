"""Gathers samples into batches, with their targets already matched to anchors, and loads them ahead."""

import itertools
import signal
from collections.abc import Generator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.model.head import Head
from yolomg.model.matching import Matches, match_anchors
from yolomg.samples.augment import Sample
from yolomg.samples.sampler import Sampler


class Batch(NamedTuple):
    frames: Tensor
    """(N, H, W, 3) uint8: a quarter of the bytes that floats would send to the device."""
    maps: Tensor
    matches: list[Matches]

    def to(self, device: torch.device) -> "Batch":
        def move(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=device.type == "cuda")

        return Batch(move(self.frames), move(self.maps), [Matches(*map(move, level)) for level in self.matches])


def join(samples: Sequence[Sample], across: int) -> Sample:
    """Crops side by side in rows of `across`.

    Alone, a small crop lies wholly within reach of the convolutions' zero padding, which the middle of a
    frame never does. Joined crops also keep the network from judging a target by its scene.
    """
    side = len(samples[0].motion)
    rows = [samples[start : start + across] for start in range(0, len(samples), across)]
    boxes = [
        s.boxes + np.float32(side) * np.array([i % across, i // across] * 2, np.float32) for i, s in enumerate(samples)
    ]
    return Sample(
        np.vstack([np.hstack([sample.frame for sample in row]) for row in rows]),
        np.vstack([np.hstack([sample.motion for sample in row]) for row in rows]),
        np.concatenate(boxes),
        np.concatenate([sample.class_id for sample in samples]),
    )


class Batches(Dataset[Batch | InputError]):
    """Indexed by the batch's number in the run. Each process of the job gets its own part of it."""

    def __init__(self, sampler: Sampler, head: Head, world: World = SINGLE_PROCESS) -> None:
        self.sampler, self.anchors, self.strides, self.world = sampler, head.anchors.cpu().numpy(), head.strides, world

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
        frames, maps, boxes, class_ids = zip(*images, strict=True)
        levels = zip(self.anchors, self.strides, strict=True)
        matches = [match_anchors(boxes, class_ids, anchors, stride, len(maps[0])) for anchors, stride in levels]
        return Batch(torch.from_numpy(np.stack(frames)), torch.from_numpy(np.stack(maps)), matches)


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
