from itertools import islice

import numpy as np
import pytest
from factories import panning, real, texture
from flights import THRESHOLD, best, follow, numbers, shaking, with_cross

from yolomg.core.boxes import centres
from yolomg.tracking.cuts import CutDetector
from yolomg.video.source import play


def test_two_targets_keep_their_numbers_as_they_cross_under_a_shaking_camera():
    results = follow(30, lambda i: [(4 * i, 50, 0.9), (120 - 4 * i, 56, 0.7)], shaking)
    assert numbers(results) == [[1, 2]] * 30


def test_a_target_that_a_shaking_camera_follows_keeps_its_number():
    assert numbers(follow(40, lambda i: [(500 - shaking(i) + i, 50, 0.9)], shaking)) == [[1]] * 40


def test_a_track_that_took_its_neighbours_detection_once_does_not_hop_between_them():
    def seen(i):
        return [(2 * i, 50, 0.9)] * (i != 10) + [(2 * i, 60, 0.6)] * (i >= 10)

    upper = {found.track_id[found.xyxy[:, 1].argmin()] for found in follow(30, seen, shaking)[14:]}
    assert len(upper) == 1


def test_a_drone_that_is_hidden_for_a_moment_does_not_take_a_speck_of_a_third_of_its_size():
    def seen(i):
        return [(40, 50, 0.8, 5)] if 20 <= i < 32 else [(2 * i, 50, 0.9)]

    results = numbers(follow(45, seen, side=15))
    assert results[10] == [1] and results[44] == [1]


def test_a_drone_that_passes_behind_another_keeps_its_number_and_takes_no_rotor_of_it():
    def seen(i):
        rotor, passer = (111, 50, 0.6, 9), (140 - 2 * i, 50, 0.8)
        return [(100, 50, 0.95, 20), passer, *[rotor] * (i >= 17)]

    last = follow(40, seen, side=15)[-1]
    assert last.track_id[last.xyxy[:, 0].argmin()] == 2


def test_a_drone_that_turns_back_at_the_edge_of_a_larger_one_keeps_its_number():
    results = follow(60, lambda i: [(200, 100, 0.9, 30), (217 + 3 * abs(i - 20), 100, 0.8, 14)], look_ahead=3)
    assert numbers(results) == [[1, 2]] * 60


