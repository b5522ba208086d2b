import numpy as np
import pytest

from yolomg.core.detections import Detections
from yolomg.inference.linking import Linker
from yolomg.motion.alignment import Alignment, Status

STEP = 2


def detections(*rows):
    """From (x, y, confidence), most confident first."""
    rows = np.array(sorted(rows, key=lambda row: -row[2]), np.float32).reshape(-1, 3)
    return Detections(np.hstack([rows[:, :2] - 5, rows[:, :2] + 5]), rows[:, 2], np.zeros(len(rows), int))


def camera(frame):
    """Where the world's origin is in a frame: a pan, with a shake larger than a target."""
    return np.array([-9 * frame + 12 * np.sin(frame * 1.3) * (frame > 4), 0])


def follow(frames, seen, looks=lambda frame: [], cut=None):
    """`seen` and `looks` give each frame's rows in world coordinates. Returns {track: confidence} for each frame."""
    linker, results = Linker(STEP, 0.375), []
    for frame in range(frames):

        def placed(rows, frame=frame):
            return detections(*((x + camera(frame)[0], y, confidence) for x, y, confidence in rows))

        homographies = np.stack([np.eye(3)] * 2)
        homographies[:, :2, 2] = [camera(frame) - camera(frame + offset) for offset in (-STEP, STEP)]
        before = Status.FAILED if frame == cut else Status.ABSENT if frame < STEP else Status.ALIGNED
        linker.advance(Alignment(homographies, np.array([before, Status.ALIGNED]), None))
        found = linker.link(placed(seen(frame)), lambda _, frame=frame: placed(looks(frame)))
        results.append(dict(zip(found.track_id.tolist(), found.confidence.tolist(), strict=True)))
    return results


def test_two_targets_keep_their_numbers_as_they_cross_under_a_shaking_camera():
    results = follow(30, lambda i: [(4 * i, 50, 0.9), (120 - 4 * i, 56, 0.7)])
    assert all(result == pytest.approx({1: 0.9, 2: 0.7}) for result in results)


def test_a_one_frame_flash_loses_confidence_and_a_newcomer_regains_it():
    results = follow(12, lambda i: [(50, 50, 0.8)] * (i == 3) + [(300 + 2 * i, 50, 0.8)] * (i >= 6))
    assert results[3][1] < 0.5 and not results[4] and results[11][2] == pytest.approx(0.8, abs=0.01)


def flight(frame):
    return 4 * (min(frame, 10) + max(frame - 70, 0)), 50


def test_a_drone_that_stops_keeps_its_number_and_confidence_while_it_looks_like_one():
    def seen(i):
        return [] if 11 < i < 70 else [(*flight(i), 0.9)]

    results = follow(80, seen, lambda i: [(*flight(i), 0.4), (300, 300, 0.6)])
    assert all(list(result) == [1] and result[1] > 0.8 for result in results)
    assert not any(follow(70, seen)[12:])


def test_something_that_never_flew_is_not_held():
    assert not any(follow(20, lambda i: [(50, 50, 0.9)] * (i < 8), lambda i: [(50, 50, 0.6)])[8:])


def test_a_cut_ends_every_track():
    assert [list(result) for result in follow(8, lambda i: [(4 * i, 50, 0.9)], cut=5)] == [[1]] * 5 + [[2]] * 3
