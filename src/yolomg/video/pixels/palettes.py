"""Turns false colours into grey for a cache whose reading names a palette, so that new maps match its stored frames.

No video is given that reading anew, since a blue sky cannot be told from a palette.
"""

from functools import cache

import cv2
import numpy as np

from yolomg.core.arrays import Rgb

BRIGHTENING = "brightening"
"""This name stands for every palette that grows brighter with the heat, whose brightness is the grey level."""
RAINBOWS = {
    "jet": cv2.COLORMAP_JET,
    "turbo": cv2.COLORMAP_TURBO,
    "rainbow": cv2.COLORMAP_RAINBOW,
    "hsv": cv2.COLORMAP_HSV,
}
LUMA_WEIGHT = 2
"""Video keeps brightness more sharply than colour."""
BITS = 6


def to_ycrcb(rgb: np.ndarray) -> np.ndarray:
    """Returns (N, 3) colours with their chroma around 0, and their luma weighted."""
    colours = cv2.cvtColor(np.ascontiguousarray(rgb).reshape(1, -1, 3), cv2.COLOR_RGB2YCrCb)[0]
    return (colours - np.array([0.0, 128, 128])) * (LUMA_WEIGHT, 1, 1)


@cache
def levels_by_colour(palette: str) -> np.ndarray:
    """Returns the palette's nearest level for each colour of `BITS` bits a channel."""
    from scipy.spatial import KDTree  # It would slow the start of every process that reads a video.

    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], RAINBOWS[palette])[0, :, ::-1]
    cold_to_hot = colours[:: -1 if palette == "rainbow" else 1]  # OpenCV's rainbow begins with red.
    cells = np.indices((1 << BITS,) * 3, np.uint8).reshape(3, -1).T
    cell_centres = (cells << (8 - BITS)) | (1 << (7 - BITS))
    _, nearest = KDTree(to_ycrcb(cold_to_hot)).query(to_ycrcb(cell_centres))
    return nearest.astype(np.uint8)


def in_grey(frame: Rgb, palette: str) -> Rgb:
    if palette == BRIGHTENING:
        grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    else:
        red, green, blue = (channel.astype(np.int32) for channel in cv2.split(frame >> 8 - BITS))
        grey = levels_by_colour(palette)[red << 2 * BITS | green << BITS | blue]
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
