"""Turns a stream of frames into a stream of motion maps, holding only the frames that it still needs."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from yolomg.core.arrays import Gray, Map, Rgb
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.difference import Warped, blurred_gray, strongest_peaks, warp
from yolomg.motion.homography import Registration, align
from yolomg.motion.levels import strength
from yolomg.motion.maps import map_of
from yolomg.motion.parallax import correct_parallax
from yolomg.motion.recipe import MotionRecipe


class Motion(NamedTuple):
    """Holds one frame's number, its motion map, and the alignment from which the map was made."""

    frame: int
    """The frame has this number, counting from 0."""
    map: Map
    """A `MotionStream` gives the map at the frame's size, and a `MotionWindow` at 1/`reduce` of its sides."""
    alignment: Alignment
    """This says how the neighbours were aligned."""


class MotionWindow:
    """Makes maps from a sliding window of frames.

    A map depends only on its frame and its neighbours, so any part of a video gives the same maps.
    """

    def __init__(self, recipe: MotionRecipe) -> None:
        recipe.require_code()
        self.recipe = recipe
        self.grays: dict[int, Gray] = {}
        self.registrations: dict[tuple[int, int], Registration] = {}
        self.waiting: deque[int] = deque()

    def push(self, number: int, frame: Rgb, wanted: bool = True) -> list[Motion]:
        """Takes frames in ascending order, and returns the maps that are now complete.

        A frame that is not `wanted` serves only as a neighbour.
        """
        earliest, *_, latest = self.recipe.needed
        oldest = min([*self.waiting, number - latest]) + earliest
        self.grays = {n: gray for n, gray in self.grays.items() if n >= oldest}
        self.registrations = {pair: one for pair, one in self.registrations.items() if pair[0] >= oldest}
        self.grays[number] = blurred_gray(frame, self.recipe.blur, self.recipe.reduce)
        if wanted:
            self.waiting.append(number)
        ready = []
        while self.waiting and self.waiting[0] + latest <= number:
            ready.append(self._motion(self.waiting.popleft()))
        return ready

    def want(self, number: int) -> None:
        """Asks for the map of a frame that is pushed as a neighbour.

        Call it before that frame's last neighbour comes.
        """
        self.waiting.append(number)

    def finish(self) -> Iterator[Motion]:
        """Yields the maps of the last frames, which have no later neighbour."""
        while self.waiting:
            yield self._motion(self.waiting.popleft())

    def register(self, neighbour: int, number: int) -> Registration:
        """Aligns a neighbour to a frame. Each pair is estimated once, forwards, and inverted for the way back."""
        if neighbour not in self.grays:
            return Registration(Status.ABSENT)
        earlier, later = sorted((neighbour, number))
        if (forwards := self.registrations.get((earlier, later))) is None:
            forwards = align(self.grays[earlier], self.grays[later], self.recipe.grid, self.recipe.reduce)
            self.registrations[earlier, later] = forwards
        return forwards if neighbour < number else forwards.reversed()

    def _warped(self, neighbour: int, registration: Registration, current: Gray) -> Warped | None:
        if registration.status >= Status.FAILED:
            return None
        recipe, gray = self.recipe, self.grays[neighbour]
        warped = warp(gray, registration, recipe.blur, recipe.reduce)
        return correct_parallax(warped, gray, registration, current, recipe.reduce) if recipe.local else warped

    def _motion(self, number: int) -> Motion:
        recipe, current, step = self.recipe, self.grays[number], self.recipe.step
        before = self.register(number - step, number)
        needs_after = recipe.frames == 3 or before.status >= Status.FAILED
        after = self.register(number + step, number) if needs_after else Registration(Status.ABSENT)
        registrations = {
            offset: after if offset == step else self.register(number + offset, number) for offset in recipe.neighbours
        }
        neighbours = [self._warped(number + offset, one, current) for offset, one in registrations.items()]
        motion = map_of(current, neighbours, recipe)
        homographies = in_source_pixels(np.stack([before.homography, after.homography]), recipe.reduce)
        status = np.array([before.status, after.status], np.uint8)
        peaks = strongest_peaks(strength(motion, recipe.rest), recipe.reduce)
        return Motion(number, motion, Alignment(homographies, status, peaks))


def in_source_pixels(homographies: np.ndarray, reduce: float) -> np.ndarray:
    """Converts homographies between reduced frames into homographies between full-size frames."""
    centre = (reduce - 1) / 2
    enlarge = np.array([[reduce, 0, centre], [0, reduce, centre], [0, 0, 1]])
    scaled = enlarge @ homographies @ np.linalg.inv(enlarge)
    return (scaled / scaled[..., 2:, 2:]).astype(np.float32)
