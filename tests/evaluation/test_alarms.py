"""The time under a false alarm, and recall at a budget of false alarms."""

import numpy as np
import pytest

from yolomg.core.detections import Found
from yolomg.evaluation.metrics.alarms import score_alarms
from yolomg.evaluation.metrics.scored_frames import ScoredFrames
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.metrics.tracks import ScoredVideo

DRONE, EXCUSED, SKY = 0, 100, 200
"""Where each lies."""
MINUTE = (ScoredVideo("minute", np.arange(600), 600, 10),)


def boxes(rows):
    """From (image, track, x, confidence)."""
    image, track, x, confidence = np.array(sorted(rows), np.float32).reshape(-1, 4).T
    xyxy = np.column_stack([x, 0 * x, x + 12, 0 * x + 12])
    return Found(xyxy, confidence, np.zeros(len(x), int), image.astype(int), track.astype(int))


def track(number, frames, x=SKY, confidence=0.9):
    return [(frame, number, x, confidence) for frame in frames]


def alarms(found, labelled=range(100), videos=MINUTE, protocol="strict"):
    video = np.repeat(range(len(videos)), [len(video.numbers) for video in videos])
    labels, excused = track(1, labelled, DRONE), track(1, range(len(video)), EXCUSED)
    scored = ScoredFrames(video, boxes(labels), boxes(found), boxes(excused))
    return score_alarms(Scoring(scored, protocol, 0.5), videos, minutes_tracked=1)


@pytest.mark.parametrize("protocol", ["strict", "paper"])
def test_false_boxes_shown_together_count_once_in_time_and_each_in_the_budget(protocol):
    found = track(2, range(200, 230)) + track(3, range(220, 240), SKY + 50) + track(4, range(600), EXCUSED)
    scores = alarms(found + track(5, [300], confidence=0.2) + track(1, range(100), DRONE), protocol=protocol)
    curve = scores.recall_curve
    assert scores.false_alarm_seconds_per_minute == 4
    assert (curve.false_box_seconds_per_minute, curve.false_tracks_per_minute) == ([0, 5, 5.1], [0, 2, 3])
    assert (curve.recall, curve.at_threshold) == ([0, 1, 1], 1)


def test_merging_false_tracks_buys_no_recall():
    hits = track(1, range(50), DRONE, 0.95) + track(1, range(50, 100), DRONE, 0.6)
    for numbers in ([1] * 20, [2] * 20, range(2, 22)):
        curve = alarms(hits + [(200 + n, number, SKY, 0.8) for n, number in enumerate(numbers)]).recall_curve
        assert [curve.recall_at(budget) for budget in (0, 1.9, 2)] == [0.5, 0.5, 1], numbers


def test_a_curve_that_is_cut_short_gives_a_lower_bound():
    curve = alarms(track(1, range(50), DRONE) + track(2, range(10), confidence=0.7)).recall_curve
    assert [(curve.recall_at(budget), curve.ends_before(budget)) for budget in (1, 10)] == [(0.5, False), (0.5, True)]


def test_no_labels_and_no_boxes_give_no_alarm_and_no_recall():
    nothing = alarms([], labelled=[])
    assert nothing.false_alarm_seconds_per_minute == nothing.recall_curve.recall_at(1) == 0


def test_a_share_of_the_time_needs_no_frame_rate():
    pictures = [ScoredVideo("pictures", np.arange(120), 120, None)]
    assert alarms(track(2, range(30)), videos=pictures).false_alarm_seconds_per_minute == 15


@pytest.mark.parametrize("seed", range(4))
def test_the_curve_is_that_of_trying_every_threshold(seed):
    """Two videos of half a minute, one of them at a stride. Confidences tie, and tracks stray."""
    rng = np.random.default_rng(seed)
    videos = [ScoredVideo("a", np.arange(300), 300, 10), ScoredVideo("b", np.arange(0, 900, 15), 900, 30)]
    labelled = set(np.flatnonzero(rng.random(360) < 0.6))
    found = [
        (image, rng.integers(-1, 30), x, float(np.float32(rng.integers(1, most) / 100)))
        for image in range(360)
        for x, most in ((DRONE, 100), (EXCUSED, 100), (SKY, 70), (SKY + 50, 20))
        if rng.random() < (0.8 if x != DRONE or image in labelled else 0.03)
    ]

    def tried(threshold):
        hits, tenths, excess = 0, [], {}
        for row, (image, number, x, confidence) in enumerate(found):
            if confidence >= threshold and x != EXCUSED:
                is_hit, key = x == DRONE and image in labelled, (image < 300, number if number >= 0 else -1 - row)
                hits, excess[key] = hits + is_hit, excess.get(key, 0) + (-1 if is_hit else 1)
                tenths += [] if is_hit else [(image, 1 if image < 300 else 5)]
        spent, alarmed = (sum(time for _, time in each) / 10 for each in (tenths, set(tenths)))
        return hits / len(labelled), spent, sum(count > 0 for count in excess.values()), alarmed

    scores, every = alarms(found, labelled, videos), {box[3]: None for box in found}
    every = {threshold: tried(threshold) for threshold in every} | {None: (0, 0, 0, 0)}
    curve = scores.recall_curve
    points = list(zip(curve.recall, curve.false_box_seconds_per_minute, curve.false_tracks_per_minute, strict=True))
    assert points == [every[threshold][:3] for threshold in curve.confidence]
    assert (*points[curve.at_threshold], scores.false_alarm_seconds_per_minute) == tried(0.5)
    for budget in (0, 0.1, 0.3, 1, 2.5, 10, 37, 60):
        assert curve.recall_at(budget) == max(recall for recall, spent, *_ in every.values() if spent <= budget)
    assert not curve.ends_before(60)
