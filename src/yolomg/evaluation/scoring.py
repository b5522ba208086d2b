"""Scores: AP, precision, recall and false alarms, for all the frames or for any weighting of the videos."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from yolomg.core.detections import DEFAULT_CONFIDENCE, MIN_CONFIDENCE, Detections
from yolomg.evaluation.matching import Hits, match
from yolomg.evaluation.protocols import PROTOCOLS
from yolomg.evaluation.results import Results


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


def ranked(found: Detections, kept: np.ndarray, most: int) -> Detections:
    """The `kept` rows, most confident first, and at most `most` of a class in a frame."""
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(-found.confidence[rows], kind="stable")]
    if np.bincount(found.image).max(initial=0) > most:
        group = found.image[rows] * (int(found.class_id.max()) + 1) + found.class_id[rows]
        order = np.argsort(group, kind="stable")
        group = group[order]
        rows = np.delete(rows, order[most:][group[most:] == group[:-most]])
    return found.take(rows)


def turning_points(hit_ranks: np.ndarray, detections: int) -> np.ndarray:
    """The numbers of detections at which a curve bends: just before and after each hit, and at the end."""
    return np.unique(np.concatenate([hit_ranks, hit_ranks + 1, [detections]]))


class Scoring:
    """Results matched under a protocol. With no `confidence`, the best for these frames is used, as in validation."""

    def __init__(self, results: Results, protocol: str, confidence: float | None) -> None:
        self.protocol, self.video = PROTOCOLS[protocol], results.video
        self.counted = self.protocol.frames(results)
        self.labels = results.labels.take(self.counted[results.labels.image])
        kept = self.counted[results.found.image] & (results.found.confidence >= MIN_CONFIDENCE)
        self.found = ranked(results.found, kept, self.protocol.most_detections)
        self.hits_by_iou = match(self.labels, self.found)
        self.hits = self.hits_by_iou[0]
        best = confidence is None or self.protocol.best_threshold
        self.confidence = self.best_confidence() if best or confidence is None else confidence
        self.above = int(np.count_nonzero(self.found.confidence >= self.confidence))
        """The detections that count are the first this many."""
        self.label_found, self.is_hit = np.zeros(len(self.labels.image), bool), np.zeros(len(self.found.image), bool)
        self.label_found[self.hits.label[self.hits.detection < self.above]] = True
        self.is_hit[self.hits.detection] = True
        self.false_alarms = np.flatnonzero(~self.is_hit[: self.above])

    def best_confidence(self) -> float:
        """The threshold with the highest F1: midway to the next lower confidence, which adds only errors."""
        confidence, ranks = self.found.confidence, self.hits.detection
        if not len(ranks):
            return DEFAULT_CONFIDENCE
        counts = (-confidence).searchsorted(-confidence[ranks], "right")
        best = counts[(ranks.searchsorted(counts) / (counts + len(self.labels.image))).argmax()]
        return float(confidence[best - 1 : best + 1].mean())

    def curve(self) -> tuple[np.ndarray, np.ndarray]:
        """Recall and precision at IoU 0.5, over all classes."""
        counts = turning_points(self.hits.detection, len(self.found.image))
        hits = self.hits.detection.searchsorted(counts := counts[counts > 0])
        return hits / max(len(self.labels.image), 1), hits / counts

    def area(self, hits: np.ndarray, detections: np.ndarray, targets: float) -> float:
        """NaN without targets."""
        if not targets or not hits[-1]:
            return 0.0 if targets else np.nan
        return self.protocol.area(hits[detections > 0] / targets, hits[detections > 0] / detections[detections > 0])

    def classes(
        self, hits: Hits, labels: np.ndarray | bool = True, found: np.ndarray | bool = True
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each class among the chosen labels: its labels' rows, its detections' rows, and its hits' ranks."""
        for class_id in np.unique(self.labels.class_id[labels & (self.labels.class_id >= 0)]):
            mine, rows = (
                labels & (self.labels.class_id == class_id),
                np.flatnonzero(found & (self.found.class_id == class_id)),
            )
            yield np.flatnonzero(mine), rows, rows.searchsorted(hits.detection[mine[hits.label]])

    def ap(self, hits: Hits, labels: np.ndarray | bool = True, found: np.ndarray | bool = True) -> float:
        """The mean over the classes that have labels, or 0 if none has."""
        areas = []
        for targets, rows, ranks in self.classes(hits, labels, found):
            counts = turning_points(ranks, len(rows))
            areas.append(self.area(ranks.searchsorted(counts), counts, len(targets)))
        return float(np.mean(areas or 0))

    def weighted_ap50(self, weights: np.ndarray) -> np.ndarray:
        """AP50 for each row of (N, videos) weights, which say how often each video counts. NaN without targets."""
        areas = [np.full(len(weights), np.nan)]
        for targets, rows, ranks in self.classes(self.hits):
            counts, video = turning_points(ranks, len(rows)), self.video[self.found.image[rows]]
            tallies = np.empty((2, weights.shape[1], len(counts)), np.float32)
            for v in range(weights.shape[1]):
                tallies[:, v] = (
                    ranks[video[ranks] == v].searchsorted(counts),
                    np.flatnonzero(video == v).searchsorted(counts),
                )
            totals = weights @ np.bincount(self.video[self.labels.image[targets]], minlength=weights.shape[1])
            batches = (weights[i : i + 50].astype(np.float32) @ tallies for i in range(0, len(weights), 50))
            curves = (curve.astype(float) for batch in batches for curve in batch.swapaxes(0, 1))
            areas.append(np.array([self.area(c[0], c[1], total) for c, total in zip(curves, totals, strict=True)]))
        known = np.isfinite(areas).sum(0)
        return np.where(known, np.nansum(areas, 0) / np.maximum(known, 1), np.nan)

    def scores(self) -> Scores:
        aps = [self.ap(hits) for hits in self.hits_by_iou]
        hits, targets, frames = int(self.label_found.sum()), len(self.label_found), int(self.counted.sum())
        rates = hits / max(self.above, 1), hits / max(targets, 1), len(self.false_alarms) / max(frames, 1)
        return Scores(aps[0], float(np.mean(aps)), *rates, self.confidence, frames, targets)
