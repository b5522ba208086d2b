"""The levels of any cue's map. Each channel has a level of rest, which it holds where nothing moves."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from yolomg.core.arrays import Gray, Map

Rest = Sequence[int]
"""One for each channel."""
PLAIN = (0,)
"""That of the paper's map."""


def at_rest(height: int, width: int, rest: Rest) -> Map:
    return np.full((height, width, len(rest)) if rest[1:] else (height, width), rest, np.uint8)


def departure(motion: Map, rest: Rest) -> np.ndarray:
    """From rest, so that 0 means no motion. It is int16 unless that is so already."""
    return motion - np.array(rest, np.int16) if any(rest) else motion


def restored(departures: np.ndarray, rest: Rest) -> Map:
    return (departures + np.array(rest, np.int16)).clip(0, 255).astype(np.uint8) if any(rest) else departures


def scaled(departures: np.ndarray, factor: float) -> np.ndarray:
    return cv2.addWeighted(departures, factor, departures, 0, 0)


def strength(motion: Map, rest: Rest) -> Gray:
    """How much moves at each pixel: the most by which any channel departs from rest."""
    channels = zip(cv2.split(motion) if rest[1:] else [motion], rest, strict=True)
    return reduce(cv2.max, (cv2.absdiff(one, np.array([level], float)) if level else one for one, level in channels))
