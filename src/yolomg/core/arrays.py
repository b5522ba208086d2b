"""Names the kinds of array that pass between modules, and takes an even sample of an array."""

from typing import NamedTuple

import numpy as np

Rgb = np.ndarray
"""A colour image is (H, W, 3) uint8."""
Gray = np.ndarray
"""A grey image is (H, W) uint8."""
Map = np.ndarray
"""A motion map is (H, W) uint8, or (H, W, C) if its cue has several channels."""
Boxes = np.ndarray
"""Boxes are (N, 4) float32, and each row is x1, y1, x2, y2 in pixels."""
Region = tuple[int, int, int, int]
"""A region is x1, y1, x2, y2 in whole pixels, where x2 and y2 are exclusive."""


class YCbCr(NamedTuple):
    """Holds a picture as JPEG does: in full-range BT.601, with two chroma planes at half of its even sides."""

    luma: Gray
    blue: Gray
    red: Gray


def evenly_spaced(items: np.ndarray, most: int) -> np.ndarray:
    """Cuts the items into at most that many equal parts, and returns the middle item of each."""
    count = min(most, len(items))
    return items[((np.arange(count) + 0.5) * len(items) / max(count, 1)).astype(int)]
