"""Computes the geometry of boxes that are given as x1, y1, x2, y2."""

import numpy as np

from yolomg.core.arrays import Boxes, Region

SIZE_SIDES = (12, 20, 32)
SIZE_NAMES = ("to 12²", "12² to 20²", "20² to 32²", "over 32²")
"""Targets are binned by their area in pixels, as in the paper's Table I."""


def sides(boxes: Boxes) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Boxes) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def shared_area(first: Boxes, second: Boxes) -> np.ndarray:
    """Returns the area of the intersection of (..., 4) boxes that broadcast together."""
    # One coordinate at a time, since NumPy is slow along a last axis of two.
    across = np.minimum(first[..., 2], second[..., 2]) - np.maximum(first[..., 0], second[..., 0])
    down = np.minimum(first[..., 3], second[..., 3]) - np.maximum(first[..., 1], second[..., 1])
    return np.maximum(across, 0) * np.maximum(down, 0)


def iou(first: Boxes, second: Boxes) -> np.ndarray:
    """Returns the intersection over union of (..., 4) boxes that broadcast together."""
    shared = shared_area(first, second)
    return shared / np.maximum(sides(first).prod(-1) + sides(second).prod(-1) - shared, 1e-9)


def covered(boxes: Boxes, regions: Boxes) -> np.ndarray:
    """Returns the fraction of each box that lies inside its region."""
    return shared_area(boxes, regions) / np.maximum(sides(boxes).prod(-1), 1e-9)


def size_bins(boxes: Boxes) -> np.ndarray:
    """Returns each box's bin of area, as an index into `SIZE_NAMES`."""
    return np.searchsorted(np.square(SIZE_SIDES), sides(boxes).prod(1))


def window(centre: np.ndarray, side: int, width: int, height: int) -> Region:
    """Returns a square around `centre`, which is moved, and cut if need be, so that it lies in the frame."""
    x, y = (int(max(min(c - side / 2, limit - side), 0)) for c, limit in zip(centre, (width, height), strict=True))
    return x, y, min(x + side, width), min(y + side, height)


def are_centred_in(boxes: Boxes, others: Boxes) -> np.ndarray:
    """Says for each box, in rows, whether its centre lies inside each of the others, in columns."""
    places = centres(boxes)[:, None]
    return np.asarray(((places > others[:, :2]) & (places < others[:, 2:])).all(2))
