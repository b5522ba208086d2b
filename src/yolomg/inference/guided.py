"""Looks only where something moves or was just seen, and sweeps the rest of the frame over time."""

import itertools
import math
from collections import deque

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.boxes import centres
from yolomg.core.detections import Detections, joined, suppress
from yolomg.inference.frames import TILE_RIM, FrameDetector
from yolomg.motion.alignment import Alignment
from yolomg.motion.camera import one_frame_on
from yolomg.motion.difference import cell_maxima

FEWEST_TILES = 6
WHOLE_WITHIN = 1.3
"""A frame of up to this many times the tiles' pixels is seen whole, since tiles overlap and cost more to cut."""
LEAD_SHARE = 1 / 2
SWEEP_SHARE = 1 / 4
"""Of the tiles: at most this many for leads, and at least this many for the sweep."""
REST_FRAMES = 5
"""A peak that a tile has seen within this many frames goes behind the others, so that weaker peaks get a turn."""
LEAD_CONFIDENCE = 0.03
CELL = 16
MIN_LEVEL = 3
MOST_PEAKS = 100


def motion_peaks(motion: Gray) -> np.ndarray:
    """(N, 2) x, y of local maxima. Those that stand out most come first, so that parallax does not take every tile."""
    cells = np.ascontiguousarray(cell_maxima(motion, CELL))
    rows, columns = np.nonzero((cells == cv2.dilate(cells, np.ones((2, 2), np.uint8))) & (cells >= MIN_LEVEL))
    salience = (cells - cv2.medianBlur(cells, 5).astype(float))[rows, columns]
    corners = CELL * np.column_stack([columns, rows])[np.argsort(-salience, kind="stable")[:MOST_PEAKS]]
    within = [cv2.minMaxLoc(motion[y : y + CELL, x : x + CELL])[3] for x, y in corners.tolist()]
    return corners + np.reshape(within, (-1, 2))


def sweep_points(size: np.ndarray, side: int, grid: int) -> np.ndarray:
    """Centres of tiles that overlap and cover the frame, in an order that spreads any few of them over it."""
    spacing = side - grid * math.ceil(side * TILE_RIM / grid)
    axes = (np.arange(0, max(length - side, 0) + spacing, spacing) + side / 2 for length in size)
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    return points[np.argsort(np.arange(len(points)) * (math.sqrt(5) - 1) / 2 % 1)]


class Guide:
    """For one video, whose frames come in order."""

    def __init__(self, detector: FrameDetector, step: int, width: int, height: int) -> None:
        self.detector, self.step, self.width, self.height = detector, step, width, height
        self.tiles = max(detector.geometry.guided_pixels // detector.tile_side**2, FEWEST_TILES)
        self.cover = sweep_points(np.array([width, height]), detector.tile_side, detector.grid)
        self.sweep = itertools.cycle(self.cover)
        self.leads = np.empty((0, 2))
        self.looked_at = deque[np.ndarray](maxlen=REST_FRAMES)
        """The centres of the tiles of the last frames."""

    def in_turn(self, peaks: np.ndarray) -> np.ndarray:
        """The strongest peak, then those that no tile has seen lately, then the rest."""
        recent = np.vstack([np.empty((0, 2)), *self.looked_at])
        seen = (np.abs(peaks[:, None] - recent) <= self.detector.tile_side * (1 / 2 - TILE_RIM)).all(2).any(1)
        seen[:1] = False
        return peaks[np.argsort(seen, kind="stable")]

    def spaced(self, chosen: np.ndarray, wanted: np.ndarray, most: int) -> np.ndarray:
        """The tile centres `chosen`, and one for each wanted point that is not yet near one, up to `most` in all."""
        side, size = self.detector.tile_side, np.array([self.width, self.height])
        for point, centre in zip(wanted, self.detector.tile_corners(wanted, size) + side / 2, strict=True):
            if len(chosen) >= most:
                break
            if not ((np.abs(chosen - point) <= side / 4) | (chosen == centre)).all(1).any():
                chosen = np.vstack([chosen, centre])
        return chosen

    def points(self, motion: Gray, leads: np.ndarray) -> np.ndarray:
        """Always the same number, so that the work is bounded and the network's kernels are chosen once."""
        points = self.spaced(np.empty((0, 2)), leads[:MOST_PEAKS], int(self.tiles * LEAD_SHARE))
        peaks = self.in_turn(motion_peaks(motion))
        points = self.spaced(points, peaks, self.tiles - math.ceil(self.tiles * SWEEP_SHARE))
        points = np.vstack([points, *itertools.islice(self.sweep, self.tiles - len(points))])
        self.looked_at.append(points)
        return points

    def whole_cover(self) -> np.ndarray:
        """The whole sweep at once, in batches of the usual size, so that what is there from the start is found."""
        return np.resize(self.cover, (math.ceil(len(self.cover) / self.tiles), self.tiles, 2))

    def __call__(self, frame: Rgb, motion: Gray, alignment: Alignment, expected: np.ndarray) -> Detections:
        """`expected` holds the (N, 2) places at which tracks should be in this frame."""
        if motion.size <= WHOLE_WITHIN * self.tiles * self.detector.tile_side**2:
            return self.detector(frame, motion)
        is_first = not self.looked_at
        points = self.points(motion, np.vstack([expected, one_frame_on(self.leads, alignment, self.step)]))
        batches = [points, *(self.whole_cover() if is_first else [])]
        whole, cut = map(joined, zip(*(self.detector.in_tiles(frame, motion, batch) for batch in batches), strict=True))
        found = suppress(whole, self.width, self.height)
        seen = joined([found, cut])
        order = np.argsort(-seen.confidence, kind="stable")[: np.count_nonzero(seen.confidence >= LEAD_CONFIDENCE)]
        self.leads = centres(seen.xyxy[order])
        return found
