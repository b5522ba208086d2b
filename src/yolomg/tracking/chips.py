"""Cuts what the track classifier sees: chips, which are small grey pictures along a track, and the target's path."""

import math
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.tracking.track import Point, Step

CHIP_PX, CHIPS = 32, 9
CHIP_SECONDS = 1 / 15
"""Chips lie this far apart, unless the classifier learnt from frames that were farther apart."""
NEW_CHIPS = 3
"""A track is judged each time that it has gained this many chips."""
CHIP_SIZES, LEAST_SPAN_PX = 2.4, 18
"""A chip spans this many times the target's longer side, and at least this many pixels."""
CONTEXT_SPANS, MOST_CONTEXT_PX = 4, 384
PATH_FEATURES = 5
MOST_GREY_TINT = 4
"""In a video without colour, compression may leave this many grey levels between a pixel's channels."""


class ChipWindow(NamedTuple):
    """The classifier judges about half a second of a track at once. With a leading axis, this holds many windows."""

    chips: np.ndarray
    """The chips are (CHIPS + 1, CHIP_PX, CHIP_PX) uint8. The last one shows the target's surroundings."""
    path: np.ndarray
    """The path is (PATH_FEATURES,) float32. It holds the target's size, its speeds against the background and in the
    picture, whether the video is grey, as a thermal camera's is, and the window's length."""


def stacked(windows: Sequence[ChipWindow]) -> ChipWindow:
    return ChipWindow(*map(np.array, zip(*windows, strict=True)))


def cut(frame: Rgb, centre: Point, span: float, side: int = CHIP_PX) -> Gray:
    """Returns the square of `span` px around a point, in grey and resized to `side` px."""
    pixels = cv2.getRectSubPix(frame, (round(span),) * 2, (centre.real - 0.5, centre.imag - 0.5))
    method = cv2.INTER_AREA if span > side else cv2.INTER_LINEAR
    return cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), (side, side), interpolation=method)


def is_grey(frame: Rgb) -> bool:
    spacing = max(len(frame) // 16, 1)
    channels = frame[::spacing, ::spacing].transpose(2, 0, 1).copy()
    return bool((np.ptp(channels, axis=0) <= MOST_GREY_TINT).mean() >= 0.75)


def span_of(step: Step) -> float:
    return max(CHIP_SIZES * step.side, LEAST_SPAN_PX)


def context_span_of(step: Step) -> float:
    return min(CONTEXT_SPANS * span_of(step), MOST_CONTEXT_PX)


@cache
def back_and_forth(count: int) -> np.ndarray:
    """Returns the indices by which `count` chips, at least two, fill a window by playing forwards and backwards."""
    return np.resize(np.r_[0:count, count - 2 : 0 : -1], CHIPS)


def window_of(steps: Sequence[Step], chips: Sequence[Gray], context: Gray, grey: bool) -> ChipWindow:
    first, last = steps[0], steps[-1]
    side, seconds = last.side, last.seconds - first.seconds
    speeds = (abs(way) / side / seconds for way in (last.flown - first.flown, last.centre - first.centre))
    path = [math.log(side / 16), *(math.asinh(2 * speed) / 2 for speed in speeds), grey, len(chips) / CHIPS]
    return ChipWindow(np.array([*(chips[i] for i in back_and_forth(len(chips))), context]), np.array(path, np.float32))


class ChipBuffer:
    """Keeps the latest chips of one track."""

    def __init__(self, chip_seconds: float) -> None:
        self.chip_seconds, self.count = chip_seconds, 0
        self.steps, self.chips = deque[Step](maxlen=CHIPS), deque[Gray](maxlen=CHIPS)

    def add(self, step: Step, frame: Rgb) -> ChipWindow | None:
        """Takes a step in which the network found the target, and returns a window if it is time to judge."""
        if self.steps and step.seconds - self.steps[-1].seconds < 0.7 * self.chip_seconds:
            return None
        self.steps.append(step)
        self.chips.append(cut(frame, step.centre, span_of(step)))
        self.count += 1
        if self.count % NEW_CHIPS:
            return None
        return window_of(self.steps, self.chips, cut(frame, step.centre, context_span_of(step)), is_grey(frame))
