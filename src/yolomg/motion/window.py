"""Turns a stream of frames into a stream of motion maps, holding only the frames that it still needs."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.difference import (
    Warped,
    blurred_gray,
    open_and_close,
    strongest_peaks,
    three_frame_difference,
    two_frame_difference,
    warp,
)
from yolomg.motion.homography import Link, align
from yolomg.motion.parallax import corrected
from yolomg.motion.recipe import MotionRecipe


class Motion(NamedTuple):
    frame: int
    map: Gray
    """From a `MotionWindow`, at 1/`reduce` of the frame's sides. From a `MotionStream`, at the frame's size."""
    alignment: Alignment


class MotionWindow:
    """A map depends only on its frame and the two `step` away, so any part of a video gives the same maps."""

    def __init__(self, recipe: MotionRecipe) -> None:
        self.recipe = recipe
        self.grays: dict[int, Gray] = {}
        self.links: dict[int, Link] = {}
        self.waiting: deque[int] = deque()

    def push(self, number: int, frame: Rgb, wanted: bool = True) -> list[Motion]:
        """Take frames in ascending order, and return the maps that are now complete.

        A frame that is not `wanted` serves only as a neighbour.
        """
        step = self.recipe.step
        self.grays[number] = blurred_gray(frame, self.recipe.blur, self.recipe.reduce)
        if wanted:
            self.waiting.append(number)
        ready = []
        while self.waiting and self.waiting[0] + step <= number:
            ready.append(self._motion(self.waiting.popleft()))
        for old in [n for n in self.grays if n <= number - 2 * step]:
            del self.grays[old]
            self.links.pop(old, None)
        return ready

    def want(self, number: int) -> None:
        """Ask for the map of a frame that is pushed as a neighbour, before the frame `step` later is pushed."""
        self.waiting.append(number)

    def finish(self) -> Iterator[Motion]:
        """The maps of the last frames, which have no later neighbour."""
        while self.waiting:
            yield self._motion(self.waiting.popleft())

    def _link(self, earlier: int) -> Link:
        """From `earlier` to the frame one step later: estimated once, and inverted for the way back."""
        later = earlier + self.recipe.step
        if earlier not in self.grays or later not in self.grays:
            return Link(Status.ABSENT)
        if earlier not in self.links:
            self.links[earlier] = align(self.grays[earlier], self.grays[later], self.recipe.grid, self.recipe.reduce)
        return self.links[earlier]

    def _warped(self, neighbour: Gray, link: Link, current: Gray) -> Warped:
        warped = warp(neighbour, link, self.recipe.blur, self.recipe.reduce)
        return corrected(warped, neighbour, link, current, self.recipe.reduce) if self.recipe.local else warped

    def _motion(self, number: int) -> Motion:
        recipe, current = self.recipe, self.grays[number]
        before = self._link(number - recipe.step)
        needs_after = recipe.frames == 3 or before.status >= Status.FAILED
        after = self._link(number).reversed() if needs_after else Link(Status.ABSENT)
        sides = ((number - recipe.step, before), (number + recipe.step, after))
        warped = [self._warped(self.grays[n], link, current) for n, link in sides if link.status < Status.FAILED]
        if len(warped) == 2:
            motion = three_frame_difference(current, warped[0], warped[1], recipe.combine)
        else:
            motion = two_frame_difference(current, warped[0]) if warped else np.zeros_like(current)
        if recipe.morphology:
            motion = open_and_close(motion)
        homographies = in_source_pixels(np.stack([before.homography, after.homography]), recipe.reduce)
        status = np.array([before.status, after.status], np.uint8)
        return Motion(number, motion, Alignment(homographies, status, strongest_peaks(motion, recipe.reduce)))


def in_source_pixels(homographies: np.ndarray, reduce: int) -> np.ndarray:
    centre = (reduce - 1) / 2
    enlarge = np.array([[reduce, 0, centre], [0, reduce, centre], [0, 0, 1]])
    scaled = enlarge @ homographies @ np.linalg.inv(enlarge)
    return (scaled / scaled[:, 2:, 2:]).astype(np.float32)
