"""Gives each frame a time, from whatever timestamps its source has."""

import math
from numbers import Real

from yolomg.core.errors import InputError

FPS_LIMITS = (0.001, 100_000)
LEAST_SHARE = 0.05
"""Of the usual time between frames. Frames that are stamped closer together came in a burst."""


def require_fps(fps: float | None) -> None:
    if fps is not None and not (isinstance(fps, Real) and FPS_LIMITS[0] <= float(fps) <= FPS_LIMITS[1]):
        raise InputError(f"The frame rate must be from {FPS_LIMITS[0]} to {FPS_LIMITS[1]:,}, not {fps}.")


class Clock:
    """Seconds since the first frame. Where a timestamp is missing or goes back, the frame rate stands in."""

    def __init__(self, fps: float) -> None:
        self.fps, self.seconds = float(fps), math.nan
        self.stamp = self.stamped = math.nan
        """The latest stamp, and the time of its frame."""
        self.anchor, self.ticks = 0.0, -1
        """The latest time that the stamps gave, and the frames since, so that no rounding adds up."""

    def tick(self, stamp: float | None = None) -> float:
        """The time of the next frame."""
        by_stamp = math.nan if stamp is None else self.stamped + (stamp - self.stamp)
        if LEAST_SHARE / self.fps < by_stamp - self.seconds < math.inf:
            self.anchor, self.ticks = by_stamp, 0
        else:
            self.ticks += 1
        self.seconds = self.anchor + self.ticks / self.fps
        if stamp is not None:
            self.stamp, self.stamped = stamp, self.seconds
        return self.seconds

    def pause(self, seconds: float) -> None:
        """So long passes without frames, and the stamps then start anew."""
        self.anchor, self.stamp = self.anchor + seconds, math.nan
