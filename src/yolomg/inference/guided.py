"""Looks only where something moves or was just seen, and sweeps the rest of the frame over time."""

import itertools
import math
from collections import deque

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Map, Rgb
from yolomg.core.boxes import centres, sides
from yolomg.core.detections import Found, joined, suppress
from yolomg.inference.frame_detector import TILE_RIM, FrameDetector
from yolomg.motion.alignment import Alignment
from yolomg.motion.camera import one_frame_on
from yolomg.motion.difference import cell_maxima
from yolomg.motion.levels import strength

FEWEST_LARGE, FEWEST_SMALL = 3, 6
"""Large tiles get half of the network's pixels, and small ones the rest, but there are at least this many."""
WHOLE_WITHIN = 1.3
"""A frame of up to this many times the tiles' pixels is seen whole, since tiles overlap and cost more to cut."""
LEAD_SHARE = 2 / 3
"""At most this share of the small tiles goes to leads first. The others are for peaks of motion."""
REST_FRAMES = 5
"""A peak that a tile has seen within this many frames goes behind the others, so that weaker peaks get a turn."""
LEAD_CONFIDENCE = 0.03
FOLLOWED_CONFIDENCE = 0.4
"""A track this confident always gets a tile."""
SMALL_TARGET = 0.4
"""A small tile holds a target whose longer side is up to this share of its own."""
CELL = 16
RING = np.pad(np.zeros((3, 3)), 1, constant_values=1)
"""A peak's salience is its ratio to the root mean square of these cells around it, so an edge or clutter has little."""
MIN_LEVEL = 3
MOST_PEAKS = 100
NOWHERE = np.empty((0, 2))


def motion_peaks(motion: Gray) -> np.ndarray:
    """Returns (N, 2) x, y of local maxima, the most salient first, so that parallax does not take every tile."""
    cells = cell_maxima(motion, CELL)
    rows, columns = np.nonzero((cells == cv2.dilate(cells, np.ones((2, 2), np.uint8))) & (cells >= MIN_LEVEL))
    around = np.sqrt(cv2.filter2D(np.square(cells, dtype=np.float32), -1, RING / RING.sum()))
    salience = (cells[rows, columns] + 1.0) / (around[rows, columns] + 1)
    corners = CELL * np.column_stack([columns, rows])[np.argsort(-salience, kind="stable")[:MOST_PEAKS]]
    within = [cv2.minMaxLoc(motion[y : y + CELL, x : x + CELL])[3] for x, y in corners.tolist()]
    return corners + np.reshape(within, (-1, 2))


def sweep_points(size: np.ndarray, side: int, grid: int) -> np.ndarray:
    """Returns the centres of overlapping tiles that cover the frame, ordered so that any few are spread over it."""
    spacing = side - grid * math.ceil(side * TILE_RIM / grid)
    axes = (np.arange(0, max(length - side, 0) + spacing, spacing) + side / 2 for length in size)
    points = np.stack(np.meshgrid(*axes), -1).reshape(-1, 2)
    return points[np.argsort(np.arange(len(points)) * (math.sqrt(5) - 1) / 2 % 1)]


