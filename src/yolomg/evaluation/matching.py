"""Which detection takes which label, by COCO's rule."""

from typing import NamedTuple

import numpy as np

from yolomg.core.boxes import iou
from yolomg.core.detections import Detections
from yolomg.evaluation.results import pairs_in_common

IOUS = np.linspace(0.5, 0.95, 10)
CHUNK = 200_000


class Hits(NamedTuple):
    detection: np.ndarray
    """Ascending rows of the ranked detections."""
    label: np.ndarray


def match(labels: Detections, ranked: Detections) -> list[Hits]:
    """For each of `IOUS`. Each detection, most confident first, takes the free label of its class that it fits best."""
    near = [np.empty((0, 3))]
    for start in range(0, len(ranked.image), CHUNK):
        detection, label = pairs_in_common(ranked.image[start : start + CHUNK], labels.image)
        detection += start
        fit = iou(ranked.xyxy[detection].astype(float), labels.xyxy[label].astype(float))
        kept = (fit >= IOUS[0]) & (ranked.class_id[detection] == labels.class_id[label])
        near.append(np.column_stack([detection[kept], label[kept], fit[kept]]))
    pairs = np.concatenate(near)
    pairs = pairs[np.lexsort((-pairs[:, 1], -pairs[:, 2], pairs[:, 0]))]
    return [take_in_turn(pairs[pairs[:, 2] >= least, :2].astype(int)) for least in IOUS]


def take_in_turn(pairs: np.ndarray) -> Hits:
    taken: dict[int, int] = {}
    last = -1
    for detection, label in pairs.tolist():
        if detection != last and label not in taken:
            taken[label] = last = detection
    return Hits(np.array(list(taken.values()), int), np.array(list(taken), int))
