"""Measures a wingbeat, which is a change of shape that comes back.

But for noise, a rigid thing only looks less and less as it did. A bird looks as it did one beat ago. Nothing here is
learnt, so it does not depend on the camera, or on the target's shade.
"""

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.tracking.chips import CHIP_PX, cut
from yolomg.tracking.track import Step

SPAN_SIZES, LEAST_SPAN_PX = 2, 12
"""A chip spans this many times the target's longer side, and at least this many pixels."""
SHAPE_SECONDS = 0.7 / 30
"""Chips lie at least this far apart, so that a fast camera is sampled at about 30 frames a second."""
SHAPES, LONGEST_LAG = 24, 16
"""A score is taken over this many chips, of which those up to this far apart are compared."""
NEW_SHAPES = 3
"""A track is scored each time that it has gained this many chips."""
NOISE_FLOOR = 0.005
"""This is added to the peak by which a fall is divided, so that the noise of a steady shape scores nothing."""
RIM_MARGIN = 2
"""The background behind a target may change this many times as much as that at the chip's rim."""

PLACES = np.indices((CHIP_PX, CHIP_PX), np.float32).reshape(2, -1)[::-1] - (CHIP_PX - 1) / 2
"""This (2, pixels) array holds the x and y of each pixel from a chip's centre."""
RIM = np.abs(PLACES).max(0) > CHIP_PX / 2 - 3
PLANE = np.vstack([PLACES, np.ones_like(PLACES[0])])
RIM_TO_PLANE = np.linalg.pinv(PLANE[:, RIM])
BLUR = cv2.getGaussianKernel(13, 1.6, cv2.CV_32F)
"""Chips are blurred by this, since a sharp speck that drifts across the pixels changes its shape periodically too."""
LAGS = np.abs(np.arange(SHAPES)[:, None] - np.arange(SHAPES)).ravel()
"""For every pair of shapes in a score, this says how many chips lie between them."""


def shape_of(chip: Gray) -> np.ndarray:
    """Returns a chip's target as a vector of unit length, without the background's slope and centred on its mass."""
    levels = chip.ravel().astype(np.float32)
    residual = cv2.sepFilter2D((levels - levels[RIM] @ RIM_TO_PLANE @ PLANE).reshape(chip.shape), -1, BLUR, BLUR)
    mass = residual.ravel() ** 2
    centroid = PLACES @ mass / (mass.sum() + 1e-6) + (CHIP_PX - 1) / 2
    centred = cv2.getRectSubPix(residual, chip.shape, centroid.tolist()).ravel()
    return centred / (cv2.norm(centred) + 1e-6)


def unlikeness_by_lag(shapes: np.ndarray) -> np.ndarray:
    """Returns how unlike (SHAPES, pixels) shapes are at each lag from 1 up, as the drop in their autocovariance."""
    changes = shapes - shapes.mean(0)
    autocovariance = np.bincount(LAGS, (changes @ changes.T).ravel()) / np.bincount(LAGS)
    return np.asarray(autocovariance[0] - autocovariance[1 : LONGEST_LAG + 2])


def wingbeat_score(shapes: np.ndarray) -> float:
    """Returns the largest share by which the unlikeness of (SHAPES, pixels) shapes falls again as their lag grows.

    A fall counts only once it has turned to rise again, and only as far as it exceeds those of the background alone,
    which the rim shows. Trees or rows of windows that slide by would otherwise make a drone seem to flap.
    """
    unlikeness, of_background = unlikeness_by_lag(shapes), unlikeness_by_lag(shapes[:, RIM]) / RIM.mean()
    background_fall = (np.maximum.accumulate(of_background) - of_background).max()
    peaks = np.maximum.accumulate(unlikeness)
    falls = (peaks - unlikeness - RIM_MARGIN * background_fall) / (peaks + NOISE_FLOOR)
    return float(falls[:-1].max(where=np.diff(unlikeness) > 0, initial=0))


class Wingbeat:
    """Keeps the latest shapes of one track."""

    def __init__(self) -> None:
        self.shapes = list[np.ndarray]()
        self.latest = -np.inf

    def add(self, step: Step, frame: Rgb) -> float | None:
        """Takes a step in which the network found the target, and returns a score from 0 to 1 if one is due."""
        if step.seconds - self.latest < SHAPE_SECONDS:
            return None
        self.latest = step.seconds
        self.shapes.append(shape_of(cut(frame, step.centre, max(SPAN_SIZES * step.side, LEAST_SPAN_PX))))
        if len(self.shapes) < SHAPES:
            return None
        score = wingbeat_score(np.array(self.shapes))
        del self.shapes[:NEW_SHAPES]
        return score
