import cv2
import numpy as np
import pytest

from yolomg.motion.flow import grid_points, track_grid


@pytest.mark.parametrize("seed", range(4))
def test_tracks_through_patches_end_where_opencvs_do_on_whole_frames(seed):
    rng = np.random.default_rng(seed)
    scene = cv2.resize(rng.integers(0, 256, (45, 80), np.uint8), (803, 451), interpolation=cv2.INTER_CUBIC)
    matrix = np.eye(2, 3) + rng.uniform(-1, 1, (2, 3)) * [0.01, 0.01, 10]
    later, points = cv2.warpAffine(scene, matrix, (803, 451), borderMode=cv2.BORDER_REFLECT), grid_points(451, 803, 16)
    expected = cv2.calcOpticalFlowPyrLK(scene, later, points, None, winSize=(15, 15))[0]
    followed, moved = track_grid(scene, later, 16)
    assert np.array_equal(followed, points)
    assert (np.abs(moved - expected).max(1) < 0.02).mean() > 0.95


def test_tracks_that_leave_the_frame_do_no_harm():
    first, second = np.random.default_rng(0).integers(0, 256, (2, 360, 640), np.uint8)
    ramp = np.tile(np.linspace(0, 100, 640), (360, 1)).astype(np.uint8)
    followed, moved = track_grid(ramp + first // 64, ramp + second // 64 + 90, 16)
    assert len(followed) < 144 and np.isfinite(moved).all()
