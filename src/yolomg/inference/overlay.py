"""Draws detections on a frame, with magnified insets, since a 10 px drone is invisible otherwise."""

from collections.abc import Sequence

import cv2
import numpy as np

from yolomg.core import pictures
from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres, sides, window
from yolomg.core.detections import Detections
from yolomg.inference.stream import Pair

INSETS = 4
MOST_BOXES = 30
LEAST_HEIGHT = 480


def inset(frame: Rgb, box: np.ndarray, side: int, note: str) -> Rgb:
    x1, y1, x2, y2 = window(centres(box), max(int(2 * sides(box).max()), 32), *frame.shape[1::-1])
    zoom = side / max(x2 - x1, y2 - y1)
    panel = pictures.magnified(frame[y1:y2, x1:x2], max(int(zoom * (x2 - x1)), 1))[:side]
    pictures.outline(panel, (box[None] - [x1, y1, x1, y1]) * zoom, pictures.DETECTION)
    return pictures.write(panel, note)


def overlay(pair: Pair, found: Detections, classes: Sequence[str], with_map: bool) -> Rgb:
    """The insets stand in a column beside the frame, so that they cover nothing."""
    height, width = pair.motion.shape
    zoom = min(-(-LEAST_HEIGHT // height), 4)
    boxes, tracks = found.xyxy[:MOST_BOXES], found.track_id[:MOST_BOXES]
    names = [f"#{track}" if track > 0 else str(count) for count, track in enumerate(tracks, 1)]
    views = [pair.frame, *([pictures.heat(pair.motion)] if with_map else [])]
    views = [cv2.resize(view, (zoom * width, zoom * height)) for view in views]
    for view in views:
        pictures.outline(view, boxes * zoom + [-3, -3, 3, 3], pictures.DETECTION, names)
    pictures.write(views[0], f"frame {pair.number}")

    side = max(zoom * height // INSETS, 1)
    column = np.full((zoom * height, side, 3), 32, np.uint8)
    # In the order of their tracks, so that an inset stays in its place as confidences change.
    for place, row in enumerate(np.argsort(tracks[:INSETS], kind="stable").tolist()):
        note = f"{names[row]} {classes[found.class_id[row]]} {found.confidence[row]:.2f}"
        panel = inset(pair.frame, boxes[row], side - 2, note)
        column[place * side : place * side + len(panel), 2 : 2 + panel.shape[1]] = panel
    return np.hstack([*views, column])
