import hashlib
from pathlib import Path

import numpy as np
import pytest
from factories import panning, write_pictures

from yolomg.core.errors import InputError
from yolomg.motion.api import MotionStream
from yolomg.motion.difference import blurred_gray
from yolomg.motion.recipe import ALGORITHM, RESERVED, MotionRecipe, load_motion_recipe
from yolomg.preprocess.api import build

PINNED = Path(__file__).parents[1] / "fixtures" / "maps-algorithm-1.npz"


@pytest.mark.skipif(ALGORITHM > 1, reason="the first release's maps have another key")
@pytest.mark.parametrize("name", RESERVED)
def test_each_reserved_recipe_stays_near_the_first_releases_maps_of_easy_footage(name):
    """They share a key, though they differ by a level here and there. test_pinned_maps.py is the tight guard."""
    with np.load(PINNED) as pinned:
        frames, expected, key = pinned["frames"], pinned[name], str(pinned[f"{name}_key"])
    stream = MotionStream(name)
    difference = np.abs(np.stack([motion.map for motion in stream.maps(frames)]).astype(int) - expected)
    assert difference.max() <= 2 and difference.mean() < 0.25 and expected.max() > 60
    assert stream.recipe.key == key and stream.recipe == RESERVED[name]


@pytest.mark.parametrize("settings", [{}, {"reduce": 4, "step": 1}, {"reduce": 1, "frames": 2}])
def test_the_stream_gives_the_caches_maps_even_from_one_reused_buffer(tmp_path, settings):
    frames = panning(6, 161, 97)
    clip = build(write_pictures(tmp_path / "clip", frames), jobs=1, **settings)["clip"]
    stream, buffer = MotionStream(**settings), np.empty_like(frames[0])
    for turn in range(2):
        found = []
        for frame in frames:
            buffer[:] = frame
            found += stream.push(buffer)
        found += stream.finish()
        assert [motion.frame for motion in found] == list(range(6)), f"{turn=}"
        assert all(np.array_equal(motion.map, clip.motion(motion.frame)) for motion in found), f"{turn=}"


def test_a_bad_frame_is_refused_and_the_stream_goes_on():
    stream, frames = MotionStream(step=1), panning(2)
    stream.push(frames[0])
    for bad in (frames[1] / 255, frames[1][..., 0], frames[1][:8], frames[1][:50], None, "clip.mp4"):
        with pytest.raises(InputError, match="Frame 1 "):
            stream.push(bad)
    assert [motion.frame for motion in stream.push(frames[1]) + stream.finish()] == [0, 1]


@pytest.mark.parametrize("reduce", [1, 2, 4])
def test_the_blurs_that_are_accepted_all_differ_and_the_others_add_nothing(reduce):
    frame, accepted, refused = panning(1)[0], [], []
    for blur in (0, *range(1, 27, 2)):
        image = hashlib.sha256(blurred_gray(frame, blur, reduce)).digest()
        try:
            MotionStream(blur=blur, reduce=reduce)
            accepted.append(image)
        except InputError:
            refused.append(image)
    assert len(set(accepted)) == len(accepted) and set(refused) == {accepted[0]}


def test_only_newly_given_settings_are_refused():
    with pytest.raises(InputError, match="combine has no effect"):
        MotionStream(frames=2, combine="min")
    old = MotionRecipe(blur=3)
    assert MotionStream(old).recipe == load_motion_recipe("default", {"blur": 3}, stored={old.key}).recipe == old
