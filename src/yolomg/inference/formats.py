"""Detections as text: CSV for all videos, and MOT or YOLO files for each."""

from collections.abc import Iterator, Sequence

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import Detections
from yolomg.core.spreadsheets import as_text

CSV_HEADER = ("video", "frame", "x1", "y1", "x2", "y2", "confidence", "class")


def csv_rows(video: str, found: Detections, classes: Sequence[str]) -> Iterator[list[str | int]]:
    for box, confidence, class_id in zip(found.xyxy, found.confidence, found.class_id, strict=True):
        yield [as_text(video), found.frame, *(f"{v:.2f}" for v in box), f"{confidence:.5f}", as_text(classes[class_id])]


def mot_lines(found: Detections) -> Iterator[str]:
    """MOT counts frames from 1."""
    boxes = np.hstack([found.xyxy[:, :2], sides(found.xyxy)])
    for track, box, confidence in zip(found.track_id, boxes, found.confidence, strict=True):
        yield f"{found.frame + 1},{track},{','.join(f'{v:.2f}' for v in box)},{confidence:.5f},-1,-1,-1\n"


def yolo_lines(found: Detections, width: int, height: int) -> Iterator[str]:
    boxes = np.hstack([centres(found.xyxy), sides(found.xyxy)]) / np.tile((width, height), 2)
    for class_id, box, confidence in zip(found.class_id, boxes, found.confidence, strict=True):
        yield f"{class_id} {' '.join(f'{v:.6f}' for v in box)} {confidence:.5f}\n"
