from itertools import islice

import numpy as np
import pytest
from factories import panning, real, texture

from yolomg.core.detections import Detections
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.camera import Cuts
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.window import MotionWindow
from yolomg.tracking.holding import MOST_SECOND_LOOKS, TEMPLATE_FRAMES
from yolomg.tracking.linker import Linker

BLANK = np.zeros((1200, 2400, 3), np.uint8)
STEP = 2


def detections(*rows):
    """From (x, y, confidence), most confident first."""
    rows = np.array(sorted(rows, key=lambda row: -row[2]), np.float32).reshape(-1, 3)
    return Detections(np.hstack([rows[:, :2] - 5, rows[:, :2] + 5]), rows[:, 2], np.zeros(len(rows), int))


def shaking(frame):
    """Where the world's origin is in a frame: a pan, with a shake larger than a target."""
    return 800 - 9 * frame + 12 * np.sin(frame * 1.3) * (frame > 4)


def still(_):
    return 20


def follow(frames, seen, looks=lambda frame: [], failed=(), camera=shaking, picture=lambda frame: BLANK, asked=None):
    """`seen` and `looks` give each frame's rows in world coordinates. Returns {track: confidence} for each frame.

    `failed` are the frames that could not be aligned with the one `STEP` before.
    """
    linker, results = Linker(STEP, 0.375), []
    for frame in range(frames) if isinstance(frames, int) else frames:

        def placed(rows, frame=frame):
            return detections(*((x + camera(frame), y, confidence) for x, y, confidence in rows))

        def look(points, frame=frame):
            (asked if asked is not None else []).append(len(points))
            return placed(
                row for row in looks(frame) if np.abs(points - (row[0] + camera(frame), row[1])).sum(1).min() < 40
            )

        homographies = np.stack([np.eye(3)] * 2)
        homographies[:, 0, 2] = [camera(frame) - camera(frame + offset) for offset in (-STEP, STEP)]
        status = [Status.FAILED if later in failed else Status.ALIGNED for later in (frame, frame + STEP)]
        status[0] = Status.ABSENT if frame < STEP else status[0]
        linker.predict(frame, Alignment(homographies, np.array(status), None))
        found = linker.update(placed(seen(frame)), picture(frame), look)
        results.append(dict(zip(found.track_id.tolist(), found.confidence.tolist(), strict=True)))
    return results


def test_two_targets_keep_their_numbers_as_they_cross_under_a_shaking_camera():
    results = follow(30, lambda i: [(4 * i, 50, 0.9), (120 - 4 * i, 56, 0.7)])
    assert all(list(result) == [1, 2] for result in results)


def test_a_track_that_took_its_neighbours_detection_once_does_not_hop_between_them():
    def seen(i):
        return [(2 * i, 50, 0.9)] * (i != 10) + [(2 * i, 60, 0.6)] * (i >= 10)

    assert len({tuple(result) for result in follow(30, seen)[14:]}) == 1


