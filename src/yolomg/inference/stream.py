"""Pairs each frame of a stream with its map, holding only a few frames at a time."""

import time
from collections import defaultdict, deque
from collections.abc import Container, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.errors import InputError
from yolomg.core.resampling import resized
from yolomg.motion.alignment import Alignment
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.motion.stream import Motion, MotionWindow
from yolomg.video.timeline import MAX_SIDE, MIN_SIDE

AHEAD = 3
AHEAD_PIXELS = 25_000_000
"""The frames that are made ahead hold no more than this: three of 4K, and none of 8K."""


class Pair(NamedTuple):
    """A frame and its map, as the network sees them."""

    number: int
    frame: Rgb
    motion: Gray
    alignment: Alignment
    source: Rgb
    """The frame before it was scaled."""

    @property
    def size(self) -> tuple[int, int]:
        """The source's width and height."""
        return self.source.shape[1], self.source.shape[0]


class Stopwatch:
    """Seconds spent in each stage. Stages on different threads overlap."""

    def __init__(self) -> None:
        self.seconds = defaultdict[str, float](float)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        started = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - started


def copies(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Of a caller's own frames, once checked: a camera may fill the same buffer again."""
    for number, frame in enumerate(frames):
        if not is_frame(frame):
            what = f"{frame.dtype} of shape {frame.shape}" if isinstance(frame, np.ndarray) else type(frame).__name__
            raise InputError(
                f"Frame {number} is {what}. Frames are (H, W, 3) uint8 RGB arrays or (H, W) grey ones, "
                f"{MIN_SIDE} to {MAX_SIDE} px a side."
            )
        yield np.array(frame[..., 0] if frame.shape[2:] == (1,) else frame, order="C")


def is_frame(frame: object) -> bool:
    if not isinstance(frame, np.ndarray) or frame.ndim < 2:
        return False
    is_rgb = frame.shape[2:] == (3,) and frame.dtype == np.uint8
    is_grey = frame.shape[2:] in ((), (1,)) and frame.dtype.kind in "uif"
    return (is_rgb or is_grey) and fits(*frame.shape[:2])


def fits(height: int, width: int) -> bool:
    return min(width, height) >= MIN_SIDE and max(width, height) <= MAX_SIDE


def scaled(frame: Rgb, scale: float) -> Rgb:
    height, width = (round(side * scale) for side in frame.shape[:2])
    if not fits(height, width):
        raise InputError(
            f"At --scale {scale:g}, frames would be {width}×{height}. Sides must be {MIN_SIDE} to {MAX_SIDE} px."
        )
    return resized(frame, scale)


def with_maps(
    frames: Iterator[tuple[int, Rgb]],
    recipe: MotionRecipe,
    scale: float,
    stopwatch: Stopwatch,
    wanted: Container[int] | None = None,
) -> Generator[Pair, None, None]:
    """A frame comes out once the one `step` later has come in. Damage raises after the frames before it.

    Frames are scaled first, so that a recipe's blur is as wide beside a target as it was in training.
    With `wanted`, the other frames serve only as neighbours.
    """
    window, waiting, damage = MotionWindow(recipe), deque[tuple[Rgb, Rgb]](), None

    def push(number: int, source: Rgb) -> list[Motion]:
        frame, is_wanted = scaled(source, scale), wanted is None or number in wanted
        if is_wanted:
            waiting.append((frame, source))
        return window.push(number, frame, is_wanted)

    def paired(motion: Motion) -> Pair:
        frame, source = waiting.popleft()
        with stopwatch.timing("motion"):
            enlarged = enlarge(motion.map, recipe.reduce, (0, 0, frame.shape[1], frame.shape[0]))
        return Pair(motion.frame, frame, enlarged, motion.alignment, source)

    while True:
        try:
            with stopwatch.timing("decoding"):
                numbered = next(frames, None)
        except InputError as error:
            numbered, damage = None, error
        with stopwatch.timing("motion"):
            ready = push(*numbered) if numbered else list(window.finish())
        yield from map(paired, ready)
        if not numbered:
            break
    if damage:
        raise damage


def ahead(pairs: Generator[Pair, None, None]) -> Iterator[Pair]:
    """The same pairs, made on another thread while the caller works, unless they are too large to hold."""
    with closing(pairs), ThreadPoolExecutor(1) as pool:
        pair = next(pairs, None)
        room = min(AHEAD, AHEAD_PIXELS // max(pair.motion.size, pair.source.size // 3)) if pair else 0
        coming = deque[Future[Pair | None]]()
        while pair:
            coming.extend(pool.submit(next, pairs, None) for _ in range(room - len(coming)))
            yield pair
            del pair
            pair = coming.popleft().result() if coming else next(pairs, None)
