import numpy as np
import pytest
from factories import texture

import yolomg
from yolomg.core.boxes import iou
from yolomg.inference.guided import GuidedDetector

NO_LEADS = np.empty((0, 2))


@pytest.fixture(scope="module")
def detector(trained):
    return yolomg.Detector.load(trained)


def test_tiles_find_what_the_whole_frame_finds_even_at_its_edge(detector):
    frames = [texture(641, 353) for _ in range(5)]
    for number, frame in enumerate(frames):
        for x, y in ((300, 200), (612, 341), (2, 1)):
            frame[y : y + 10, x + 4 * number : x + 4 * number + 10] = 255
    whole, guided = (list(detector.predict(frames, mode=mode, confidence=0))[2] for mode in ("whole", "guided"))
    drawn = np.array([[x + 8, y, x + 18, y + 10] for x, y in ((300, 200), (612, 341), (2, 1))])
    by_whole, by_tiles = ((iou(drawn[:, None], f.xyxy) > 0.4) * f.confidence for f in (whole, guided))
    assert by_whole.max(1).min() > 0.05 and (by_tiles.max(1) > by_whole.max(1) / 2).all()


def test_when_everything_moves_a_bounded_plan_puts_the_leads_first():
    guide = GuidedDetector(yolomg.Detector.load("pretrained").frame_detector, 2, 1920, 1080)
    motion, leads = np.random.default_rng(0).integers(0, 255, (1080, 1920), np.uint8), np.array([[707, 309], [99, 900]])
    large, small = guide.plan(motion, leads, leads[1:])
    assert len(large) * 160**2 + len(small) * 96**2 <= 512**2
    assert small[0].tolist() == [720, 304] and large[0].tolist() == [112, 912]


@pytest.mark.parametrize("size", [(1280, 720), (641, 353), (3000, 40)])
def test_the_sweep_sees_every_pixel_in_time_however_much_moves(detector, size):
    guide, side = GuidedDetector(detector.frame_detector, 2, *size), detector.frame_detector.tile_side
    motion = np.zeros(size[::-1], np.uint8)
    motion[:40:5, ::5] = np.random.default_rng(0).integers(9, 99, motion[:40:5, ::5].shape)
    unseen = np.ones(size[::-1], bool)
    for _ in range(30):
        for x, y in detector.frame_detector.tile_corners(
            guide.plan(motion, NO_LEADS, NO_LEADS)[0], np.array(size), side
        ):
            unseen[y : y + side, x : x + side] = False
    assert not unseen.any()


def test_a_still_target_is_found_in_the_first_frame_and_then_followed(detector):
    frame = texture(1280, 720)
    frame[600:610, 1100:1110] = 255
    whole = detector.frame_detector(frame, np.zeros((720, 1280), np.uint8))
    on_it = iou(whole.xyxy, np.array([1100, 600, 1110, 610])) > 0.4
    assert whole.confidence[on_it].max() > 0.03
    for found in detector.predict([frame] * 4, mode="guided", confidence=0.02):
        assert (iou(found.xyxy, whole.xyxy[on_it][0]) > 0.4).any(), f"{found.frame=}"


def test_weaker_peaks_get_a_turn_and_the_strongest_always_does(detector):
    guide, motion = GuidedDetector(detector.frame_detector, 2, 3840, 2160), np.zeros((2160, 3840), np.uint8)
    peaks = np.array([(x, y) for x in range(300, 3700, 400) for y in range(300, 2100, 400)])
    motion[peaks[:, 1], peaks[:, 0]] = 200 - np.arange(len(peaks))
    plans = [guide.plan(motion, NO_LEADS, NO_LEADS) for _ in range(4)]
    assert all((np.abs(large[0] - peaks[0]) <= 16).all() for large, _ in plans)
    seen = np.array([(np.abs(small[:, None] - peaks[1:]) <= 16).all(2).any(0) for _, small in plans])
    assert seen.any(0).all() and not seen[0].all()
