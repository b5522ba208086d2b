"""Names for the arrays that pass between modules."""

from typing import NamedTuple

import numpy as np

Rgb = np.ndarray
"""(H, W, 3) uint8."""
Gray = np.ndarray
"""(H, W) uint8."""
Map = np.ndarray
"""(H, W) uint8, or (H, W, C) from a cue of several channels."""
Boxes = np.ndarray
"""(N, 4) float32: x1, y1, x2, y2 in pixels."""
Region = tuple[int, int, int, int]
"""x1, y1, x2, y2 of whole pixels; x2 and y2 are exclusive."""


class YCbCr(NamedTuple):
    """A picture as JPEG holds it: full-range BT.601, with the two chroma planes at half of its even sides."""

    luma: Gray
    blue: Gray
    red: Gray
