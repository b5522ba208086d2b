"""Draws things into a frame, and into its map the motion that they would have left."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.motion.difference import Warped, blurred_gray, open_and_close, three_frame_difference, two_frame_difference
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.samples.planting.sprites import Sprite, paste

BEFORE, NOW, AFTER = range(3)


class Flight(NamedTuple):
    """One thing in the earlier neighbour, in the frame and in the later neighbour."""

    sprites: Sequence[Sprite | None]
    centres: np.ndarray
    """(3, 2) x, y in the frame's own pixels, as after alignment."""


def draw_moment(background: Rgb, flights: Sequence[Flight], moment: int) -> Rgb:
    picture = background.copy()
    for flight in flights:
        if (sprite := flight.sprites[moment]) is not None:
            paste(picture, sprite, flight.centres[moment] - np.array(sprite.shape[1::-1]) / 2)
    return picture


def shifted(frame: Rgb, shift: np.ndarray) -> Rgb:
    matrix = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], borderMode=cv2.BORDER_REFLECT) if shift.any() else frame


def draw_flights(
    frame: Rgb, motion: Gray, flights: Sequence[Flight], recipe: MotionRecipe, slips: dict[int, np.ndarray]
) -> tuple[Rgb, Gray]:
    """`slips` has a key for each neighbour that the map was made from, and says by how much to misalign it.

    The cache need not hold the neighbours: once aligned, they show the frame's own background. So the map of the
    flights alone is made from three copies of it. What really moved there is unrelated, so the two add as noise does.
    """
    planted = draw_moment(frame, flights, NOW)
    if not slips:
        return planted, motion
    current = blurred_gray(planted, recipe.blur, recipe.reduce)
    pictures = (draw_moment(shifted(frame, slip), flights, moment) for moment, slip in slips.items())
    neighbours = [Warped(blurred_gray(p, recipe.blur, recipe.reduce), np.zeros_like(current)) for p in pictures]
    if len(neighbours) == 2:
        added = three_frame_difference(current, neighbours[0], neighbours[1], recipe.combine)
    else:
        added = two_frame_difference(current, neighbours[0])
    if recipe.morphology:
        added = open_and_close(added)
    added = enlarge(added, recipe.reduce, (0, 0, frame.shape[1], frame.shape[0]))
    return planted, cv2.convertScaleAbs(cv2.magnitude(added.astype(np.float32), motion.astype(np.float32)))
