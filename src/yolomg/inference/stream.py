"""Pairs each frame of a stream with its map, holding only a few frames at a time."""

import time
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.errors import InputError
from yolomg.motion.alignment import Alignment
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.motion.stream import Motion, MotionStream
from yolomg.video.timeline import MAX_SIDE, MIN_SIDE

AHEAD = 3
Item = TypeVar("Item")


class Pair(NamedTuple):
    number: int
    frame: Rgb
    motion: Gray
    alignment: Alignment


class Stopwatch:
    """Seconds spent in each stage. Stages on different threads overlap."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = Counter()  # type: ignore[assignment]

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - started


def copies(frames: Iterable[Rgb]) -> Iterator[Rgb]:
    """Of a caller's own frames: a camera may fill the same buffer again."""
    for number, frame in enumerate(frames):
        shape, kind = np.shape(frame), getattr(frame, "dtype", type(frame).__name__)
        if kind != np.uint8 or shape[2:] != (3,) or not MIN_SIDE <= min(shape[:2]) <= max(shape) <= MAX_SIDE:
            raise InputError(
                f"Frame {number} is {kind} of shape {shape}. Frames are (H, W, 3) uint8 RGB arrays, "
                f"{MIN_SIDE} to {MAX_SIDE} px a side."
            )
        yield np.array(frame, order="C")


def with_maps(frames: Iterator[Rgb], recipe: MotionRecipe, watch: Stopwatch) -> Generator[Pair, None, None]:
    """A frame comes out once the one `step` later has come in. Damage raises after the frames before it."""
    stream, waiting, number, damage = MotionStream(recipe), deque[Rgb](), 0, None

    def paired(motion: Motion) -> Pair:
        height, width = waiting[0].shape[:2]
        enlarged = enlarge(motion.map, recipe.reduce, (0, 0, width, height))
        return Pair(motion.frame, waiting.popleft(), enlarged, motion.alignment)

    frame: Rgb | None = np.empty(0)
    while frame is not None:
        try:
            with watch.timing("decoding"):
                frame = next(frames, None)
        except InputError as error:
            frame, damage = None, error
        with watch.timing("motion"):
            waiting.extend([] if frame is None else [frame])
            ready = [paired(motion) for motion in (stream.finish() if frame is None else stream.push(number, frame))]
        number += 1
        yield from ready
    if damage:
        raise damage


def ahead(items: Generator[Item, None, None]) -> Iterator[Item]:
    """The same items, made on another thread while the caller works."""
    with closing(items), ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, items, None) for _ in range(AHEAD))
        while (item := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, items, None))
            yield item
