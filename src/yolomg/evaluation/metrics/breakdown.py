"""Breaks the scores down by class, by size, by speed and by video, and counts false alarms in empty frames."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from yolomg.core.boxes import SIZE_NAMES, size_bins
from yolomg.evaluation.metrics.matching import EXCUSED, IOU_50, Matcher, Outcomes
from yolomg.evaluation.metrics.scoring import Scoring

SPEED_EDGES_PX = (0.5, 2, 8)
SPEED_NAMES = ("hovering (under 0.5)", "slow (0.5 to 2)", "medium (2 to 8)", "fast (over 8)", "unknown")


class SpeedRow(BaseModel):
    """Holds the scores of one group of targets. A score is None where the group has no targets."""

    targets: int = Field(description="The group has this many targets.")
    recall: float | None = Field(description="This share of them was found at the threshold.")


class SizeRow(SpeedRow):
    ap50: float | None = Field(description="This is the group's AP at an IoU of 0.5.")
    ap: float | None = Field(description="This AP uses the matching that was asked for.")


class VideoRow(SizeRow):
    frames: int = Field(description="This many of the video's frames were scored.")
    false_alarms: int = Field(description="They hold this many false alarms.")


class ClassRow(SizeRow):
    precision: float | None = Field(description="This is the precision, or null if nothing was reported as this class.")


class EmptyFrames(BaseModel):
    frames: int = Field(description="This many frames have no target.")
    false_alarms: int = Field(description="They hold this many false alarms.")
    frames_with_false_alarm: int = Field(description="This many of them have a false alarm.")


def rows_by_group(group: np.ndarray, groups: int) -> list[np.ndarray]:
    """Returns the ascending rows of each group."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group, minlength=groups).cumsum()[:-1])


def recall_of(scoring: Scoring, labels: np.ndarray) -> float | None:
    return float(scoring.label_found[labels].mean()) if len(labels) else None


def aps_by_group(
    scoring: Scoring, outcomes: Outcomes, label_group: np.ndarray, found_group: np.ndarray, groups: int
) -> list[float | None]:
    """Returns the AP of each group. As in COCO, a hit belongs to its label's group, and a false alarm to its own."""
    found_group, hit = found_group.copy(), outcomes >= 0
    found_group[hit] = label_group[outcomes[hit]]
    rows = zip(rows_by_group(label_group, groups), rows_by_group(found_group, groups), strict=True)
    return [scoring.ap(outcomes, labels, found) if len(labels) else None for labels, found in rows]


def by_group(scoring: Scoring, label_group: np.ndarray, found_group: np.ndarray, groups: int) -> list[SizeRow]:
    aps = ap50s = aps_by_group(scoring, scoring.outcomes, label_group, found_group, groups)
    if scoring.criterion != IOU_50:
        ap50s = aps_by_group(scoring, scoring.matcher.outcomes(IOU_50), label_group, found_group, groups)
    return [
        SizeRow(targets=len(labels), recall=recall_of(scoring, labels), ap50=ap50, ap=ap)
        for labels, ap50, ap in zip(rows_by_group(label_group, groups), ap50s, aps, strict=True)
    ]


def by_class(scoring: Scoring, names: Sequence[str]) -> dict[str, ClassRow]:
    rows = by_group(scoring, scoring.labels.class_id, scoring.found.class_id, len(names))
    hits = np.bincount(scoring.labels.class_id[scoring.label_found], minlength=len(names))
    reported = hits + np.bincount(scoring.found.class_id[scoring.false_alarms], minlength=len(names))
    return {
        name: ClassRow(**dict(rows[c]), precision=hits[c] / reported[c] if reported[c] else None)
        for c, name in enumerate(names)
    }


def by_size(scoring: Scoring) -> dict[str, SizeRow]:
    rows = by_group(scoring, size_bins(scoring.labels.xyxy), size_bins(scoring.found.xyxy), len(SIZE_NAMES))
    return dict(zip(SIZE_NAMES, rows, strict=True))


def by_speed(scoring: Scoring, speeds: np.ndarray) -> dict[str, SpeedRow]:
    bins = np.where(np.isnan(speeds), len(SPEED_NAMES) - 1, np.searchsorted(SPEED_EDGES_PX, speeds, "right"))
    return {
        name: SpeedRow(targets=len(labels), recall=recall_of(scoring, labels))
        for name, labels in zip(SPEED_NAMES, rows_by_group(bins, len(SPEED_NAMES)), strict=True)
    }


def by_video(scoring: Scoring, names: Sequence[str]) -> dict[str, VideoRow]:
    video = scoring.scored.video
    rows = by_group(scoring, video[scoring.labels.image], video[scoring.found.image], len(names))
    frames = np.bincount(video[scoring.counted], minlength=len(names)).tolist()
    alarms = np.bincount(video[scoring.found.image[scoring.false_alarms]], minlength=len(names)).tolist()
    return {name: VideoRow(**dict(rows[v]), frames=frames[v], false_alarms=alarms[v]) for v, name in enumerate(names)}


def empty_frames(scoring: Scoring) -> EmptyFrames:
    """Counts the false alarms in frames without a target, even if the protocol leaves those out of its scores."""
    scored, criterion = scoring.scored, scoring.criterion
    empty = np.ones(len(scored.video), bool)
    empty[scored.labels.image] = False
    reported = scored.found.take(empty[scored.found.image] & (scored.found.confidence >= scoring.confidence))
    outcomes = Matcher(reported, scored.labels, scored.excused, criterion.iou or 1).outcomes(criterion)
    alarms = reported.image[outcomes != EXCUSED]
    return EmptyFrames(frames=empty.sum(), false_alarms=len(alarms), frames_with_false_alarm=len(np.unique(alarms)))
