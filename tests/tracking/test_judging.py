"""How the shipped evidence model weighs a track, with a classifier whose answers are scripted."""

import cv2
import numpy as np
import pytest
from factories import texture
from flights import best, follow, with_cross

import yolomg
from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.tracking.chips import CHIP_PX, CHIPS, ChipBuffer
from yolomg.tracking.evidence import JUDGED_CONFIDENCE
from yolomg.tracking.features import FEATURES, SEEN
from yolomg.tracking.track import Step

A_DRONE, A_BIRD, UNDECIDED, CLUTTER = (4, -5), (4, 4), (4, 0), (-4, 0)


class Scripted:
    """It is asked five times a second, and repeats its last answer."""

    chip_seconds = 1 / 15
    evidence = yolomg.Detector.load().config().tracker.classifier.evidence

    def __init__(self, *answers):
        self.answers = list(answers)

    def __call__(self, windows):
        return np.array([self.answers.pop(0) if self.answers[1:] else self.answers[0]] * len(windows.path), float)


def winged(frame, flaps):
    """Two wings of 10 px in all, where `judged` detects them."""
    picture, x, lift = np.full((100, 540, 3), 180, np.uint8), 20 + 4 * frame, 4 * np.sin(frame) if flaps else 2
    points = 16 * np.array([(x - 5, 50 + lift), (x, 50), (x + 5, 50 + lift)])
    return cv2.polylines(picture, [points.astype(np.int32)], False, (30, 30, 30), 1, cv2.LINE_AA, 4)


def judged(*answers, frames=90, flaps_until=0, **settings):
    def picture(frame):
        return winged(frame, flaps=frame < flaps_until)

    return follow(frames, lambda i: [(4 * i, 50, 0.9)], picture=picture, classifier=Scripted(*answers), **settings)


@pytest.mark.parametrize(
    ("answer", "flaps_until", "verdict"), [(A_DRONE, 0, DRONE), (A_BIRD, 90, BIRD), (CLUTTER, 0, NOTHING)]
)
def test_only_a_drone_reaches_the_threshold_and_with_a_look_ahead_from_its_first_frame(answer, flaps_until, verdict):
    results = judged(answer, flaps_until=flaps_until, look_ahead=3)
    assert [found.verdict.tolist() for found in results] == [[verdict]] * 90
    assert ((best(results) >= JUDGED_CONFIDENCE) == (verdict == DRONE)).all() and best(results).min() > 0


@pytest.mark.parametrize("look_ahead", [0, 3])
def test_a_small_stiff_target_is_reported_however_much_it_looks_like_a_bird(look_ahead):
    assert best(judged((4, 20), look_ahead=look_ahead))[15:].min() >= JUDGED_CONFIDENCE


def test_a_wingbeat_tells_a_bird_without_any_help_from_its_looks():
    assert {found.verdict[0] for found in judged(UNDECIDED, flaps_until=90, look_ahead=3)} == {BIRD}


def test_a_large_glider_is_told_by_its_looks():
    assert {found.verdict[0] for found in judged(A_BIRD, side=40, look_ahead=3)} == {BIRD}


def test_a_track_that_cannot_be_decided_is_a_drone_of_modest_confidence():
    undecided, sure = (best(judged(answer, look_ahead=3)) for answer in (UNDECIDED, A_DRONE))
    assert undecided.min() >= JUDGED_CONFIDENCE and undecided.max() < 0.8 < 0.9 < sure.min()


def test_a_bird_that_has_flapped_stays_a_bird_while_it_glides():
    assert best(judged(UNDECIDED, flaps_until=45))[30:].max() < JUDGED_CONFIDENCE


def test_one_doubt_does_not_undo_a_drone_and_live_it_is_reported_within_half_a_second():
    assert best(judged(*[A_DRONE] * 5, A_BIRD, A_DRONE, CLUTTER, A_DRONE))[15:].min() >= JUDGED_CONFIDENCE


def test_a_track_that_strays_onto_clutter_is_dropped_within_a_second():
    def seen(i):
        return [(4 * min(i, 60), 50, 0.9 if i <= 60 else 0.4)]

    results = follow(120, seen, classifier=Scripted(*[A_DRONE] * 10, CLUTTER))
    assert best(results)[90:].max() < JUDGED_CONFIDENCE


@pytest.mark.parametrize("hovering_score", [0, 0.4, 0.9])
def test_a_verdict_stands_while_its_target_hovers(hovering_score):
    """It flies for two seconds, and the classifier then doubts the chips that stand still."""
    ground = texture(320, 96)
    results = follow(
        450,
        lambda i: [(4 * min(i, 60), 50, 0.9 if i <= 60 else hovering_score)],
        picture=lambda i: with_cross(ground, 20 + 4 * min(i, 60)),
        classifier=Scripted(*[A_DRONE] * 12, (-2.6, 0)),
        look_ahead=3,
    )
    assert [found.verdict.tolist() for found in results] == [[DRONE]] * 450


