"""Computes the motion difference map of the paper's section III-A2, in pure functions on arrays."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.motion.alignment import PEAKS
from yolomg.motion.homography import Registration, corners, match_exposure

PEAK_CELL = 16
SAMPLE_POINTS = np.stack(np.meshgrid(np.linspace(0, 1, 13), np.linspace(0, 1, 11)), -1).reshape(1, -1, 2)
"""These points cover a frame evenly, and are given as fractions of its sides."""


class Warped(NamedTuple):
    """Holds a neighbouring frame that has been warped onto the current one."""

    image: Gray
    uncovered: Gray
    """This mask is non-zero at the pixels that the neighbour does not see."""
    softening: np.ndarray | None = None
    """The kernels of the blur that warping added. At reduced size, edges glow unless the frame is blurred alike."""


@cache
def remaining_blur(blur: int, reduce: int) -> np.ndarray:
    """Returns the kernel that completes OpenCV's Gaussian of side `blur` (sigma 2 for 11) after reducing's own blur."""
    sigma = max(math.sqrt(max((0.15 * blur + 0.35) ** 2 - reduce**2 / 3.6, 0)) / reduce, 0.5)
    reach = math.ceil(2.3 * sigma)
    # Off centre, to move each pixel from the corner of the square that it stands for to its middle.
    taps = np.arange(-reach, reach + 1) - (reduce - 1) / (2 * reduce)
    kernel = np.exp(-(taps**2) / (2 * sigma**2)).astype(np.float32)
    return kernel / kernel.sum()


def blurred_gray(frame: Rgb, blur: int, reduce: int) -> Gray:
    return blurred(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), blur, reduce)


def blurred(gray: Gray, blur: int, reduce: int) -> Gray:
    """Returns a grey frame blurred and at 1/`reduce` of its size."""
    if reduce == 1:
        return cv2.GaussianBlur(gray, (blur, blur), 0) if blur > 1 else gray
    for _ in range(reduce.bit_length() - 1):
        gray = cv2.pyrDown(gray)  # Unlike a plain average, it does not alias fine texture into false motion.
    kernel = remaining_blur(blur, reduce)
    return cv2.convertScaleAbs(cv2.sepFilter2D(gray, cv2.CV_32F, kernel, kernel))


def interpolation_blur(shape: tuple[int, ...], homography: np.ndarray) -> np.ndarray:
    """Returns (2, 3) kernels for x and y that blur as much, on average, as a bilinear warp by `homography` does."""
    points = (SAMPLE_POINTS * shape[::-1]).round()
    fraction = cv2.perspectiveTransform(points, np.linalg.inv(homography))[0] % 1
    variance = (fraction * (1 - fraction)).mean(0)
    return np.column_stack([variance / 2, 1 - variance, variance / 2]).astype(np.float32)


def warp(neighbour: Gray, registration: Registration, blur: int, reduce: int) -> Warped:
    shape, homography = neighbour.shape, registration.homography
    image = cv2.warpPerspective(
        match_exposure(neighbour, registration.levels), homography, shape[::-1], borderMode=cv2.BORDER_REPLICATE
    )
    # Along either frame's edge the blur has made up what lies beyond it, which would glow.
    rim = min(math.ceil(max(blur / 3, reduce) / reduce), min(shape) // 4)
    uncovered = np.ones_like(neighbour)
    cv2.fillConvexPoly(uncovered, corners(shape, homography, rim).round().astype(np.int32), 0)
    uncovered[:rim] = uncovered[-rim:] = uncovered[:, :rim] = uncovered[:, -rim:] = 1
    return Warped(image, uncovered, interpolation_blur(shape, homography) if reduce > 1 else None)


def plain_difference(current: Gray, neighbour: Warped) -> Gray:
    if neighbour.softening is not None:
        current = cv2.sepFilter2D(current, -1, neighbour.softening[0], neighbour.softening[1])
    return cv2.absdiff(current, neighbour.image)


def two_frame_difference(current: Gray, neighbour: Warped) -> Gray:
    difference = plain_difference(current, neighbour)
    return cv2.copyTo(np.zeros_like(difference), neighbour.uncovered, difference)


def three_frame_difference(current: Gray, before: Warped, after: Warped, combine: str = "mean") -> Gray:
    """Computes the paper's equation 1. Where one neighbour does not cover a pixel, the other stands alone.

    The minimum drops the ghosts where a fast target was and will be, which each show in one difference only.
    """
    earlier, later = plain_difference(current, before), two_frame_difference(current, after)
    cv2.copyTo(later, before.uncovered, earlier)
    cv2.copyTo(earlier, after.uncovered, later)
    return cv2.min(earlier, later) if combine == "min" else cv2.addWeighted(earlier, 0.5, later, 0.5, 0, dst=later)


def combined_difference(current: Gray, neighbours: Sequence[Warped], combine: str = "mean") -> Gray:
    """Returns the mean or the minimum of a frame's absolute differences from any number of neighbours."""
    if len(neighbours) < 2:
        return two_frame_difference(current, neighbours[0]) if neighbours else np.zeros_like(current)
    if len(neighbours) == 2:
        return three_frame_difference(current, neighbours[0], neighbours[1], combine)
    differences = np.array([two_frame_difference(current, one) for one in neighbours])
    covered = np.array([one.uncovered == 0 for one in neighbours])
    if combine == "min":
        return np.where(covered.any(0), differences.min(0, where=covered, initial=255), 0)
    return cv2.convertScaleAbs(differences.sum(0, np.float32) / np.maximum(covered.sum(0, np.float32), 1))


def open_and_close(motion: Gray) -> Gray:
    square = np.ones((3, 3), np.uint8)
    return cv2.morphologyEx(cv2.morphologyEx(motion, cv2.MORPH_OPEN, square), cv2.MORPH_CLOSE, square, iterations=3)


def cell_maxima(motion: Gray, cell: int) -> Gray:
    """Returns the maximum of each `cell` × `cell` square of a map."""

    def band_maxima(image: Gray) -> Gray:
        whole = len(image) - len(image) % cell
        bands = image[:whole].reshape(-1, cell, image.shape[1]).max(1)
        return np.vstack([bands, image[whole:].max(0)]) if whole < len(image) else bands

    return cv2.transpose(band_maxima(cv2.transpose(band_maxima(motion))))


def strongest_peaks(motion: Gray, reduce: int) -> np.ndarray:
    """Returns a map's strongest local maxima as (PEAKS, 3): x and y in source pixels, and level. Unused rows are 0."""
    cells = cell_maxima(motion, PEAK_CELL)
    local = np.where(cells == cv2.dilate(cells, np.ones((3, 3), np.uint8)), cells, 0).ravel()
    peaks = np.zeros((PEAKS, 3), np.uint16)
    strongest_first = np.argsort(~local, kind="stable")[: np.count_nonzero(local)]
    for peak, cell in zip(peaks, strongest_first.tolist(), strict=False):
        top, left = (PEAK_CELL * n for n in divmod(cell, cells.shape[1]))
        _, level, _, (x, y) = cv2.minMaxLoc(motion[top : top + PEAK_CELL, left : left + PEAK_CELL])
        peak[:] = (left + x) * reduce, (top + y) * reduce, level
    return peaks
