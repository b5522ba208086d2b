"""Draws things into a frame, and into its map the motion that they would have left."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.motion.difference import Warped, blurred
from yolomg.motion.levels import Rest, departure
from yolomg.motion.maps import map_of
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.samples.draws import Point
from yolomg.samples.planting.sprites import Sprite, paste

BEFORE, NOW, AFTER = range(3)


class Flight(NamedTuple):
    """A flight holds one thing's sprite and centre in the earlier neighbour, the frame and the later neighbour."""

    sprites: Sequence[Sprite | None]
    centres: Sequence[Point]
    """The centres are x, y in the frame's own pixels, as they would be after alignment."""

    def centre_at(self, steps: float) -> Point:
        """Returns the centre `steps` after the frame. Beyond one step, the thing goes straight on."""
        (x, y), (now_x, now_y) = self.centres[moment_of(steps)], self.centres[NOW]
        return x + (x - now_x) * (abs(steps) - 1), y + (y - now_y) * (abs(steps) - 1)

    def shifted(self, shift: np.ndarray) -> "Flight":
        return self._replace(centres=[(x + shift[0], y + shift[1]) for x, y in self.centres])


def draw_moment(background: Rgb | Gray, flights: Sequence[Flight], steps: float = 0) -> np.ndarray:
    """Draws the flights on a copy of the background, as they are `steps` after the frame."""
    picture, moment = background.copy(), moment_of(steps)
    for flight in flights:
        if (sprite := flight.sprites[moment]) is not None:
            x, y = flight.centre_at(steps)
            paste(picture, sprite, (x - sprite.shape[1] / 2, y - sprite.shape[0] / 2))
    return picture


def moment_of(steps: float) -> int:
    """Returns `BEFORE`, `NOW` or `AFTER`, by the sign of `steps`."""
    return NOW + (steps > 0) - (steps < 0)


def slipped(picture: Rgb | Gray, slips: dict[int, Point], steps: float) -> np.ndarray:
    """Misaligns the picture that lies `steps` after the frame, by its side's slip for each step."""
    x, y = (px * abs(steps) for px in slips.get(moment_of(steps), (0, 0)))
    if not (x or y):
        return picture
    return cv2.warpAffine(
        picture, np.array([[1, 0, x], [0, 1, y]]), picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT
    )


def joined(cached: np.ndarray, planted: np.ndarray, unplanted: np.ndarray | None, rest: Rest) -> np.ndarray:
    """Adds planted motion to a cached map, less what `unplanted` shows. All three are departures from rest.

    So a channel that has a sign adds up. One that can depart only one way is a magnitude, and adds as noise does.
    """
    # Not by cv2.magnitude, whose last bits depend on where in memory its result lies.
    squares = np.square(planted) + np.square(cached, dtype=np.float32)
    magnitudes = np.sqrt(squares if unplanted is None else (squares - np.square(unplanted)).clip(0))
    if not any(rest):
        return cv2.convertScaleAbs(magnitudes)
    levels, sums = np.array(rest), cached + planted - (0 if unplanted is None else unplanted)
    return np.where(levels == 0, magnitudes, np.where(levels == 255, -magnitudes, sums)).round().astype(np.int16)


def draw_flights(
    frame: Rgb, motion: np.ndarray, flights: Sequence[Flight], recipe: MotionRecipe, slips: dict[int, Point]
) -> tuple[Rgb, np.ndarray]:
    """Returns the frame and its map with the flights drawn into both.

    `slips` has a key for each side whose neighbours the map was made from, and says by how much to misalign them. The
    cache need not hold the neighbours: once aligned, they show the frame's own background. So the map of the flights
    alone is made from copies of it. A custom cue may show that background too, which is taken out.
    """
    planted = draw_moment(frame, flights)
    is_misaligned = any(x or y for x, y in slips.values())
    if not slips or not (flights or is_misaligned):
        return planted, motion
    background = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)

    def seen(picture: Gray) -> Warped:
        return Warped(image := blurred(picture, recipe.blur, recipe.reduce), np.zeros_like(image))

    def neighbour(steps: float) -> Warped | None:
        if moment_of(steps) not in slips:
            return None
        return seen(draw_moment(slipped(background, slips, steps), flights, steps))

    def departures(current: Warped, neighbours: Sequence[Warped | None]) -> np.ndarray:
        reduced = departure(map_of(current.image, neighbours, recipe), recipe.rest).astype(np.float32)
        return enlarge(reduced, recipe.reduce, (0, 0, frame.shape[1], frame.shape[0]))

    neighbours, unplanted = [neighbour(offset / recipe.step) for offset in recipe.neighbours], None
    if recipe.own_code:
        bare = seen(background)
        unplanted = departures(bare, [bare if one else None for one in neighbours])
    added = departures(seen(cv2.cvtColor(planted, cv2.COLOR_RGB2GRAY)), neighbours)
    return planted, joined(motion, added, unplanted, recipe.rest)