@pytest.mark.parametrize("perching_score", [0, 0.4, 0.9])
def test_a_verdict_stands_while_its_bird_perches(perching_score):
    results = follow(
        450,
        lambda i: [(4 * min(i, 60), 50, 0.9 if i <= 60 else perching_score)],
        picture=lambda i: winged(min(i, 60), flaps=True),
        classifier=Scripted(*[A_BIRD] * 12, (-2.6, 0)),
        look_ahead=3,
    )
    assert [found.verdict.tolist() for found in results] == [[BIRD]] * 450


def test_birds_are_reported_as_birds_only_when_asked_for():
    for birds in (False, True):
        found = judged(A_BIRD, flaps_until=90, look_ahead=3, birds=birds)[10]
        assert found.class_id.tolist() == [birds] and (found.confidence[0] > 0.9) == birds


@pytest.mark.parametrize(("velocity", "is_reported"), [((1, 6), False), ((2, 0), True)], ids=["snow", "a swarm"])
def test_specks_that_look_like_nothing_in_particular_are_told_by_how_they_move(velocity, is_reported):
    starts = np.random.default_rng(0).permutation(np.indices((8, 8)).reshape(2, -1).T)[:30] * 45 + 30

    def seen(i):
        return [(*start + i * np.array(velocity), 0.85) for start in starts]

    found = follow(40, seen, classifier=Scripted((0.5, -1)), look_ahead=3)[20]
    assert ((found.confidence >= JUDGED_CONFIDENCE) == is_reported).all() and len(found.xyxy) == 30


@pytest.mark.parametrize(("speed", "side", "is_reported"), [(4, 10, True), (0, 10, False), (24, 60, True)])
def test_a_middling_track_of_any_size_is_reported_unless_it_never_moves(speed, side, is_reported):
    results = follow(
        90, lambda i: [(50 + speed * i, 50, 0.75)], side=side, classifier=Scripted((0.5, -2)), look_ahead=3
    )
    assert ((best(results) >= JUDGED_CONFIDENCE) == is_reported).all()


def test_a_near_drone_that_only_sways_is_reported():
    results = follow(
        90, lambda i: [(400 + 150 * np.sin(i / 12), 300, 0.6)], side=240, classifier=Scripted((2, -2)), look_ahead=3
    )
    assert best(results).min() >= JUDGED_CONFIDENCE


def test_a_flash_that_is_lost_again_is_trusted_less_than_one_that_the_video_cuts_short():
    def confidence(frames):
        results = follow(frames, lambda i: [(4 * i, 50, 0.9)] * (i < 7), classifier=Scripted((0, 0)), look_ahead=3)
        return best(results)[3]

    assert confidence(frames=40) < 0.8 * confidence(frames=7)


def test_a_faint_drone_is_reported_although_it_flies_out_of_sight():
    results = follow(90, lambda i: [(4 * i, 50, 0.6)] * (i < 45), classifier=Scripted((1.5, -2)), look_ahead=3)
    assert best(results)[:45].min() >= JUDGED_CONFIDENCE


def test_clearer_signs_never_lower_the_confidence():
    features = np.random.default_rng(0).normal(0, 1, (200, FEATURES))
    for column in range(SEEN.start, SEEN.stop):
        clearer = features + np.eye(FEATURES)[column]
        assert (Scripted.evidence.beliefs(clearer).drone >= Scripted.evidence.beliefs(features).drone).all()


@pytest.mark.parametrize(("fps", "side"), [(15, 8), (30, 20), (60, 100)])
def test_a_window_shows_half_a_second_of_the_target_centred_and_at_one_size(fps, side):
    buffer, windows = ChipBuffer(1 / 15), []
    for number in range(fps):
        frame, x = np.zeros((400, 700, 3), np.uint8), 150 + number * 240 // fps
        frame[200 - side // 2 : 200 + side // 2, x - side // 2 : x + side // 2] = 255
        step = Step(number, number / fps, complex(x, 200), complex(side, side), x, 0.9)
        windows += filter(None, [buffer.add(step, frame)])
    chips, path = windows[-1]
    assert chips.shape == (CHIPS + 1, CHIP_PX, CHIP_PX)
    assert 0.39 < buffer.steps[-1].seconds - buffer.steps[0].seconds < 0.6
    assert (chips[:CHIPS] > 127).sum(2).max(1) == pytest.approx(CHIP_PX / 2.4, abs=1)
    assert np.abs(chips.astype(int) - chips[:, ::-1, ::-1]).mean() < 6
    assert path[:3] == pytest.approx([np.log(side / 16), *[np.arcsinh(2 * 240 / side) / 2] * 2], abs=1e-5)
