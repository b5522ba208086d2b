"""Draws things into a frame, and into its map the motion that they would have left."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.motion.difference import Warped, blurred, open_and_close, three_frame_difference, two_frame_difference
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.samples.draws import Point
from yolomg.samples.planting.sprites import Sprite, paste

BEFORE, NOW, AFTER = range(3)


class Flight(NamedTuple):
    """One thing in the earlier neighbour, in the frame and in the later neighbour."""

    sprites: Sequence[Sprite | None]
    centres: Sequence[Point]
    """x, y in the frame's own pixels, as after alignment."""


def draw_moment(background: Rgb | Gray, flights: Sequence[Flight], moment: int) -> np.ndarray:
    picture = background.copy()
    for sprites, centres in flights:
        if (sprite := sprites[moment]) is not None:
            x, y = centres[moment]
            paste(picture, sprite, (x - sprite.shape[1] / 2, y - sprite.shape[0] / 2))
    return picture


def shifted(levels: Gray, shift: Point) -> Gray:
    if not any(shift):
        return levels
    matrix = np.array([[1, 0, shift[0]], [0, 1, shift[1]]])
    return cv2.warpAffine(levels, matrix, levels.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def draw_flights(
    frame: Rgb, motion: Gray, flights: Sequence[Flight], recipe: MotionRecipe, slips: dict[int, Point]
) -> tuple[Rgb, Gray]:
    """`slips` has a key for each neighbour that the map was made from, and says by how much to misalign it.

    The cache need not hold the neighbours: once aligned, they show the frame's own background. So the map of the
    flights alone is made from three copies of it. What really moved there is unrelated, so the two add as noise does.
    """
    planted = draw_moment(frame, flights, NOW)
    if not slips or not (flights or any(map(any, slips.values()))):
        return planted, motion
    background = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    current = blurred(cv2.cvtColor(planted, cv2.COLOR_RGB2GRAY), recipe.blur, recipe.reduce)
    pictures = (draw_moment(shifted(background, slip), flights, moment) for moment, slip in slips.items())
    nowhere = np.zeros(current.shape, np.uint8)
    neighbours = [Warped(blurred(picture, recipe.blur, recipe.reduce), nowhere) for picture in pictures]
    if len(neighbours) == 2:
        added = three_frame_difference(current, neighbours[0], neighbours[1], recipe.combine)
    else:
        added = two_frame_difference(current, neighbours[0])
    if recipe.morphology:
        added = open_and_close(added)
    added = enlarge(added.astype(np.float32), recipe.reduce, (0, 0, frame.shape[1], frame.shape[0]))
    # Not by cv2.magnitude, whose last bits depend on where in memory its result lies.
    return planted, cv2.convertScaleAbs(np.sqrt(np.square(added) + np.square(motion, dtype=np.float32)))
