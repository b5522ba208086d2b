"""What the cache records about each map: how its neighbours were aligned, and where it peaks."""

from collections import Counter
from enum import IntEnum
from typing import NamedTuple

import numpy as np

PEAKS = 8


class Status(IntEnum):
    """Of one neighbour. The numbers are part of the cache format."""

    ALIGNED = 0
    PLAIN = 1
    """Too little texture to track, as in a clear sky. The frames match as they are."""
    EXPOSURE = 2
    """Used after matching its brightness to the frame's."""
    FAILED = 3
    """A cut, or no warp fits. The neighbour is left out."""
    ABSENT = 4
    """Before the first frame, after the last, or not needed by a two-frame map."""


class Alignment(NamedTuple):
    """Of one frame, or with a leading axis, of every stored frame of a video."""

    homographies: np.ndarray
    """(2, 3, 3) float32: the earlier and the later neighbour's source pixels to this frame's."""
    status: np.ndarray
    """(2,) uint8."""
    peaks: np.ndarray
    """(PEAKS, 3) uint16: x, y in source pixels and grey level, strongest first."""


NO_ALIGNMENT = Alignment(
    np.tile(np.eye(3, dtype=np.float32), (2, 1, 1)),
    np.full(2, Status.ABSENT, np.uint8),
    np.zeros((PEAKS, 3), np.uint16),
)
ALIGNMENT_TYPES = {"homographies": np.float32, "status": np.uint8, "peaks": np.uint16}


def count_outcomes(status: np.ndarray) -> dict[str, int]:
    """Numbers of frames, from their (N, 2) statuses. An `unaligned` frame has a blank map."""
    unused = status >= Status.FAILED
    return {
        "unaligned": int(unused.all(1).sum()),
        "one_sided": int(((status == Status.FAILED).any(1) & ~unused.all(1)).sum()),
        "plain": int((status == Status.PLAIN).any(1).sum()),
        "exposure": int((status == Status.EXPOSURE).any(1).sum()),
    }


def describe_outcomes(outcomes: Counter[str]) -> str:
    return (
        f"Frames that could not be aligned: {outcomes['unaligned']:,}. Aligned on one side only: "
        f"{outcomes['one_sided']:,}. Too plain to track: {outcomes['plain']:,}. "
        f"Exposure corrected: {outcomes['exposure']:,}."
    )
