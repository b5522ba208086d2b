import cv2
import numpy as np
import pytest
from factories import box_at, build, panning, real, texture

import yolomg
from yolomg.motion.alignment import Status
from yolomg.motion.difference import Warped, strongest_peaks, three_frame_difference
from yolomg.motion.recipe import MotionRecipe, load_motion_recipe
from yolomg.motion.scale import enlarge
from yolomg.motion.window import MotionWindow


def motions(frames, /, **settings):
    stream = MotionWindow(MotionRecipe(**settings))
    return [m for number, frame in enumerate(frames) for m in stream.push(number, frame)] + list(stream.finish())


def test_equation_one_does_not_wrap_and_lets_one_side_stand_alone():
    current = np.array([[250, 250, 250, 250]], np.uint8)
    before = Warped(np.array([[10, 0, 200, 0]], np.uint8), np.array([[0, 1, 0, 1]], np.uint8))
    after = Warped(np.array([[50, 240, 0, 0]], np.uint8), np.array([[0, 0, 1, 1]], np.uint8))
    assert three_frame_difference(current, before, after).tolist() == [[220, 10, 50, 0]]


@pytest.mark.parametrize("reduce", [1, 2, 4])
@pytest.mark.parametrize("size", [(321, 241), (1280, 720), (540, 960)])
def test_a_known_homography_is_recovered_in_source_pixels(size, reduce):
    rng = np.random.default_rng(size[0] + reduce)
    corners = np.array([[0, 0], [size[0], 0], size, [0, size[1]]], np.float32)
    truth = cv2.getPerspectiveTransform(corners, corners + rng.uniform(-6, 6, (4, 2)).astype(np.float32))
    first = texture(*size)
    second = cv2.warpPerspective(first, truth, size, borderMode=cv2.BORDER_REFLECT)
    earlier, later = motions([first, second], step=1, reduce=reduce)
    for found, expected in (
        (later.alignment.homographies[0], truth),
        (earlier.alignment.homographies[1], np.linalg.inv(truth)),
    ):
        error = cv2.perspectiveTransform(corners[None], found) - cv2.perspectiveTransform(corners[None], expected)
        assert np.abs(error).max() < 0.5 * reduce, f"{found} is not {expected}"
    assert later.map.mean() < 1.5


@pytest.mark.parametrize("reduce", [1, 2, 4])
def test_a_map_is_centred_on_its_target(reduce):
    frames = [np.full((96, 128, 3), 100, np.uint8) for _ in range(2)]
    frames[1][40:48, 61:69] = 250
    motion = enlarge(motions(frames, step=1, reduce=reduce)[1].map, reduce, (0, 0, 128, 96))
    moments = cv2.moments(motion)
    assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx((64.5, 43.5), abs=0.15)


@pytest.mark.parametrize("settings", [{}, {"frames": 2}, {"step": 3}, {"reduce": 1, "morphology": True}, {"blur": 0}])
def test_every_frame_gets_a_map_that_shows_the_target_and_no_border(settings):
    recipe, found = MotionRecipe(**settings), motions(panning(9, 240, 160), **settings)
    assert [motion.frame for motion in found] == list(range(9))
    for motion in found:
        full = enlarge(motion.map, recipe.reduce, (0, 0, 240, 160))
        x1, y1, x2, y2 = box_at(motion.frame)
        assert full[y1:y2, x1:x2].max() > 40, f"{motion.frame=}"
        assert full[60:].max() < 20, f"{motion.frame=}"


def test_a_two_frame_map_uses_the_earlier_neighbour():
    frames = [texture(160, 96) for _ in range(3)]
    frames[2][40:50, 40:50] = 255
    assert [motion.map.max() > 20 for motion in motions(frames, frames=2, step=1)] == [False, False, True]


def test_opening_removes_a_speck():
    frames = [np.full((64, 64, 3), 90, np.uint8) for _ in range(2)]
    frames[1][30, 30] = 255
    plain, opened = (motions(frames, step=1, reduce=1, blur=0, morphology=on)[1].map.max() for on in (False, True))
    assert (plain, opened) == (165, 0)


def test_across_a_cut_the_other_side_stands_alone():
    found = motions(panning(5, 320, 240, seed=1) + panning(5, 320, 240, seed=2))
    failed = [(motion.alignment.status == Status.FAILED).tolist() for motion in found[2:8]]
    assert failed == [[False, False], [False, True], [False, True], [True, False], [True, False], [False, False]]
    assert max(motion.map[30:].max() for motion in found) < 10


