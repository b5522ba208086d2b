"""One frame's detections, and how overlapping candidates become them."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core.arrays import Boxes
from yolomg.core.boxes import iou, sides

MIN_CONFIDENCE = 0.001
DEFAULT_CONFIDENCE = 0.25
"""The threshold where validation has not chosen one."""
NMS_IOU = 0.4
MERGE_IOU = 0.5
MOST_DETECTIONS = 300


class Detections(NamedTuple):
    """Most confident first."""

    xyxy: Boxes
    confidence: np.ndarray
    class_id: np.ndarray

    def take(self, rows: np.ndarray) -> "Detections":
        return Detections(*(column[rows] for column in self))


def joined(parts: Iterable[Detections]) -> Detections:
    return Detections(*map(np.concatenate, zip(*parts, strict=True)))


def suppress(candidates: Detections, width: int, height: int) -> Detections:
    """Keep the best box of each cluster, moved to the confidence-weighted mean of those that agree with it."""
    found = candidates._replace(xyxy=np.clip(candidates.xyxy, 0, np.array([width, height] * 2, np.float32)))
    found = found.take(sides(found.xyxy).min(1) >= 1)
    xywh = np.column_stack([found.xyxy[:, :2], sides(found.xyxy)])
    kept = cv2.dnn.NMSBoxesBatched(xywh.tolist(), found.confidence.tolist(), found.class_id.tolist(), 0, NMS_IOU)
    best = found.take(np.array(kept, int)[:MOST_DETECTIONS])
    agree = (iou(best.xyxy[:, None], found.xyxy) > MERGE_IOU) & (best.class_id[:, None] == found.class_id)
    weights = agree * found.confidence**2
    return best._replace(xyxy=np.einsum("bc,cx->bx", weights, found.xyxy) / weights.sum(1, keepdims=True))
