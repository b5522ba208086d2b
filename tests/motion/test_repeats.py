"""Frames share a place only if the camera stopped dead and they show the very same picture."""

import numpy as np
import pytest
from factories import texture

from yolomg.motion.pairs import Pairing, Scaling, Stopwatch, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.video.pixels.pictures import pictures_of
from yolomg.video.shots import Sequencer


def views(lefts):
    world = texture(400, 96)
    world[:30] = 180
    return [world[:, left : left + 160].copy() for left in lefts]


def places(frames, fps=30):
    shots = Sequencer(fps).of(pictures_of(frames))
    return [pair.place for pair in with_maps(shots, Pairing(MotionRecipe(), Scaling(), Stopwatch()))]


def test_a_frozen_picture_takes_two_places():
    assert places(views([0, 4, 8, 12, 12, 12, 12, 12, 32, 36])) == [0, 1, 2, 3, 3, 3, 3, 3, 5, 6]


def test_a_single_copy_of_a_frame_is_left_alone():
    assert places(views([0, 4, 8, 12, 12, 20, 24, 28])) == list(range(8))


def test_a_picture_that_stays_for_over_a_second_is_a_still_scene():
    assert places(views([0, 4, 8, *[12] * 8]), fps=4) == [0, 1, 2, 3, 3, 3, 3, 3, 5, 6, 7]


@pytest.mark.parametrize("contrast", [6, 20])
def test_a_faint_speck_that_flies_on_after_the_camera_stops_is_looked_at_in_every_frame(contrast):
    frames = views([0, 4, 8, *[12] * 8])
    for number, frame in enumerate(frames):
        frame[10:13, 20 + 3 * number : 23 + 3 * number] -= contrast
    assert places(frames) == list(range(11))


def test_a_camera_that_jerks_and_then_films_a_still_scene_with_its_noise_repeats_nothing():
    rng, frames = np.random.default_rng(0), views([0, 0, 0, *[8] * 8])
    noisy = [(one + rng.normal(0, 1, one.shape)).round().clip(0, 255).astype(np.uint8) for one in frames]
    assert places(noisy) == list(range(11))


def test_a_flash_or_a_cut_before_a_still_picture_starts_no_repeats():
    [still] = views([0])
    for other in (still // 2, np.ascontiguousarray(still[::-1])):
        assert places([still] * 4 + [other] * 4 + [still] * 4) == list(range(12)), f"{other.mean()=}"
