"""The `strict` protocol: every labelled frame counts, empty ones included, and AP is COCO's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from yolomg.arrays import Boxes
from yolomg.boxes import iou, sides
from yolomg.model.inference import MOST_DETECTIONS, Detections

MATCH_IOU = 0.5
DEFAULT_CONFIDENCE = 0.25


class FrameResult(NamedTuple):
    video: str
    frame: int
    boxes: Boxes
    class_id: np.ndarray
    found: Detections

    def hits(self) -> np.ndarray:
        """For each detection, most confident first, whether it takes a label that no earlier one has."""
        overlap = iou(self.found.xyxy, self.boxes) * (self.found.class_id[:, None] == self.class_id)
        hits = np.zeros(len(overlap), bool)
        for detection in np.flatnonzero((overlap >= MATCH_IOU).any(1)):
            if overlap[detection].max() >= MATCH_IOU:
                hits[detection] = True
                overlap[:, overlap[detection].argmax()] = 0
        return hits


@dataclass(frozen=True)
class Curve:
    """Counts at each confidence that occurs, falling."""

    confidence: np.ndarray
    hits: np.ndarray
    detections: np.ndarray
    targets: int

    @classmethod
    def of(cls, results: Sequence[FrameResult]) -> "Curve":
        confidence = np.concatenate([result.found.confidence for result in results])
        order = np.argsort(-confidence, kind="stable")
        hits = np.concatenate([result.hits() for result in results])[order].cumsum()
        last = np.flatnonzero(np.diff(confidence[order], append=-1))
        return cls(confidence[order][last], hits[last], last + 1, sum(len(result.boxes) for result in results))

    def best_confidence(self) -> float:
        """The threshold with the highest F1: midway to the next lower confidence, which adds only errors."""
        if not self.hits.any():
            return DEFAULT_CONFIDENCE
        best = int((self.hits / (self.detections + self.targets)).argmax())
        return float(self.confidence[best : best + 2].mean())


def coco_ap(results: Sequence[FrameResult]) -> tuple[float, float]:
    """AP at IoU 0.5, and averaged over IoU 0.5 to 0.95. Both are means over the classes that have labels."""

    def entries(image: int, boxes: Boxes, class_id: np.ndarray) -> list[dict[str, Any]]:
        pairs = zip(np.hstack([boxes[:, :2], sides(boxes)]).tolist(), class_id.tolist(), strict=True)
        return [{"image_id": image, "category_id": c, "bbox": b, "area": b[2] * b[3], "iscrowd": 0} for b, c in pairs]

    labels, found = [], []
    for image, result in enumerate(results):
        labels += entries(image, result.boxes, result.class_id)
        scored = zip(
            entries(image, result.found.xyxy, result.found.class_id), result.found.confidence.tolist(), strict=True
        )
        found += [entry | {"score": score} for entry, score in scored]
    if not labels or not found:
        return 0.0, 0.0
    common = {
        "images": [{"id": image} for image in range(len(results))],
        "categories": [{"id": class_id} for class_id in sorted({label["category_id"] for label in labels})],
    }
    truth, answers = (
        COCO(common | {"annotations": [entry | {"id": count} for count, entry in enumerate(listed, 1)]})
        for listed in (labels, found)
    )
    evaluation = COCOeval_faster(truth, answers, "bbox", print_function=lambda *_: None)
    evaluation.params.maxDets = [MOST_DETECTIONS]
    evaluation.params.areaRng, evaluation.params.areaRngLbl = [[0, 1e10]], ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"]
    return float(precision[0].mean()), float(precision.mean())


class Scores(NamedTuple):
    ap50: float
    ap50_95: float
    precision: float
    recall: float
    false_alarms_per_frame: float
    confidence: float
    """The threshold at which the three before it are read."""
    frames: int
    targets: int


def score(results: Sequence[FrameResult], confidence: float | None) -> Scores:
    """With no `confidence`, the best one for these frames is used: right for validation, and never for a test."""
    curve = Curve.of(results)
    confidence = curve.best_confidence() if confidence is None else confidence
    above = curve.confidence >= confidence
    hits, detections = (int(counts[above].max(initial=0)) for counts in (curve.hits, curve.detections))
    rates = hits / max(detections, 1), hits / max(curve.targets, 1), (detections - hits) / len(results)
    return Scores(*coco_ap(results), *rates, confidence, len(results), curve.targets)
