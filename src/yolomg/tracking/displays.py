"""Knows the marks of a burnt-in flight display, which can look just like small white drones.

A crosshair keeps its place on the screen, and the dashes of a horizon keep their columns, to within a pixel, while the
scene slides behind them. No camera follows a real target as closely.
"""

import numpy as np

from yolomg.core.arrays import Rgb
from yolomg.tracking.track import Step

INK_LEVEL = 200
"""A display is drawn in white or a pure colour, so some channel reaches this in its marks."""
FEWEST_SIGHTINGS = 6
JITTER_PX = (0.3, 0.8)
"""Standard deviations of a mark's centre along one axis: the least that is assumed, and the most that it may have."""
LEAST_SLIDE = 4
"""The scene's deviation along that axis, as a multiple of the mark's."""


class DisplayTest:
    """Over one track's whole life, since for a moment a real target too may keep its column."""

    def __init__(self) -> None:
        self.sightings = self.inked = 0
        self.sums, self.squares = np.zeros(4), np.zeros(4)
        """Of its x and y in the picture, and against the background."""
        self.is_a_mark = False

    def add(self, step: Step, frame: Rgb) -> None:
        if not step.score:
            return
        x1, y1, x2, y2 = step.box.clip(0).astype(int).tolist()
        place = np.concatenate([step.centre, step.flown])
        self.inked += frame[y1 : y2 + 1, x1 : x2 + 1].max(initial=0) >= INK_LEVEL
        self.sightings, self.sums, self.squares = self.sightings + 1, self.sums + place, self.squares + place**2
        self.is_a_mark = self.sightings >= FEWEST_SIGHTINGS and 2 * self.inked > self.sightings and self.is_pinned()

    def is_pinned(self) -> bool:
        variances = self.squares / self.sightings - (self.sums / self.sightings) ** 2
        jitter, slide = np.sqrt(np.maximum(variances, 0)).reshape(2, 2)
        return bool(((jitter < JITTER_PX[1]) & (slide > LEAST_SLIDE * np.maximum(jitter, JITTER_PX[0]))).any())