def test_every_drone_of_a_large_swarm_keeps_a_number_of_its_own():
    results = follow(8, lambda i: [(40 * (n % 25) + 2 * i, 20 + 60 * (n // 25), 0.9 - n / 1000) for n in range(400)])
    assert numbers(results) == [list(range(1, 401))] * 8


def test_targets_keep_their_numbers_over_skipped_frames():
    frames = np.cumsum([0, 1, 1, 1, 2, 5, 1, 3, 9, 1, 12, 4]).tolist()
    results = follow(frames, lambda i: [(6 * i, 50, 0.9), (6 * i - 30, 50, 0.7)], lambda i: 800 - 9 * i)
    assert numbers(results) == [[1, 2]] * len(frames)


@pytest.mark.parametrize(("fps", "side"), [(10, 10), (30, 10), (120, 10), (25, 80)])
@pytest.mark.parametrize("seed", range(3))
def test_a_flight_is_one_track_at_any_frame_rate_and_size(fps, side, seed):
    """It circles at 15 sizes a second, with boxes that jitter, and is hidden for a third of a second."""
    rng = np.random.default_rng(seed)
    phase = rng.uniform(0, 6)

    def place(i):
        return 600 + 7 * side * np.array([np.cos(phase + 2.1 * i / fps), np.sin(phase + 2.1 * i / fps)])

    def seen(i):
        return [] if 1 < i / fps < 1.33 else [(*place(i) + rng.normal(0, side / 20, 2), rng.uniform(0.6, 0.9))]

    results = follow(2 * fps, seen, fps=fps, side=side, look_ahead=3)
    assert numbers(results) == [[1]] * 2 * fps
    assert [found.filled[0] for found in results] == [1 < i / fps < 1.33 for i in range(2 * fps)]
    assert max(np.hypot(*centres(found.xyxy)[0] - (20, 0) - place(i)) for i, found in enumerate(results)) < side


@pytest.mark.parametrize("look_ahead", [0, 3])
def test_a_flash_has_little_confidence_and_a_steady_track_nearly_that_of_its_detections(look_ahead):
    results = follow(
        40, lambda i: [(50, 50, 0.8)] * (i == 3) + [(300 + 2 * i, 50, 0.8)] * (i >= 9), look_ahead=look_ahead
    )
    confidence = best(results)
    assert confidence[3] <= 0.4 and not confidence[4:9].any() and 0.7 < confidence[30] <= 0.8
    assert (confidence[9] > 0.7) == bool(look_ahead)


def test_without_a_look_ahead_no_result_depends_on_later_frames():
    rng = np.random.default_rng(0)
    rows = [[(3 * i, 50, rng.random())] * (rng.random() < 0.7) + [(*rng.uniform(0, 200, 2), 0.3)] for i in range(60)]
    for short, whole in zip(follow(35, rows.__getitem__), follow(60, rows.__getitem__), strict=False):
        assert short.xyxy.tolist() == whole.xyxy.tolist() and short.confidence.tolist() == whole.confidence.tolist()


@pytest.mark.parametrize(("look_ahead", "last"), [(0, 23), (3, 20)])
def test_a_target_that_has_gone_is_gone_at_once(look_ahead, last):
    assert np.flatnonzero(best(follow(60, lambda i: [(4 * i, 50, 0.9)] * (i <= 20), look_ahead=look_ahead)))[-1] <= last


def stopping(frames, picture):
    """The network loses it in frame 11, at x = 60."""
    return follow(frames, lambda i: [(4 * i, 50, 0.9)] * (i <= 10), picture=picture)


def test_a_drone_that_hovers_unseen_is_held_for_as_long_as_it_stays():
    ground = texture(160, 96)
    results = stopping(400, lambda i: with_cross(ground, 20 + 4 * min(i, 10)) if i < 360 else ground)
    assert numbers(results[:360]) == [[1]] * 360 and best(results[5:360]).min() > THRESHOLD
    assert [found.filled[0] for found in results[:360]] == [i > 10 for i in range(360)]
    assert not best(results[365:]).any()


def test_a_drone_that_hovers_at_a_skyline_is_held_and_one_that_sinks_behind_it_is_not():
    ground = np.full((96, 160, 3), 200, np.uint8)
    ground[53:] = 20
    hovers = stopping(60, lambda i: with_cross(ground, 20 + 4 * min(i, 10)))
    sinks = stopping(60, lambda i: with_cross(ground, 20 + 4 * i) if i <= 10 else ground)
    assert best(hovers[5:]).min() > THRESHOLD and not best(sinks[15:]).any()


def test_a_drone_that_vanishes_is_not_held_on_what_lay_there_before():
    ground = with_cross(texture(160, 96), 60)
    assert not best(stopping(40, lambda i: with_cross(ground, 20 + 4 * min(i, 10)))[15:]).any()


def test_something_that_never_flew_is_not_held():
    ground = with_cross(texture(160, 96), 70)
    assert not best(follow(30, lambda i: [(50, 50, 0.9)] * (i < 8), picture=lambda i: ground)[12:]).any()


def test_a_drone_that_leaves_is_not_held_on_a_false_alarm_beside_its_last_place():
    ground = texture(160, 96)
    results = follow(
        60,
        lambda i: [(4 * i, 50, 0.9)] * (i <= 20) + [(84, 54, 0.8)] * (i == 21),
        picture=lambda i: with_cross(ground, 20 + 4 * i) if i <= 20 else ground,
    )
    assert not best(results[26:]).any()


@pytest.mark.parametrize("failed", [(5, 6), (2,), (5, 7), range(5, 12)], ids=["twice", "early", "a flash", "waves"])
def test_frames_that_fail_to_align_end_no_track(failed):
    assert numbers(follow(14, lambda i: [(4 * i, 50, 0.9)], failed=failed)) == [[1]] * 14


def test_at_a_cut_only_a_target_that_is_still_detected_keeps_its_track():
    def seen(i):
        return [(4 * i, 30, 0.9)] + [(4 * i, 70, 0.8)] * (i != 10)

    shots = texture(160, 96), texture(160, 96, seed=1)
    assert numbers(follow(14, seen, failed=(10, 11), picture=lambda i: shots[i >= 10]))[9:12] == [[1, 2], [1], [1, 3]]
    assert numbers(follow(14, seen, failed=(10, 11), picture=lambda i: shots[0])) == [[1, 2]] * 14


def cuts_in(numbered):
    cuts = CutDetector()
    return [number for number, frame in numbered if cuts.is_before(frame)]


def test_a_generated_cut_is_found_once():
    assert cuts_in(enumerate(panning(7) + panning(7, seed=1))) == [7]


@pytest.mark.parametrize("seed", range(5))
def test_flicker_noise_and_a_flash_make_no_cut(seed):
    rng = np.random.default_rng(seed)
    gains = rng.uniform(0.4, 1.3, 20)
    frames = [gain * frame + rng.normal(0, 4, frame.shape) for gain, frame in zip(gains, panning(20), strict=True)]
    frames[9][:] = 255
    assert cuts_in(enumerate(frame.clip(0, 255).astype(np.uint8) for frame in frames)) == []


@pytest.mark.parametrize(
    ("video", "cuts"),
    [("halmstad/videos/V_BIRD_001", [54]), ("halmstad/videos/V_DRONE_005", [252]), ("chase/videos/chase", [])],
)
def test_a_real_cut_is_found_once_and_a_rolling_camera_makes_none(video, cuts):
    assert cuts_in(enumerate(islice(play(real(f"{video}.mp4")), 260))) == cuts
