"""Cues that are less simple than the built-in ones."""

import cv2
import numpy as np


def with_looks(frame, neighbours):
    """It shows what stands still too."""
    detail = cv2.addWeighted(frame, 1, cv2.blur(frame, (5, 5)), -1, 128)
    return np.dstack([cv2.absdiff(frame, neighbours[0]), detail])


def from_the_median(frame, neighbours):
    return cv2.convertScaleAbs(frame - np.median(neighbours, axis=0), alpha=2)
