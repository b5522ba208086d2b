"""Measures false alarms in time, and the recall that can be had at each amount of them.

The amount is in box-seconds a minute: each false box counts for as long as its frame lasts. That is the one measure
here that no tracker can lower by how it numbers its boxes, and in which one false alarm never hides another.
"""

from bisect import bisect_right

import numpy as np
from pydantic import BaseModel, Field

from yolomg.core.detections import Found
from yolomg.evaluation.metrics.matching import EXCUSED, FALSE_ALARM
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.metrics.tracks import ScoredVideo, numbered_tracks
from yolomg.video.timeline import DEFAULT_FPS

BUDGETS = (0.1, 1.0, 10.0)
MOST_BUDGET = 60
EXACT_BUDGETS = [0, *(digits / scale for scale in (1000, 100, 10) for digits in range(10, 100))]
EXACT_BUDGETS += range(10, MOST_BUDGET + 1)
"""These are the budgets with two significant digits. A curve keeps only its best point within each."""


class RecallCurve(BaseModel):
    """Holds recall and false alarms at ever lower thresholds. At the first point, nothing is reported."""

    confidence: list[float | None] = Field(description="Each point of the curve has one of these thresholds.")
    recall: list[float] = Field(description="Each point has one of these recalls.")
    false_box_seconds_per_minute: list[float] = Field(
        description="Each point has one of these amounts of false alarms."
    )
    false_tracks_per_minute: list[float] | None = Field(
        description="These counts need tracks and a frame rate. They can fall again, since a lower threshold can give "
        "a false track enough hits to make it true."
    )
    at_threshold: int = Field(description="The result's own threshold is at this index.")

    def recall_at(self, budget: float) -> float:
        """Returns the best recall of any threshold within this many false box-seconds a minute, not interpolated.

        It is exact for 0 and for budgets of two significant digits from 0.01 to 60. Others may give a little less.
        """
        return self.recall[bisect_right(self.false_box_seconds_per_minute, budget) - 1]

    def ends_before(self, budget: float) -> bool:
        """Says whether the detections ran out within the budget, so that fainter ones might have raised the recall."""
        return self.false_box_seconds_per_minute[-1] < budget and self.recall[-1] < 1


class AlarmScores(BaseModel):
    false_alarm_seconds_per_minute: float | None = Field(
        None, description="At least one false box is shown for this many seconds a minute."
    )
    recall_curve: RecallCurve | None = Field(
        None, description="This holds recall and false alarms at ever lower thresholds."
    )


def seconds_per_minute(videos: list[ScoredVideo]) -> np.ndarray:
    """Returns the seconds that each scored frame takes of an average minute. Only relative frame rates matter."""
    seconds = np.concatenate([video.covered / (video.fps or DEFAULT_FPS) for video in videos])
    return 60 * seconds / seconds.sum()


def running_total(values: np.ndarray) -> np.ndarray:
    """Returns the (N + 1,) sums of the first 0, 1, ... N values."""
    return np.r_[0, values.cumsum()]


def running_false_tracks(track: np.ndarray, is_false: np.ndarray) -> np.ndarray:
    """Returns (N + 1,) counts of the tracks with more false alarms than hits, among the first 0, 1, ... N boxes."""
    order = np.argsort(track, kind="stable")
    total = running_total(np.where(is_false[order], 1, -1))
    before_track = total[track[order].searchsorted(track[order])]
    change = np.empty(len(track), int)
    change[order] = (total[1:] > before_track).astype(int) - (total[:-1] > before_track)
    return running_total(change)


def points_to_keep(ranked: Found, spent: np.ndarray, above: int) -> np.ndarray:
    """Returns the points that a curve keeps, as numbers of detections.

    They are 0, the number at the threshold, the most within each budget, and the first beyond all budgets.
    """
    possible = np.flatnonzero(np.diff(ranked.confidence, prepend=np.inf, append=-np.inf))  # No threshold splits a tie.
    within = spent[possible].searchsorted(EXACT_BUDGETS, "right") - 1
    return np.unique([0, above, *possible[within], *possible[within[-1] + 1 :][:1]])


def score_alarms(scoring: Scoring, videos: list[ScoredVideo], minutes_tracked: float | None = None) -> AlarmScores:
    """Scores the false alarms in every frame, whatever the protocol. `minutes_tracked` adds the false tracks."""
    if not scoring.counted.all():
        scoring = Scoring(scoring.scored, "strict", scoring.confidence, scoring.criterion)
    seconds, judged = seconds_per_minute(videos), scoring.outcomes != EXCUSED
    found, is_false = scoring.found.take(judged), scoring.outcomes[judged] == FALSE_ALARM
    spent = running_total(seconds[found.image] * is_false).round(9)  # Or a budget that is just met might be missed.
    above = int(judged[: scoring.above].sum())
    points, false_tracks = points_to_keep(found, spent, above), None
    if minutes_tracked:
        tracks = numbered_tracks(found.take(slice(points[-1])), scoring.scored.video).track_id
        false_tracks = (running_false_tracks(tracks, is_false)[points] / minutes_tracked).tolist()
    curve = RecallCurve(
        confidence=[None, *found.confidence[points[1:] - 1].tolist()],
        recall=(running_total(~is_false)[points] / max(len(scoring.labels.xyxy), 1)).tolist(),
        false_box_seconds_per_minute=spent[points].tolist(),
        false_tracks_per_minute=false_tracks,
        at_threshold=int(points.searchsorted(above)),
    )
    alarmed = np.unique(scoring.found.image[scoring.false_alarms])
    return AlarmScores(false_alarm_seconds_per_minute=round(seconds[alarmed].sum(), 9), recall_curve=curve)
