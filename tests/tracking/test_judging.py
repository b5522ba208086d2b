"""How judgements add up along a track, with a classifier whose answers are scripted."""

import numpy as np
import pytest
from factories import texture
from flights import best, follow, with_cross

from yolomg.core.detections import BIRD, DRONE, NOTHING
from yolomg.tracking.chips import CHIP_PX, CHIPS, Reel
from yolomg.tracking.evidence import JUDGED_CONFIDENCE
from yolomg.tracking.track import Step

A_DRONE, A_BIRD, UNDECIDED, CLUTTER = (4, -4), (4, 4), (4, 0), (-4, 0)


class Scripted:
    """It is asked five times a second, and repeats its last answer."""

    chip_seconds = 1 / 15

    def __init__(self, *answers):
        self.answers = list(answers)

    def __call__(self, windows):
        return np.array([self.answers.pop(0) if self.answers[1:] else self.answers[0]] * len(windows.path), float)


def judged(*answers, frames=90, **settings):
    return follow(frames, lambda i: [(4 * i, 50, 0.9)], classifier=Scripted(*answers), **settings)


@pytest.mark.parametrize(("answer", "verdict"), [(A_DRONE, DRONE), (A_BIRD, BIRD), (CLUTTER, NOTHING)])
def test_only_a_drone_reaches_the_threshold_and_with_a_look_ahead_from_its_first_frame(answer, verdict):
    results = judged(answer, look_ahead=3)
    assert [found.verdict.tolist() for found in results] == [[verdict]] * 90
    assert ((best(results) >= JUDGED_CONFIDENCE) == (verdict == DRONE)).all() and best(results).min() > 0


def test_a_track_that_cannot_be_decided_is_a_drone_of_modest_confidence():
    undecided, sure = (best(judged(answer, look_ahead=3)) for answer in (UNDECIDED, A_DRONE))
    assert undecided.min() >= JUDGED_CONFIDENCE and undecided.max() < 0.8 < 0.95 < sure.min()


def test_a_bird_that_has_flapped_stays_a_bird_while_it_glides():
    assert best(judged(*[A_BIRD] * 4, UNDECIDED))[15:].max() < JUDGED_CONFIDENCE


def test_one_doubt_does_not_undo_a_drone_and_live_it_is_reported_within_half_a_second():
    assert best(judged(*[A_DRONE] * 5, A_BIRD, A_DRONE, CLUTTER, A_DRONE))[15:].min() >= JUDGED_CONFIDENCE


def test_a_track_that_strays_onto_clutter_is_dropped_within_a_second():
    assert best(judged(*[A_DRONE] * 10, CLUTTER, frames=120))[90:].max() < JUDGED_CONFIDENCE


@pytest.mark.parametrize("hovering_score", [0, 0.4, 0.9])
@pytest.mark.parametrize(("answer", "verdict"), [(A_DRONE, DRONE), (A_BIRD, BIRD)])
def test_a_verdict_stands_while_its_target_hovers_or_perches(answer, verdict, hovering_score):
    """It flies for two seconds. The classifier doubts chips that stand still, as the shipped one does."""
    ground = texture(320, 96)
    results = follow(
        450,
        lambda i: [(4 * min(i, 60), 50, 0.9 if i <= 60 else hovering_score)],
        picture=lambda i: with_cross(ground, 20 + 4 * min(i, 60)),
        classifier=Scripted(*[answer] * 12, (-2.6, 0)),
        look_ahead=3,
    )
    assert [found.verdict.tolist() for found in results] == [[verdict]] * 450


def test_birds_are_reported_as_birds_only_when_asked_for():
    for birds in (False, True):
        found = judged(A_BIRD, look_ahead=3, birds=birds)[10]
        assert found.class_id.tolist() == [birds] and (found.confidence[0] > 0.9) == birds


@pytest.mark.parametrize(("fps", "side"), [(15, 8), (30, 20), (60, 100)])
def test_a_window_shows_half_a_second_of_the_target_centred_and_at_one_size(fps, side):
    reel, windows = Reel(1 / 15), []
    for number in range(fps):
        frame, x = np.zeros((400, 700, 3), np.uint8), 150 + number * 240 // fps
        frame[200 - side // 2 : 200 + side // 2, x - side // 2 : x + side // 2] = 255
        step = Step(number, number / fps, np.array([x, 200.0]), np.full(2, side), np.array([x, 0.0]), 0.9)
        windows += filter(None, [reel.add(step, frame)])
    chips, path = windows[-1]
    assert chips.shape == (CHIPS + 1, CHIP_PX, CHIP_PX) and 0.39 < reel.steps[-1].seconds - reel.steps[0].seconds < 0.6
    assert (chips[:CHIPS] > 127).sum(2).max(1) == pytest.approx(CHIP_PX / 2.4, abs=1)
    assert np.abs(chips.astype(int) - chips[:, ::-1, ::-1]).mean() < 6
    assert path[:3] == pytest.approx([np.log(side / 16), *[np.arcsinh(2 * 240 / side) / 2] * 2], abs=1e-5)


@pytest.mark.parametrize(("speed", "side", "is_reported"), [(4, 10, True), (0, 10, False), (4, 60, False)])
def test_a_middling_track_is_reported_unless_it_never_moves_or_is_large(speed, side, is_reported):
    results = follow(
        90, lambda i: [(50 + speed * i, 50, 0.75)], side=side, classifier=Scripted((0.5, -2)), look_ahead=3
    )
    assert ((best(results) >= JUDGED_CONFIDENCE) == is_reported).all()


@pytest.mark.parametrize(
    ("on_screen", "level", "is_reported"),
    [
        (lambda i: (300, 50), 255, False),
        (lambda i: (300, 50 + 3 * i), 255, False),
        (lambda i: (300, 50), 120, True),
        (lambda i: (300 + 3 * np.sin(i / 4), 50 + 3 * np.cos(i / 4)), 255, True),
    ],
    ids=["a crosshair", "a horizon's dash", "a dark drone that is locked on", "a white drone that is followed"],
)
def test_a_bright_mark_that_keeps_its_column_while_the_scene_slides_is_a_displays(on_screen, level, is_reported):
    def seen(i):
        return [(on_screen(i)[0] + 4 * i, on_screen(i)[1], 0.9)]

    frame = np.full((200, 400, 3), level, np.uint8)
    results = follow(40, seen, lambda i: -4 * i, picture=lambda _: frame, classifier=Scripted(A_DRONE), look_ahead=3)
    assert ((best(results) >= JUDGED_CONFIDENCE) == is_reported).all() and best(results).min() > 0
