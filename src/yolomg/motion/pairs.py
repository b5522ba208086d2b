"""Pairs each frame of a stream with its map, holding only a few frames at a time."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Container, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.errors import InputError
from yolomg.core.resampling import resized
from yolomg.motion.alignment import Alignment
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.motion.window import Motion, MotionWindow
from yolomg.video.timeline import MAX_SIDE, MIN_SIDE, is_within_limits

AHEAD = 3
AHEAD_PIXELS = 25_000_000
"""The frames that are made ahead hold no more than this: three of 4K, and none of 8K."""

Pictures = TypeVar("Pictures", bound=tuple[object, ...])


class Pair(NamedTuple):
    """A frame and its map, as the network sees them."""

    number: int
    frame: Rgb
    motion: Gray
    alignment: Alignment
    source: Rgb
    """The frame before it was scaled."""
    seconds: float
    """Since the video's first frame. It rises from each frame to the next."""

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


def require_scalable(shape: tuple[int, ...], scale: float) -> None:
    height, width = (round(side * scale) for side in shape[:2])
    if not is_within_limits(height, width):
        raise InputError(
            f"At --scale {scale:g}, frames would be {width}×{height}. Sides must be {MIN_SIDE} to {MAX_SIDE} px."
        )


class Pairing:
    """Frames are scaled first, so that a recipe's blur is as wide beside a target as it was in training."""

    def __init__(
        self, recipe: MotionRecipe, scale: float, stopwatch: Stopwatch, seconds_of: Callable[[int], float]
    ) -> None:
        """`seconds_of` is asked once for each pair, by its number."""
        self.recipe, self.scale, self.stopwatch, self.seconds_of = recipe, scale, stopwatch, seconds_of
        self.window = MotionWindow(recipe)
        self.held: dict[int, tuple[Rgb, Rgb]] = {}
        """The frames that may still get a map, scaled and as they came."""

    def push(self, number: int, source: Rgb, wanted: bool = True) -> list[Pair]:
        """A frame comes out once the one `step` later has come in. One not `wanted` serves only as a neighbour."""
        ready = self.add(number, source, wanted)
        if not wanted:
            del self.held[number]
        return [self.paired(motion) for motion in ready]

    def finish(self) -> list[Pair]:
        with self.stopwatch.timing("motion"):
            rest = list(self.window.finish())
        return [self.paired(motion) for motion in rest]

    def pair_of(self, number: int, new: dict[int, Rgb]) -> Pair:
        """For a source that skips, in place of `push`. `new` is the frame and its neighbours, unless given before."""
        self.window.want(number)
        ready = [motion for given, source in new.items() for motion in self.add(given, source, wanted=False)]
        [pair] = [self.paired(motion) for motion in ready] or self.finish()
        self.held = {later: frames for later, frames in self.held.items() if later > number}
        return pair

    def add(self, number: int, source: Rgb, wanted: bool) -> list[Motion]:
        with self.stopwatch.timing("motion"):
            require_scalable(source.shape, self.scale)
            frame = resized(source, self.scale)
            self.held[number] = frame, source
            return self.window.push(number, frame, wanted)

    def paired(self, motion: Motion) -> Pair:
        frame, source = self.held.pop(motion.frame)
        with self.stopwatch.timing("motion"):
            enlarged = enlarge(motion.map, self.recipe.reduce, (0, 0, frame.shape[1], frame.shape[0]))
        return Pair(motion.frame, frame, enlarged, motion.alignment, source, self.seconds_of(motion.frame))


def with_maps(
    frames: Iterator[tuple[int, Rgb]],
    recipe: MotionRecipe,
    scale: float,
    stopwatch: Stopwatch,
    seconds_of: Callable[[int], float],
    wanted: Container[int] | None = None,
) -> Generator[Pair, None, None]:
    """Damage raises after the frames before it. With `wanted`, the other frames serve only as neighbours."""
    pairing = Pairing(recipe, scale, stopwatch, seconds_of)
    while True:
        try:
            with stopwatch.timing("decoding"):
                number, frame = next(frames)
        except StopIteration:
            break
        except InputError:
            yield from pairing.finish()
            raise
        yield from pairing.push(number, frame, wanted is None or number in wanted)
    yield from pairing.finish()


def most_pixels(pictures: tuple[object, ...]) -> int:
    return max(len(part) * part.shape[1] for part in pictures if isinstance(part, np.ndarray))


def prefetched(
    pairs: Generator[Pictures, None, None], most: int = AHEAD, interrupt: Callable[[], None] = lambda: None
) -> Generator[Pictures, None, None]:
    """The same pairs, or other tuples that hold pictures, made ahead on another thread unless they are too large.

    `interrupt` is called at the end, to wake that thread if it waits for its source.
    """
    with closing(pairs), ThreadPoolExecutor(1) as pool:
        try:
            pair = next(pairs, None)
            room = min(most, AHEAD_PIXELS // most_pixels(pair)) if pair else 0
            coming = deque[Future[Pictures | None]]()
            while pair:
                coming.extend(pool.submit(next, pairs, None) for _ in range(room - len(coming)))
                yield pair
                del pair
                pair = coming.popleft().result() if coming else next(pairs, None)
        finally:
            interrupt()
