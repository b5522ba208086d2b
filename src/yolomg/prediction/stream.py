"""Detects in frames that the caller pushes one at a time, as `Detector.stream` offers."""

import math
from numbers import Real
from typing import NamedTuple, Self

import numpy as np

from yolomg.core.detections import Found
from yolomg.core.errors import InputError
from yolomg.inference.video_detector import InferenceConfig, VideoDetector
from yolomg.motion.pairs import Pair, Pairing, Stopwatch, require_scalable
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.clock import require_fps
from yolomg.video.pixels.pictures import ArrayReader, Picture
from yolomg.video.pixels.thermal import is_deep
from yolomg.video.shots import Sequencer
from yolomg.video.timeline import DEFAULT_FPS, MAX_SIDE, MIN_SIDE, is_within_limits

PAUSE_SECONDS, PAUSE_FRAMES = 2, 4
"""Two frames have a pause between them if it lasts this many seconds, and this many frames at the stream's rate."""
MOST_PAUSES, STEADY_FRAMES = 2, 12
"""Stamps are in a smaller unit than seconds if they give more pauses than this before this many frames in a row."""


class Pauses(NamedTuple):
    """Counts the pauses between a stream's first timestamps, to tell whether they are in seconds."""

    latest: float = math.nan
    total: int = 0
    frames_since: int = 0

    def after(self, stamp: float, fps: float) -> Self:
        if self.frames_since >= STEADY_FRAMES or not math.isfinite(stamp):
            return self
        if stamp - self.latest > max(PAUSE_SECONDS, PAUSE_FRAMES / fps):
            return self._replace(latest=stamp, total=self.total + 1, frames_since=0)
        return self._replace(latest=stamp, frames_since=self.frames_since + (stamp != self.latest))


def is_frame(frame: object) -> bool:
    if not isinstance(frame, np.ndarray) or frame.ndim < 2:
        return False
    is_rgb = frame.shape[2:] == (3,) and frame.dtype == np.uint8
    is_grey = frame.shape[2:] in ((), (1,)) and frame.dtype.kind in "uif"
    return (is_rgb or is_grey) and is_within_limits(*frame.shape[:2])


class Stream:
    """Detects in one video, whose frames are pushed in order. A frame that is refused changes nothing."""

    def __init__(self, recipe: MotionRecipe, config: InferenceConfig, fps: float | None = None) -> None:
        require_fps(fps)
        self._reader, self._sequencer = ArrayReader(), Sequencer(fps or DEFAULT_FPS)
        self._pairing, self._detector = Pairing(recipe, config.scaling, Stopwatch()), VideoDetector(config)
        self._pushed, self._pauses, self._links = 0, Pauses(), config.link
        self._shape: tuple[int, ...] = ()
        self._is_deep = self._is_finished = False

    def push(self, frame: np.ndarray, seconds: float | None = None) -> list[Found]:
        """Takes the next RGB or grey frame, and returns the results that are ready, which lag by `step` frames.

        `seconds` is the frame's timestamp, on any clock. Without it, frames are taken to come at the stream's `fps`.
        Stamps that begin with three gaps of over two seconds, as milliseconds do, are refused unless `fps` is as low.
        """
        self._check(frame)
        self._check_stamp(seconds)
        if not self._pushed:
            self._shape, self._is_deep = frame.shape[:2], is_deep(frame)
        self._pushed += 1
        own = np.array(frame[..., 0] if frame.shape[2:] == (1,) else frame, order="C")  # A camera reuses its buffer.
        pictures = self._reader.push(own, None if seconds is None else float(seconds))
        return self._detect(self._paired(pictures))

    def finish(self) -> list[Found]:
        """Returns the results of the last frames. Nothing can be pushed afterwards."""
        self._is_finished = True
        return self._detect([*self._paired(self._reader.finish()), *self._pairing.finish()])

    def _paired(self, pictures: list[Picture]) -> list[Pair]:
        return [pair for shot in self._sequencer.of(pictures) for pair in self._pairing.push(shot)]

    def _detect(self, pairs: list[Pair]) -> list[Found]:
        return [found for pair in pairs for found in self._detector.push(pair)]

    def _check_stamp(self, seconds: float | None) -> None:
        if not isinstance(seconds, Real | None):
            raise InputError(f"Frame {self._pushed} has the timestamp {seconds!r}. Give a number of seconds.")
        if seconds is None or not self._links:
            return
        pauses = self._pauses.after(float(seconds), self._sequencer.clock.fps)
        if pauses.total > MOST_PAUSES:
            gap = pauses.latest - self._pauses.latest
            raise InputError(
                f"Frame {self._pushed} is stamped {gap:g} seconds after the one before, and no track can form from "
                "frames so far apart. Timestamps are in seconds, so divide milliseconds by 1000. "
                "If the frames do come so seldom, give their rate as stream(fps=...), or give link=False."
            )
        self._pauses = pauses

    def _check(self, frame: np.ndarray) -> None:
        if self._is_finished:
            raise InputError("This stream has finished. Call detector.stream() for the next video.")
        if not is_frame(frame):
            what = f"{frame.dtype} of shape {frame.shape}" if isinstance(frame, np.ndarray) else type(frame).__name__
            raise InputError(
                f"Frame {self._pushed} is {what}. Frames are (H, W, 3) uint8 RGB arrays or (H, W) grey ones, "
                f"{MIN_SIDE} to {MAX_SIDE} px a side."
            )
        if not self._pushed:
            require_scalable(frame.shape, self._pairing.scaling.factor)
        elif frame.shape[:2] != self._shape:
            raise InputError(
                f"Frame {self._pushed} is {frame.shape[1]}×{frame.shape[0]}, but the first is "
                f"{self._shape[1]}×{self._shape[0]}. Frames of another size need a stream of their own."
            )
        elif is_deep(frame) and not self._is_deep:
            raise InputError(
                f"Frame {self._pushed} is {frame.dtype}, but the first is uint8. Deep frames need their own stream."
            )
