"""Where a detector does well and badly: by size, by speed and by video, and how sure its AP is."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from yolomg.core.boxes import SIZE_NAMES, size_bins
from yolomg.evaluation.results import Results
from yolomg.evaluation.scoring import Scoring

SPEED_EDGES_PX = (0.5, 2, 8)
SPEED_NAMES = ("hovering (under 0.5)", "slow (0.5 to 2)", "medium (2 to 8)", "fast (over 8)", "unknown")
RESAMPLES = 1000
Row = dict[str, Any]


def recall_of(scoring: Scoring, chosen: np.ndarray) -> Row:
    return {"targets": int(chosen.sum()), "recall": float(scoring.label_found[chosen].mean()) if chosen.any() else None}


def by_size(scoring: Scoring) -> dict[str, Row]:
    """As in COCO, a hit belongs to its label's bin, and a false alarm to the bin of its own box."""
    labels, found, rows = size_bins(scoring.labels.xyxy), size_bins(scoring.found.xyxy), {}
    found[scoring.hits.detection] = labels[scoring.hits.label]
    for number, name in enumerate(SIZE_NAMES):
        ap50 = scoring.ap(scoring.hits, labels == number, found == number) if number in labels else None
        rows[name] = recall_of(scoring, labels == number) | {"ap50": ap50}
    return rows


def by_speed(scoring: Scoring, speeds: np.ndarray) -> dict[str, Row]:
    bins = np.where(np.isnan(speeds), len(SPEED_NAMES) - 1, np.searchsorted(SPEED_EDGES_PX, speeds, "right"))
    return {name: recall_of(scoring, bins == number) for number, name in enumerate(SPEED_NAMES)}


def by_video(scoring: Scoring, names: Sequence[str]) -> dict[str, Row]:
    frames = np.bincount(scoring.video[scoring.counted], minlength=len(names)).tolist()
    alarms = np.bincount(scoring.video[scoring.found.image[scoring.false_alarms]], minlength=len(names)).tolist()
    aps = scoring.weighted_ap50(np.eye(len(names))).tolist()
    return {
        name: {"frames": frames[v]}
        | recall_of(scoring, scoring.video[scoring.labels.image] == v)
        | {"ap50": None if np.isnan(aps[v]) else aps[v], "false_alarms": alarms[v]}
        for v, name in enumerate(names)
    }


def empty_frames(results: Results, confidence: float) -> Row:
    """Counted under either protocol, though `paper` leaves these frames out of its scores."""
    empty = np.ones(len(results.video), bool)
    empty[results.labels.image] = False
    alarms = results.found.image[empty[results.found.image] & (results.found.confidence >= confidence)]
    return {"frames": int(empty.sum()), "false_alarms": len(alarms), "frames_with_false_alarm": len(np.unique(alarms))}


def ap50_interval(scoring: Scoring) -> list[float] | None:
    """95%, from resampling whole videos, since the frames of one are near copies. It takes two with targets."""
    if len(np.unique(scoring.video[scoring.labels.image])) < 2:
        return None
    present = np.bincount(scoring.video[scoring.counted], minlength=scoring.video.max() + 1) > 0
    weights = np.zeros((RESAMPLES, len(present)))
    count = int(present.sum())
    weights[:, present] = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    return np.nanpercentile(scoring.weighted_ap50(weights), [2.5, 97.5]).tolist()
