"""A shape that comes back is a wingbeat. One that only turns, fades or shakes is not."""

import cv2
import numpy as np
import pytest

from yolomg.tracking.track import Step
from yolomg.tracking.wingbeat import Wingbeat


def plain_sky(number):
    return np.linspace(110, 150, 160)[:, None].repeat(160, 1).astype(np.uint8)


def scores(outline, seed, fps=30, gain=lambda seconds: 1, background=plain_sky):
    """Films a line through the points that `outline` gives at each time, with noise, and with a box that jitters."""
    rng, wingbeat, found = np.random.default_rng(seed), Wingbeat(), []
    side, shade = rng.uniform(10, 60), rng.choice([20, 240])
    for number in range(2 * fps):
        sky = background(number)
        points = 80 + side / 2 * np.array(outline(number / fps))
        cv2.polylines(sky, [(16 * points).astype(np.int32)], False, int(shade), round(side / 7), cv2.LINE_AA, 4)
        frame = (sky * gain(number / fps) + rng.normal(0, 2, sky.shape)).clip(0, 255).astype(np.uint8)
        step = Step(number, number / fps, complex(*rng.normal(80, side / 20, 2)), complex(side, side), 0, 0.9)
        found.append(wingbeat.add(step, np.dstack([frame] * 3)))
    return [score for score in found if score is not None]


def wings(lift, roll=0):
    return np.array([(-1, lift), (0, 0), (1, lift)]) @ [[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]


@pytest.mark.parametrize("fps", [25, 30, 60, 120])
@pytest.mark.parametrize(("seed", "hertz"), [(0, 2.5), (1, 4), (2, 7), (3, 11)])
def test_wings_that_flap_score_high_at_any_frame_rate_size_and_shade(fps, seed, hertz):
    assert min(scores(lambda seconds: wings(0.7 * np.sin(2 * np.pi * hertz * seconds)), seed, fps)) > 0.5


@pytest.mark.parametrize("seed", range(6))
def test_a_stiff_wing_scores_low_however_it_banks(seed):
    assert np.median(scores(lambda seconds: wings(0.5, roll=0.4 * seed * seconds), seed)) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_an_exposure_that_pulses_is_no_wingbeat(seed):
    assert np.median(scores(lambda _: wings(0.5), seed, gain=lambda seconds: 0.8 + 0.2 * np.sin(30 * seconds))) < 0.15


@pytest.mark.parametrize("seed", range(6))
def test_rows_of_windows_that_slide_by_behind_a_stiff_wing_are_no_wingbeat(seed):
    def windows(number):
        return np.tile(128 + 60 * np.sin((np.arange(160) + 3 * number) / 4), (160, 1)).astype(np.uint8)

    assert np.median(scores(lambda _: wings(0.5), seed, background=windows)) < 0.1


@pytest.mark.parametrize("seed", range(3))
def test_a_shape_that_changes_once_and_returns_scores_below_any_flapping_wing(seed):
    assert max(scores(lambda seconds: wings(-0.5 if 1 <= seconds < 1.1 else 0.5), seed)) < 0.5
