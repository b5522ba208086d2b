"""Runs the network on a whole frame, or on tiles of it."""

import cv2
import numpy as np

from yolomg.core.arrays import Map, Rgb
from yolomg.core.boxes import centres
from yolomg.core.detections import Found, joined, suppress
from yolomg.core.resampling import resized
from yolomg.inference.parts import plan_parts
from yolomg.inference.runtime import MOST_CANDIDATES, Runtime
from yolomg.model.card import SIDE_MULTIPLE
from yolomg.motion.levels import Rest, at_rest

TILE_RIM = 1 / 6
"""A target may be cut off within this share of a tile's side from each of its inner edges."""


def padded(frame: Rgb, motion: Map, below: int, right: int, rest: Rest) -> tuple[Rgb, Map]:
    if not below and not right:
        return frame, motion
    height, width = frame.shape[:2]
    larger = at_rest(height + below, width + right, rest)
    larger[:height, :width] = motion
    return cv2.copyMakeBorder(frame, 0, below, 0, right, cv2.BORDER_REPLICATE), larger


class FrameDetector:
    """Detects in one frame at a time, so that no result can depend on a batch.

    With `size`, frames are first resized to that longer side, as for a network trained on mosaics.
    """

    def __init__(self, runtime: Runtime, size: int | None = None) -> None:
        self.runtime, self.geometry, self.size = runtime, runtime.geometry, size
        self.grid = self.geometry.grid
        # A tile moves in steps of the grid, and must still centre on a target.
        fewest = 2 if self.grid < SIDE_MULTIPLE else 3
        self.tile_side = int(np.clip(round(1.5 * self.geometry.large_side / SIDE_MULTIPLE), fewest, 8)) * SIDE_MULTIPLE
        """A tile of this side holds a large target."""
        self.small_side = fewest * SIDE_MULTIPLE

    def in_parts(self, frame: Rgb, motion: Map) -> Found:
        """Returns a frame's candidates. A large frame is run in parts, which overlap by as far as the network sees."""
        height, width = frame.shape[:2]
        parts = []
        for rows, columns in plan_parts(height, width, self.geometry.most_pixels, self.geometry.reach):
            part = np.s_[rows.start : rows.stop, columns.start : columns.stop]
            below, right = (-side % SIDE_MULTIPLE for side in frame[part].shape[:2])
            images = padded(frame[part], motion[part], below, right, self.geometry.rest)
            found = self.runtime.candidates(*(image[None] for image in images))
            found = found.replace(xyxy=found.xyxy + np.array([columns.start, rows.start] * 2, np.float32))
            x, y = centres(found.xyxy).T
            parts.append(found.take(columns.owns(x) & rows.owns(y)))
        found = joined(parts)
        return found.take(np.argsort(-found.confidence, kind="stable")[:MOST_CANDIDATES])

    def __call__(self, frame: Rgb, motion: Map) -> Found:
        height, width = frame.shape[:2]
        zoom = self.size / max(width, height) if self.size else 1
        found = self.in_parts(resized(frame, zoom), resized(motion, zoom))
        return suppress(found.replace(xyxy=found.xyxy / zoom), width, height)

    def tile_corners(self, points: np.ndarray, size: np.ndarray, side: int) -> np.ndarray:
        """Places a tile around each point, on the coarsest grid, since confidence depends on the place in a cell."""
        last = np.maximum(np.ceil((size - side) / self.grid), 0)
        return self.grid * np.clip(((points - side / 2) / self.grid).round(), 0, last).astype(int)

    def in_tiles(self, frame: Rgb, motion: Map, points: np.ndarray, side: int) -> tuple[Found, Found]:
        """Returns the candidates in tiles around (N, 2) points: those seen whole, and those at a tile's inner edge."""
        size = np.array(frame.shape[1::-1])
        corners, tiles = self.tile_corners(points, size, side), []
        for x, y in corners.tolist():
            part = np.s_[y : y + side, x : x + side]
            below, right = (side - length for length in frame[part].shape[:2])
            tiles.append(padded(frame[part], motion[part], below, right, self.geometry.rest))
        found = self.runtime.candidates(*map(np.array, zip(*tiles, strict=True)))
        corner, centre = corners[found.image], centres(found.xyxy)
        clear_before = (corner == 0) | (centre > TILE_RIM * side) | (found.xyxy[:, :2] > 4)
        clear_after = (corner + side >= size) | (centre < (1 - TILE_RIM) * side) | (found.xyxy[:, 2:] < side - 4)
        whole = (clear_before & clear_after).all(1)
        found = Found(found.xyxy + np.tile(corner, 2).astype(np.float32), found.confidence, found.class_id)
        return found.take(whole), found.take(~whole)
