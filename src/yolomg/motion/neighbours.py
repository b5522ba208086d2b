"""Warps a frame's neighbours onto it in colour, for networks that see several frames.

Where a neighbour shows nothing, because it is missing, could not be aligned or looks elsewhere, the frame stands in.
"""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from yolomg.core.arrays import Region, Rgb
from yolomg.motion.alignment import Status
from yolomg.motion.homography import Registration, corners

Neighbours = Mapping[int, Rgb]
"""The neighbours that could be aligned are kept by their offsets from the frame."""


def chained(place: int, offset: int, step: int, link: Callable[[int, int], Registration]) -> np.ndarray | None:
    """Returns the homography from the frame at `place + offset` to that at `place`, or None if a link is missing.

    `link(farther, nearer)` aligns two frames that are `step` apart.
    """
    homography, way = np.eye(3), step if offset > 0 else -step
    for nearer in range(place, place + offset, way):
        if (registration := link(nearer + way, nearer)).status >= Status.FAILED:
            return None
        homography = homography @ registration.homography
    return homography


def warped_onto(picture: Rgb, homography: np.ndarray, read: Callable[[Region], Rgb], size: tuple[int, int]) -> Rgb:
    """Returns a copy of `picture` with a neighbour drawn over it, of which only the part that shows is read.

    `homography` takes the neighbour's pixels to the picture's, and `size` is the neighbour's width and height.
    """
    back = np.linalg.inv(homography)
    xs, ys = corners(picture.shape, back).T.tolist()
    left, top = max(int(min(xs)), 0), max(int(min(ys)), 0)
    right, bottom = min(int(max(xs)) + 2, size[0]), min(int(max(ys)) + 2, size[1])
    if left >= right or top >= bottom:
        return picture.copy()
    back[:2] -= np.outer((left, top), back[2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    part = read((left, top, right, bottom))
    return cv2.warpPerspective(part, back, picture.shape[1::-1], picture.copy(), flags, cv2.BORDER_TRANSPARENT)


def stacked(frame: Rgb, neighbours: Neighbours, offsets: Sequence[int]) -> np.ndarray:
    """Returns what a network sees: the frame's three channels, followed by three for each of `offsets`."""
    return cv2.merge([frame, *(neighbours.get(offset, frame) for offset in offsets)]) if offsets else frame
