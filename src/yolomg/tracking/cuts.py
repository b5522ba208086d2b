"""Finds cuts, where one picture suddenly gives way to another. Shake, flicker and a fast pan do not count."""

import cv2
import numpy as np

from yolomg.core.arrays import Rgb

THUMBNAIL = (16, 12)
SAMPLES_ACROSS = 4
"""Each pixel of a thumbnail is the mean of about this many by this many of the frame's."""
SUDDEN, LEAST_CHANGE = 8, 0.05
"""A cut changes the thumbnail by this many times the usual change, and by at least this much (1 - correlation)."""
GAIN = 0.3
"""The latest change has this weight in the running mean of changes."""
PLAIN_LEVELS = 3
"""A thumbnail that varies by fewer grey levels than this shows nothing by which to tell a cut."""


def thumbnail_of(frame: Rgb) -> np.ndarray:
    spacing = max(len(frame) // (SAMPLES_ACROSS * THUMBNAIL[1]), 1)
    sparse = cv2.cvtColor(np.ascontiguousarray(frame[::spacing, ::spacing]), cv2.COLOR_RGB2GRAY)
    return cv2.resize(sparse, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)


class CutDetector:
    """Finds the cuts in one video, whose frames it must be given in order."""

    def __init__(self) -> None:
        self.latest: np.ndarray | None = None
        self.usual_change = LEAST_CHANGE

    def is_before(self, frame: Rgb) -> bool:
        """Says whether there is a cut between this frame and the one that was given last."""
        before, self.latest = self.latest, thumbnail_of(frame)
        if before is None or min(cv2.meanStdDev(one)[1].item() for one in (before, self.latest)) < PLAIN_LEVELS:
            return False
        usual, change = self.usual_change, 1 - cv2.compareHist(before, self.latest, cv2.HISTCMP_CORREL)
        self.usual_change += GAIN * (change - usual)
        return change > max(SUDDEN * usual, LEAST_CHANGE)
