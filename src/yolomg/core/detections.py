"""Holds detections as arrays, and merges overlapping candidates into them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from yolomg.core.arrays import Boxes
from yolomg.core.boxes import iou, sides

MIN_CONFIDENCE = 0.001
DEFAULT_CONFIDENCE = 0.25
"""This confidence threshold applies where validation has not chosen one."""
NMS_IOU = 0.4
MERGE_IOU = 0.5
MOST_DETECTIONS = 300
ALWAYS_KEPT = 0.1
"""A detection this confident is kept beyond `MOST_DETECTIONS`, so that a swarm is not cut short."""
NO_TRACK = -1
VERDICTS = ("drone", "bird", "nothing")
DRONE, BIRD, NOTHING = range(len(VERDICTS))
UNJUDGED = -1
DEFAULTS = {"image": np.int32(0), "track_id": np.int32(NO_TRACK), "filled": np.False_, "verdict": np.int32(UNJUDGED)}
COLUMNS = ("xyxy", "confidence", "class_id", *DEFAULTS)


def empty_column() -> np.ndarray:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Found:
    """Holds detections as columns, with a row for each box. Within a frame, the most confident box comes first."""

    xyxy: Boxes
    """The (N, 4) corners x1, y1, x2, y2 are in the source's pixels."""
    confidence: np.ndarray
    """Each box has a confidence from 0 to 1."""
    class_id: np.ndarray
    """Each box's class is a position in `Detector.classes`. With `birds=True`, a bird has the class 1."""
    image: np.ndarray = field(default_factory=empty_column, repr=False)
    """The index of each box's image within a batch or a scored set, or 0 where there is only one image."""
    track_id: np.ndarray = field(default_factory=empty_column)
    """The number of each box's track, counting from 1 within a video, or -1 if the box is in no track."""
    frame: int = 0
    """In a result of `Detector.predict`, this is the frame's number in its video."""
    seconds: float = 0
    """The time from the video's first frame to this one."""
    time: float | None = None
    """The time at which a pipe, a camera or a URL gave the frame, in seconds since 1970."""
    filled: np.ndarray = field(default_factory=empty_column)
    """A box is marked as filled if the tracker added it where the network saw nothing."""
    verdict: np.ndarray = field(default_factory=empty_column)
    """Each box's track is taken for a drone (0), a bird (1) or nothing (2), or is not judged (-1)."""

    def __post_init__(self) -> None:
        for name, default in DEFAULTS.items():
            if not len(getattr(self, name)):
                object.__setattr__(self, name, np.full(len(self.xyxy), default))

    @classmethod
    def empty(cls) -> "Found":
        return cls(np.empty((0, 4), np.float32), np.empty(0, np.float32), empty_column())

    def replace(self, **changes: Any) -> "Found":
        return Found(**vars(self) | changes)

    def take(self, rows: np.ndarray | slice) -> "Found":
        return self.replace(**{name: getattr(self, name)[rows] for name in COLUMNS})

    def of(self, image: int) -> "Found":
        """Returns the detections in one image. The rows must be sorted by image."""
        start, stop = self.image.searchsorted(np.array([image, image + 1], self.image.dtype))
        return self.take(slice(start, stop))


def joined(parts: Iterable[Found]) -> Found:
    parts = list(parts)
    return parts[0].replace(**{name: np.concatenate([getattr(part, name) for part in parts]) for name in COLUMNS})


def without_duplicates(found: Found) -> Found:
    """Applies non-maximum suppression within each class at `NMS_IOU`, and puts the most confident box first."""
    corners = found.xyxy.astype(float)
    xywh = np.column_stack([corners[:, :2], sides(corners)])
    kept = cv2.dnn.NMSBoxesBatched(xywh.tolist(), found.confidence.tolist(), found.class_id.tolist(), 0, NMS_IOU)
    return found.take(np.array(kept, int))


def suppress(candidates: Found, width: int, height: int) -> Found:
    """Keeps the best box of each cluster, and moves it to the confidence-weighted mean of those that agree with it.

    The paper's authors do only the first step, which is plain non-maximum suppression.
    """
    found = candidates.replace(xyxy=np.clip(candidates.xyxy, 0, np.array([width, height] * 2, np.float32)))
    found = found.take(sides(found.xyxy).min(1) >= 1)
    best = without_duplicates(found)
    confident = np.count_nonzero(best.confidence >= ALWAYS_KEPT)
    best = best.take(slice(max(MOST_DETECTIONS, confident)))
    agree = (iou(best.xyxy[:, None], found.xyxy) > MERGE_IOU) & (best.class_id[:, None] == found.class_id)
    weights = agree * found.confidence**2
    merged = np.einsum("bc,cx->bx", weights, found.xyxy) / weights.sum(1, keepdims=True)
    return without_duplicates(best.replace(xyxy=merged))  # Two boxes may have moved onto one target.
