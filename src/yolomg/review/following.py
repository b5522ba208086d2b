"""Follows a drone that a person has clicked on, both ways. The network has missed it, so this goes by its looks."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from yolomg.core.arrays import Gray
from yolomg.core.errors import InputError
from yolomg.video.source import Recording, frames_at

LONGEST_SECONDS = 15
"""Either way. A second click goes on from there."""
READ_FRAMES = 45
"""At once, on the way back."""
SIDES_PX = np.geomspace(4, 64, 13)
SNAP_PX = 5
FAINTEST = 4
"""In grey levels. The noise of a plain sky reaches about half of that."""
SEARCH_PX, FIRST_SEARCH_PX = 20, 48
LEAST_LIKENESS, LEAST_CONTRAST, PATIENCE = 0.55, 0.3, 6
"""A correlation, a share of the target's usual contrast, and the frames for which either may be lacking."""
LEARNING = 0.25
CAMERA_WIDTH = 256


def blob_at(grey: Gray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the sides of what stands out from its surroundings near the point."""
    reach = round(1.5 * SIDES_PX[-1])
    patch = cv2.getRectSubPix(grey, (2 * reach + 1,) * 2, point.round().tolist(), patchType=cv2.CV_32F)
    rows, columns = np.indices(patch.shape)
    away = np.hypot(columns - reach, rows - reach)

    def contrast_at(side: float, blur: float) -> np.ndarray:
        return cv2.GaussianBlur(patch, (0, 0), blur) - cv2.medianBlur(patch.astype(np.uint8), int(side) * 2 + 1)

    def peak_at(side: float) -> tuple[float, float, int, int, float]:
        """A blob, unlike an edge, stands out on every side."""
        contrast = contrast_at(side, side / 6)
        x, y = cv2.minMaxLoc(np.abs(contrast) * (away <= SNAP_PX + side / 6))[3]
        ring = np.abs(np.hypot(columns - x, rows - y) - 0.8 * side) < 1
        peak, around = abs(contrast[y, x]), np.percentile(contrast[ring] * np.sign(contrast[y, x]), 90)
        return peak - max(around, 0), side, x, y, contrast[y, x]

    standing_out, side, x, y, peak = max(map(peak_at, SIDES_PX), key=lambda found: found[0] * found[1] ** 0.15)
    sharp = contrast_at(side, max(side / 16, 0.6)) * np.sign(peak)
    if min(standing_out, sharp[away <= SNAP_PX].max()) < FAINTEST:
        raise InputError("Nothing stands out there. Zoom in, or click on it in a frame where it is clearer.")
    parts = np.argwhere((sharp >= 0.4 * abs(peak)) & (np.hypot(columns - x, rows - y) <= side))[:, ::-1]
    low, high = np.percentile(parts, (2, 98), axis=0) if len(parts) else np.array([[x, y]] * 2)
    return point.round() - reach + (low + high) / 2 + 0.5, np.maximum(high - low + 2, SIDES_PX[0])


class Follower:
    """One way. It looks where the target would be at a steady pace, against the scene and in the picture."""

    def __init__(self, grey: Gray, centre: np.ndarray, size: np.ndarray) -> None:
        self.centre, self.size, self.misses = centre, size, 0
        self.sides = tuple((np.ceil(size * 0.6 + 1).astype(int) * 2 + 1).tolist())
        self.template, self.small = self.patch(grey, centre, 0), self.reduced(grey)
        self.velocities: np.ndarray | None = None

    def reduced(self, grey: Gray) -> np.ndarray:
        zoom = min(CAMERA_WIDTH / grey.shape[1], 1)
        return cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA).astype(np.float32)

    def patch(self, grey: Gray, centre: np.ndarray, margin: int) -> np.ndarray:
        """Less the background behind it, which changes as it flies."""
        width, height, rim = self.sides[0] + 2 * margin, self.sides[1] + 2 * margin, int(self.size.max()) + 1
        pixels = cv2.getRectSubPix(grey, (width + 2 * rim, height + 2 * rim), (centre - 0.5).tolist())
        detail = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.7) - cv2.medianBlur(pixels, 2 * rim + 1)
        return detail[rim:-rim, rim:-rim]

    def step(self, grey: Gray) -> bool:
        """Whether it was found in this frame."""
        small, before = self.reduced(grey), self.centre
        shift, response = cv2.phaseCorrelate(
            self.small.copy(), small.copy(), cv2.createHanningWindow(small.shape[::-1], cv2.CV_32F)
        )
        camera, self.small = np.array(shift) * grey.shape[1] / small.shape[1] * (response > 0.2), small
        margin = FIRST_SEARCH_PX if self.velocities is None else SEARCH_PX + 4 * self.misses
        expected = before + [camera, (0, 0)] + (0 if self.velocities is None else self.velocities)
        _, likeness, centre = max(
            (self.best_near(grey, place, margin) for place in expected), key=lambda found: found[0]
        )
        found = self.patch(grey, centre, 0)
        strength = (found * self.template).sum() / max((self.template**2).sum(), 1e-6)
        if likeness < LEAST_LIKENESS or strength < LEAST_CONTRAST:
            self.centre, self.misses = expected[0], self.misses + 1
            return False
        change = (centre - expected) / (self.misses + 1)
        self.velocities = change if self.velocities is None else self.velocities + 0.6 * change
        self.centre, self.misses = centre, 0
        self.template += LEARNING * (found - self.template)
        return True

    def best_near(self, grey: Gray, place: np.ndarray, margin: int) -> tuple[float, float, np.ndarray]:
        around = self.patch(grey, place, margin)
        likeness = cv2.matchTemplate(around, self.template, cv2.TM_CCOEFF_NORMED)
        unlike = cv2.matchTemplate(around, self.template, cv2.TM_SQDIFF) / max((self.template**2).sum(), 1e-6)
        scores = likeness - unlike.clip(0, 2) / 2 - 0.3 * np.hypot(*(np.indices(likeness.shape) - margin)) / margin
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        return score, float(likeness[y, x]), place + np.array([x, y]) - margin


def greys(recording: Recording, numbers: range) -> Iterator[tuple[int, Gray]]:
    """In the order of `numbers`, which may run backwards."""
    runs = (
        [numbers]
        if numbers.step > 0
        else [numbers[at : at + READ_FRAMES][::-1] for at in range(0, len(numbers), READ_FRAMES)]
    )
    for run in runs:
        frames = ((number, cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for number, frame in frames_at(recording, run))
        yield from frames if numbers.step > 0 else reversed(list(frames))


def one_way(follower: Follower, frames: Iterable[tuple[int, Gray]]) -> dict[int, np.ndarray]:
    centres = {}
    for number, grey in frames:
        is_found = follower.step(grey)
        if follower.misses > PATIENCE or (follower.centre < 0).any() or (follower.centre > grey.shape[::-1]).any():
            break
        if is_found:
            centres[number] = follower.centre
    return centres


def followed(
    recording: Recording, frame: int, point: np.ndarray, frames: int, fps: float
) -> tuple[list[int], np.ndarray]:
    """The frames in which it was found, and its boxes there. Short gaps are filled in."""
    if (grey := dict(greys(recording, range(frame, frame + 1))).get(frame)) is None:
        raise InputError(f"Frame {frame} is damaged.")
    (centre, size), reach = blob_at(grey, point), round(LONGEST_SECONDS * fps)
    centres = {frame: centre}
    for way in (range(frame - 1, max(frame - reach, 0) - 1, -1), range(frame + 1, min(frame + reach + 1, frames))):
        centres |= one_way(Follower(grey, centre, size), greys(recording, way))
    known, numbers = sorted(centres), list(range(min(centres), max(centres) + 1))
    path = np.column_stack([np.interp(numbers, known, [centres[n][axis] for n in known]) for axis in (0, 1)])
    return numbers, np.hstack([path - size / 2, path + size / 2]).clip(0, grey.shape[::-1] * 2)
