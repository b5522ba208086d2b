"""Pairs each frame of a stream with its map, holding only a few frames at a time."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from yolomg.core.arrays import Map, Region, Rgb
from yolomg.core.engines import available_cores
from yolomg.core.errors import InputError
from yolomg.core.resampling import resized, stretch_of, stretched
from yolomg.motion.alignment import Alignment
from yolomg.motion.neighbours import chained, stacked, warped_onto
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.repeats import RepeatFinder
from yolomg.motion.scale import enlarge
from yolomg.motion.window import Motion, MotionWindow, in_source_pixels
from yolomg.video.shots import FrameTime, Shot
from yolomg.video.source import require_size
from yolomg.video.timeline import MAX_SIDE, MIN_SIDE, is_within_limits

AHEAD = 3
AHEAD_PIXELS = 25_000_000
"""The prefetched frames hold at most this many pixels, which allows three frames of 4K and none of 8K."""
FINE_ZOOM = 2
SMALL_PIXELS = 85_000
"""A frame of up to this many pixels is enlarged, since that costs no more than the guided tiles of a large one."""

Pictures = TypeVar("Pictures", bound=tuple[object, ...])


def is_small(width: int, height: int) -> bool:
    """Says whether a frame is small enough to be enlarged, by weights that have learnt to see enlarged frames."""
    return width * height <= SMALL_PIXELS


class Scaling(NamedTuple):
    """Says how a video's frames are resized for the network."""

    factor: float = 1
    see_enlarged: bool = False
    """If this is true, a small frame gets its map made at `FINE_ZOOM` times its size."""

    def enlarges(self, width: int, height: int) -> bool:
        return self.see_enlarged and is_small(width, height)


class Pair(NamedTuple):
    """Holds a frame and its motion map, as the network sees them."""

    number: int
    frame: Rgb
    motion: Map
    alignment: Alignment
    source: Rgb
    """The frame before it was scaled."""
    seconds: float
    """The time since the video's first frame, which rises from each frame to the next."""
    repeats: int = 0
    """Repeated frames have set this frame's number ahead of its `place` by this much."""
    aspect: float = 1
    """A pixel's width over its height, as it is shown."""
    time: float | None = None
    """The time at which a live source gave the frame, in seconds since 1970."""
    follows_a_break: bool = False
    """A live source lost its connection just before this frame, so anything may have happened meanwhile."""
    fine_motion: Map | None = None
    """A small frame also has a map at `FINE_ZOOM` times its size, since one at its own size blurs a point away."""
    stack: np.ndarray | None = None
    """For a network that sees neighbours, this is the frame with three more channels for each of them."""

    @property
    def seen(self) -> np.ndarray:
        """Returns the picture that the network takes."""
        return self.frame if self.stack is None else self.stack

    @property
    def place(self) -> int:
        """Returns the frame's position with repeated frames closed up. A repeat has its original's place.

        Tracks go from place to place, and a homography spans `step` places.
        """
        return self.number - self.repeats

    @property
    def size(self) -> tuple[int, int]:
        """Returns the width and height of the frame before it was scaled."""
        return self.source.shape[1], self.source.shape[0]


class Stopwatch:
    """Adds up the seconds spent in each stage. Stages on different threads overlap."""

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


def part_of(frame: Rgb, region: Region) -> Rgb:
    return frame[region[1] : region[3], region[0] : region[2]]