def test_every_drone_of_a_large_swarm_keeps_a_number_of_its_own():
    results = follow(8, lambda i: [(40 * (n % 25) + 2 * i, 20 + 60 * (n // 25), 0.9 - n / 1000) for n in range(400)])
    assert all(list(result) == list(range(1, 401)) for result in results)


def test_targets_keep_their_numbers_over_skipped_frames():
    frames = np.cumsum([0, 1, 1, 1, 2, 5, 1, 3, 9, 1, 12, 4]).tolist()
    results = follow(frames, lambda i: [(6 * i, 50, 0.9), (6 * i - 30, 50, 0.7)], camera=lambda i: 800 - 9 * i)
    assert all(list(result) == [1, 2] for result in results)


def test_a_one_frame_flash_loses_confidence_and_a_newcomer_regains_it():
    results = follow(12, lambda i: [(50, 50, 0.8)] * (i == 3) + [(300 + 2 * i, 50, 0.8)] * (i >= 6))
    assert results[3][1] < 0.5 and not results[4] and results[11][2] >= 0.8


def test_a_proven_track_stays_above_the_threshold_through_a_dip_but_not_for_good():
    results = follow(80, lambda i: [(4 * i, 50, 0.6 if i < 20 else 0.24)])
    assert results[30][1] > 0.375 > results[79][1]


def test_burnt_in_text_is_not_proven_by_the_background_that_passes_it():
    results = follow(30, lambda i: [(9 * i, 50, 0.6 if i < 20 else 0.24)], camera=lambda i: 800 - 9 * i)
    assert results[19][1] == pytest.approx(0.6) and max(results[22].values()) < 0.375


def flight(frame):
    return 4 * (min(frame, 10) + max(frame - 70, 0)), 50


def test_a_drone_that_stops_keeps_its_number_and_confidence_while_it_looks_like_one():
    def seen(i):
        return [] if 11 < i < 70 else [(*flight(i), 0.9)]

    results = follow(80, seen, lambda i: [(*flight(i), 0.4), (300, 300, 0.6)])
    assert all(list(result) == [1] and result[1] > 0.375 for result in results)
    assert not any(follow(70, seen)[12:])


@pytest.mark.parametrize("stays", [True, False])
def test_a_drone_that_the_network_cannot_see_is_held_while_its_pixels_stay(stays):
    ground, frames = texture(160, 96), TEMPLATE_FRAMES + 20 if stays else 20

    def picture(i):
        frame, x = ground.copy(), 20 + 4 * min(i, 10)
        if stays or i <= 10:
            frame[49:51, x - 5 : x + 5] = frame[45:55, x - 1 : x + 1] = 255
        return frame

    results = follow(frames, lambda i: [(4 * i, 50, 0.9)] * (i <= 10), camera=still, picture=picture)
    shown = [result.get(1, 0) > 0.375 for result in results]
    assert shown == [i <= 10 + stays * TEMPLATE_FRAMES for i in range(frames)]


def test_stopped_drones_take_turns_at_second_looks():
    def swarm(i):
        return [(flight(i)[0], 60 * n + 20, 0.9) for n in range(3 * MOST_SECOND_LOOKS)]

    asked = []
    results = follow(24, lambda i: swarm(i) * (i <= 11), swarm, camera=still, asked=asked)
    assert max(asked) == MOST_SECOND_LOOKS and {n for result in results[18:] for n in result} == set(range(1, 13))


def test_something_that_never_flew_is_not_held():
    assert not any(follow(20, lambda i: [(50, 50, 0.9)] * (i < 8), lambda i: [(50, 50, 0.6)])[8:])


@pytest.mark.parametrize(
    ("failed", "frames", "numbers"),
    [
        ((5, 6), range(9), [1] * 5 + [2] * 4),  # A cut.
        ((2,), range(4), [1, 2, 2, 2]),  # One after the first frame.
        ((5, 6), [0, 1, 2, 3, 7, 8], [1] * 4 + [2] * 2),  # One among skipped frames.
        ((5, 7), range(9), [1] * 9),  # A flash in frame 5.
        (range(5, 12), range(14), [1] * 5 + [2] * 9),  # Waves.
    ],
)
def test_a_cut_ends_every_track_once(failed, frames, numbers):
    results = follow(frames, lambda i: [(4 * i, 50, 0.9)], failed=failed, camera=still)
    assert [number for result in results for number in result] == numbers


def cuts_in(numbered, **settings):
    recipe = MotionRecipe(**settings)
    window, cuts = MotionWindow(recipe), Cuts(recipe.step)
    motions = [motion for number, frame in numbered for motion in window.push(number, frame)] + [*window.finish()]
    return [motion.frame for motion in motions if cuts.is_before(motion.alignment)]


@pytest.mark.parametrize("settings", [{"step": 1}, {"step": 2}, {"step": 3}, {"step": 2, "frames": 2}])
def test_a_generated_cut_is_found_once(settings):
    assert cuts_in(enumerate(panning(7) + panning(7, seed=1)), **settings) == [7]


@pytest.mark.parametrize(("video", "cut"), [("V_BIRD_001", 54), ("V_DRONE_005", 252)])
def test_a_real_cut_is_found_once(video, cut):
    import av

    with av.open(real("halmstad", "videos", f"{video}.mp4")) as container:
        around = islice(enumerate(container.decode(video=0)), cut - 6, cut + 6)
        assert cuts_in((number, frame.to_ndarray(format="rgb24")) for number, frame in around) == [cut]