class Tiles:
    """Places a fixed number of tiles of one side, so that the work is bounded and kernels are chosen only once."""

    def __init__(self, detector: FrameDetector, side: int, count: int, size: np.ndarray) -> None:
        self.detector, self.side, self.count, self.size = detector, side, count, size
        self.cover = sweep_points(size, side, detector.grid)
        self.sweep = itertools.cycle(self.cover)

    def are_near(self, points: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Says whether each point lies well inside one of the tiles whose centres are `chosen`."""
        across, down = (np.abs(points[:, axis, None] - chosen[:, axis]) for axis in (0, 1))
        return (np.maximum(across, down) <= self.side / 4).any(1)

    def adding(self, chosen: np.ndarray, wanted: np.ndarray, most: int) -> np.ndarray:
        """Returns the centres `chosen`, and one for each wanted point that is not yet near one, up to `most` in all."""
        places = self.detector.tile_corners(wanted, self.size, self.side) + self.side / 2
        tiles, reach = chosen.tolist(), self.side / 4
        for (x, y), centre in zip(wanted.tolist(), places.tolist(), strict=True):
            if len(tiles) >= most:
                break
            if centre not in tiles and not any(abs(x - a) <= reach and abs(y - b) <= reach for a, b in tiles):
                tiles.append(centre)
        return np.reshape(tiles, (-1, 2))

    def filled(self, chosen: np.ndarray) -> np.ndarray:
        """Returns the centres `chosen`, filled up to the usual number with the next tiles of the sweep."""
        return np.vstack([chosen, *itertools.islice(self.sweep, self.count - len(chosen))])

    def whole_cover(self) -> np.ndarray:
        """Returns the centres of the whole sweep at once, in batches of the usual size."""
        return np.resize(self.cover, (math.ceil(len(self.cover) / self.count), self.count, 2))


class GuidedDetector:
    """Detects in tiles of one video, whose frames come in order. A lead is a place where something was just seen."""

    def __init__(self, detector: FrameDetector, step: int, width: int, height: int) -> None:
        self.detector, self.step, self.width, self.height = detector, step, width, height
        budget, size = detector.geometry.guided_pixels, np.array([width, height])
        large = max(round(budget / 2 / detector.tile_side**2), FEWEST_LARGE)
        small = max((budget - large * detector.tile_side**2) // detector.small_side**2, FEWEST_SMALL)
        self.large = Tiles(detector, detector.tile_side, large, size)
        self.small = Tiles(detector, detector.small_side, small, size)
        self.pixels = sum(tiles.count * tiles.side**2 for tiles in (self.large, self.small))
        self.leads = Found.empty()
        self.looked_at = deque[np.ndarray](maxlen=REST_FRAMES)
        """This keeps the centres of the small tiles of the last few frames."""

    def plan(self, motion: Gray, leads: np.ndarray, large_leads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the centres of the large tiles and of the small ones. At least half of the large ones sweep."""
        peaks = motion_peaks(motion)
        large = self.large.adding(NOWHERE, np.vstack([large_leads, peaks[:1]]), self.large.count // 2)
        leads, peaks = (points[~self.large.are_near(points, large)] for points in (leads, peaks))
        rested = np.argsort(self.small.are_near(peaks, np.vstack([NOWHERE, *self.looked_at])), kind="stable")
        small = self.small.adding(NOWHERE, leads, int(self.small.count * LEAD_SHARE))
        small = self.small.filled(self.small.adding(small, np.vstack([peaks[rested], leads]), self.small.count))
        self.looked_at.append(small)
        return self.large.filled(large), small

    def __call__(self, frame: Rgb, motion: Map, alignment: Alignment, expected: Found) -> Found:
        """Detects in one frame. `expected` holds the tracks' predicted boxes. A swarm gets all the tiles it needs."""
        if self.width * self.height <= WHOLE_WITHIN * self.pixels:
            return self.detector(frame, motion)
        followed = centres(expected.xyxy[expected.confidence >= FOLLOWED_CONFIDENCE])
        room = int((self.width * self.height / WHOLE_WITHIN - self.pixels) / self.small.side**2) + self.small.count
        if len(followed) >= room and len(self.small.adding(NOWHERE, followed, room)) >= room:
            self.leads = Found.empty()
            return self.detector(frame, motion)
        # The first frame is swept whole, so that what is there from the start is found at once.
        batches = [] if self.looked_at else [(points, self.large.side) for points in self.large.whole_cover()]
        leads = one_frame_on(centres(self.leads.xyxy), alignment, self.step)
        places = np.vstack([centres(expected.xyxy[:MOST_PEAKS]), leads])
        boxes = np.vstack([expected.xyxy[:MOST_PEAKS], self.leads.xyxy])
        moving = strength(motion, self.detector.geometry.rest)
        large, small = self.plan(moving, places, places[sides(boxes).max(1) > self.small.side * SMALL_TARGET])
        batches += [(large, self.large.side), (small, self.small.side)]
        outside_large = followed[~self.large.are_near(followed, large)]
        more = self.small.adding(small, outside_large, len(small) + room)[len(small) :]
        for start in range(0, len(more), self.small.count):
            batches.append((self.small.filled(more[start : start + self.small.count]), self.small.side))
        candidates = [self.detector.in_tiles(frame, motion, points, side) for points, side in batches]
        whole, cut = map(joined, zip(*candidates, strict=True))
        found = suppress(whole, self.width, self.height)
        seen = joined([found, cut])
        seen = seen.take(np.argsort(-seen.confidence, kind="stable")[:MOST_PEAKS])
        self.leads = seen.take(seen.confidence >= LEAD_CONFIDENCE)
        return found