class Pairing:
    """Takes one video's shots in order, and returns each frame with its motion map.

    Frames are scaled first, so that a recipe's blur is as wide beside a target as it was in training.
    """

    def __init__(
        self, recipe: MotionRecipe, scaling: Scaling, stopwatch: Stopwatch, origin: object = "The video"
    ) -> None:
        self.recipe, self.scaling, self.stopwatch, self.origin = recipe, scaling, stopwatch, origin
        self.window, self.finder = MotionWindow(recipe), RepeatFinder(recipe.step)
        self.shape: tuple[int, ...] = ()
        self.held: dict[int, tuple[Rgb, Rgb, list[FrameTime], float]] = {}
        """A shot that awaits its map is kept by its place, as the scaled frame, the source, its times and aspect."""
        self.recent: dict[int, Rgb] = {}
        """These scaled frames may yet be shown as neighbours."""

    def push(self, shot: Shot) -> list[Pair]:
        """Takes the next shot, and returns the pairs whose last neighbour it is."""
        ready = self.add(shot, wanted=bool(shot.frame_times))
        if not shot.frame_times:
            del self.held[shot.place]
        return self.paired(ready)

    def finish(self) -> list[Pair]:
        with self.stopwatch.timing("motion"):
            rest = list(self.window.finish())
        return self.paired(rest)

    def pairs_at(self, place: int, new: list[Shot]) -> list[Pair]:
        """Returns the pairs at one place. A source that skips frames calls this instead of `push`.

        `new` holds the shot at that place and its neighbours, except for those that were given before.
        """
        self.window.want(place)
        pairs = self.paired([motion for shot in new for motion in self.add(shot, wanted=False)]) or self.finish()
        self.held = {later: frames for later, frames in self.held.items() if later > place}
        return pairs

    def add(self, shot: Shot, wanted: bool) -> list[Motion]:
        with self.stopwatch.timing("decoding"):
            source = shot.picture.rgb()
        self.shape = self.shape or source.shape
        require_size(source.shape, self.shape, self.origin)
        with self.stopwatch.timing("motion"):
            require_scalable(source.shape, self.scaling.factor)
            frame = resized(source, self.scaling.factor)
            self.held[shot.place] = frame, source, shot.frame_times, shot.picture.reading.get("aspect", 1)
            if self.recipe.shown:
                self.recent = {n: one for n, one in self.recent.items() if n in self.window.grays} | {shot.place: frame}
            return self.window.push(shot.place, resized(frame, self.zoom_of(frame)), wanted)

    def zoom_of(self, frame: Rgb) -> int:
        return FINE_ZOOM if self.scaling.enlarges(frame.shape[1], frame.shape[0]) else 1

    def stack_at(self, place: int) -> np.ndarray:
        """Returns a frame with its neighbours, which are aligned as `Clip.aligned` would align them."""
        frame, neighbours, recipe = self.recent[place], {}, self.recipe
        for offset in recipe.shown:
            if (homography := chained(place, offset, recipe.step, self.window.register)) is not None:
                homography = in_source_pixels(homography, recipe.reduce / self.zoom_of(frame))
                read = partial(part_of, self.recent[place + offset])
                neighbours[offset] = warped_onto(frame, homography, read, (frame.shape[1], frame.shape[0]))
        return stacked(frame, neighbours, recipe.shown)

    def paired(self, motions: list[Motion]) -> list[Pair]:
        pairs = []
        for place, small, alignment in motions:
            frame, source, frame_times, aspect = self.held.pop(place)
            with self.stopwatch.timing("motion"):
                zoom, fine = self.zoom_of(frame), None
                motion = enlarge(small, self.recipe.reduce, (0, 0, zoom * frame.shape[1], zoom * frame.shape[0]))
                if zoom > 1:
                    fine, motion = motion, resized(motion, 1 / zoom)
                    alignment = rescaled(alignment, 1 / zoom, 1 / zoom)
                shown = self.finder.place_of(place, frame_times[0].seconds, frame, alignment)
                stack = self.stack_at(place) if self.recipe.shown else None
            for number, seconds, filmed in frame_times:
                pair = Pair(number, frame, motion, alignment, source, seconds, number - shown, aspect, filmed)
                pairs.append(pair._replace(fine_motion=fine, stack=stack))
        return pairs


def with_maps(shots: Iterator[Shot], pairing: Pairing) -> Generator[Pair, None, None]:
    """Yields each frame with its map. If reading fails, the error is raised after the frames before it."""
    while True:
        try:
            with pairing.stopwatch.timing("decoding"):
                shot = next(shots, None)
            if not shot:
                break
            ready = pairing.push(shot)
        except InputError:
            yield from pairing.finish()
            raise
        yield from ready
        del ready  # An 8K frame is too large to hold beside the next.
    yield from pairing.finish()


def rescaled(alignment: Alignment, across: float, down: float) -> Alignment:
    """Returns the alignment of frames whose sides are multiplied by these factors."""
    stretch = np.diag([across, down, 1])
    homographies = stretch @ alignment.homographies @ np.linalg.inv(stretch)
    peaks = (alignment.peaks * (across, down, 1)).astype(alignment.peaks.dtype)
    return Alignment(homographies.astype(np.float32), alignment.status, peaks)


def with_square_pixels(pair: Pair) -> Pair:
    if pair.aspect == 1:
        return pair
    frame, motion = (stretched(image, pair.aspect) for image in (pair.frame, pair.motion))
    alignment, fine = rescaled(pair.alignment, *stretch_of(pair.aspect)), pair.fine_motion
    if fine is not None:
        fine = cv2.resize(fine, (FINE_ZOOM * frame.shape[1], FINE_ZOOM * frame.shape[0]))
    stack = None if pair.stack is None else stretched(pair.stack, pair.aspect)
    return pair._replace(frame=frame, motion=motion, alignment=alignment, fine_motion=fine, stack=stack)


def largest_area(pictures: tuple[object, ...]) -> int:
    return max(len(part) * part.shape[1] for part in pictures if isinstance(part, np.ndarray))


def prefetched(
    pairs: Generator[Pictures, None, None], most: int = AHEAD, interrupt: Callable[[], None] = lambda: None
) -> Generator[Pictures, None, None]:
    """Yields the same pairs, or other tuples of images, but makes them ahead on a thread unless they are too large.

    On one core, the threads would only evict each other's data. `interrupt` is called at the end, to wake that
    thread if it waits for its source.
    """
    with closing(pairs), ThreadPoolExecutor(1) as pool:
        try:
            pair = next(pairs, None)
            room = min(most, AHEAD_PIXELS // largest_area(pair)) if pair and available_cores() > 1 else 0
            coming = deque[Future[Pictures | None]]()
            while pair:
                coming.extend(pool.submit(next, pairs, None) for _ in range(room - len(coming)))
                yield pair
                del pair
                pair = coming.popleft().result() if coming else next(pairs, None)
        finally:
            interrupt()