def test_plain_sky_keeps_its_target_and_is_not_warped():
    rng, frames = np.random.default_rng(0), []
    for number in range(5):
        frames.append((np.linspace(120, 200, 360)[:, None, None] + rng.normal(0, 1.5, (360, 480, 3))).astype(np.uint8))
        frames[-1][100:108, 200 + 6 * number : 208 + 6 * number] = 20
    middle = motions(frames)[2]
    assert middle.alignment.status.tolist() == [Status.PLAIN] * 2
    assert np.allclose(middle.alignment.homographies, np.eye(3))
    assert middle.alignment.peaks[0, :2] == pytest.approx([216, 104], abs=3)


@pytest.mark.parametrize("gain", [0.6, 1.15])
def test_an_exposure_jump_is_recorded_and_does_not_light_up_the_map(gain):
    frames = panning(5, 320, 240)
    frames[3:] = [cv2.convertScaleAbs(frame, alpha=gain) for frame in frames[3:]]
    middle = motions(frames)[2]
    assert middle.alignment.status.tolist() == [Status.ALIGNED, Status.EXPOSURE]
    assert middle.map[30:].mean() < 1
    assert middle.map.max() > 40


@pytest.mark.parametrize("length", [1, 2])
def test_a_clip_shorter_than_the_step_gets_blank_maps(length):
    found = motions(panning(length))
    assert [(m.map.any(), m.alignment.status.tolist()) for m in found] == [(False, [Status.ABSENT] * 2)] * length


def test_a_stream_holds_only_its_window():
    stream = MotionWindow(MotionRecipe())
    for number, frame in enumerate(panning(30)):
        stream.push(number, frame)
    assert len(stream.grays) <= 5 and len(stream.registrations) <= 5


def test_peaks_are_strongest_first_and_in_source_pixels():
    motion = np.zeros((70, 101), np.uint8)
    motion[5, 100], motion[60, 3], motion[61, 4] = 9, 80, 70
    assert strongest_peaks(motion, 2)[:3].tolist() == [[6, 120, 80], [200, 10, 9], [0, 0, 0]]


def test_recipes_are_known_by_their_settings():
    named = load_motion_recipe("default", {"step": "1", "frames": "3"})
    assert named.name == "default-step1"
    assert named.recipe.key != MotionRecipe().key == load_motion_recipe().recipe.key


def test_maps_agree_with_the_authors_own():
    def signal(motion):
        return np.clip(motion[16:-16, 16:-16].astype(float) - 3, 0, None).ravel()

    build(real("ard100-sample", "dataset.yaml"), "cache", "--set", "frames=2", "--set", "step=1")
    clip = yolomg.open_cache("cache")["phantom05"]
    for i in range(2, 10):
        theirs = cv2.imread(str(real("ard100-sample", "authors-maps", f"phantom05_06{i:02d}.jpg")), 0)
        assert np.corrcoef(signal(clip.motion(i)), signal(theirs))[0, 1] >= 0.97, f"{i=}"


@pytest.mark.parametrize(("video", "cut"), [("V_BIRD_001", 54), ("V_DRONE_005", 252)])
def test_real_cuts_are_found_and_no_others(video, cut):
    build(real("halmstad", "videos", f"{video}.mp4"), "cache", "--stride", 2)
    clip = yolomg.open_cache("cache")[video]
    assert [i for i in clip.stored if clip.alignment(i).status[0] == Status.FAILED] == [cut]


def test_the_minimum_drops_the_ghosts_beside_a_fast_target():
    frames = [texture(192, 96) // 2 for _ in range(3)]
    for number, frame in enumerate(frames):
        frame[40:50, 40 + 40 * number : 50 + 40 * number] = 255
    mean, least = (motions(frames, step=1, reduce=1, combine=combine)[1].map for combine in ("mean", "min"))
    assert mean[45, [45, 125]].min() > 60 and least[45, [45, 125]].max() < 3 and least[45, 85] > 0.85 * mean[45, 85]


@pytest.mark.parametrize("reduce", [1, 2, 4])
def test_the_local_correction_removes_parallax_and_keeps_a_tiny_target(reduce):
    world, (rows, columns) = texture(641, 481), np.indices((481, 641), np.float32)
    nearness = np.exp(-((columns - 420) ** 2 + (rows - 300) ** 2) / (2 * 130**2))
    frames = [cv2.remap(world, columns + 3 * i * nearness, rows, cv2.INTER_CUBIC) for i in (-1, 0, 1)]
    for number, frame in enumerate(frames):
        frame[100:108, 100 + 8 * number : 108 + 8 * number] = 255
    plain, local = (motions(frames, step=1, reduce=reduce, local=local)[1].map for local in (False, True))
    ground, target = np.s_[140 // reduce :], np.s_[96 // reduce : 112 // reduce, 104 // reduce : 120 // reduce]
    assert (local[ground] > 4).sum() < (plain[ground] > 4).sum() / 3 and local[target].max() > 0.9 * plain[target].max()
    assert motions([frame[:16, :17] for frame in frames], step=1, reduce=reduce, local=True)[1].map.size
