"""Geometry of x1, y1, x2, y2 boxes."""

import numpy as np

from yolomg.arrays import Boxes, Region


def sides(boxes: Boxes) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Boxes) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def iou(first: Boxes, second: Boxes) -> np.ndarray:
    """(N, M) intersection over union."""
    overlap = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = overlap.clip(0).prod(2)
    return shared / (sides(first).prod(1)[:, None] + sides(second).prod(1) - shared + 1e-9)


def window(centre: np.ndarray, side: int, width: int, height: int) -> Region:
    """A square around `centre`, moved and if need be cut so that it lies in the frame."""
    x, y = (int(max(min(c - side / 2, limit - side), 0)) for c, limit in zip(centre, (width, height), strict=True))
    return x, y, min(x + side, width), min(y + side, height)
