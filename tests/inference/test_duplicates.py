import numpy as np
import pytest

from yolomg.core.boxes import iou
from yolomg.core.detections import NMS_IOU, Detections, suppress
from yolomg.motion.alignment import Alignment, Status
from yolomg.tracking.linker import Linker


def worst_overlap(found):
    same_class = found.class_id[:, None] == found.class_id
    return np.triu(iou(found.xyxy[:, None], found.xyxy) * same_class, 1).max(initial=0)


def candidates_around(rng, places, each=12):
    centres = np.repeat(places, each, 0) + rng.normal(0, 2, (len(places) * each, 2))
    halves = rng.uniform(4, 8, centres.shape)
    xyxy = np.hstack([centres - halves, centres + halves]).astype(np.float32)
    return Detections(xyxy, rng.uniform(0.01, 1, len(xyxy)).astype(np.float32), rng.integers(2, size=len(xyxy)))


@pytest.mark.parametrize("seed", range(10))
def test_no_two_results_of_a_class_overlap_by_more_than_the_threshold(seed):
    rng = np.random.default_rng(seed)
    found = suppress(candidates_around(rng, rng.uniform(0, 100, (30, 2))), 100, 100)
    assert len(found.xyxy) > 30 and worst_overlap(found) <= NMS_IOU + 1e-6
    assert (np.diff(found.confidence) <= 0).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_box_that_linking_holds_in_place_duplicates_no_other(seed):
    """Targets fly and then stop, beside weak detections of another size."""
    rng, linker = np.random.default_rng(seed), Linker(1, 0.5)
    still = Alignment(np.stack([np.eye(3)] * 2), np.full(2, Status.ALIGNED), None)
    start = np.array([[20, 20, 30, 30], [20, 60, 30, 70]], np.float32)
    for frame in range(20):
        xyxy = start + np.float32([3, 0, 3, 0]) * min(frame, 9)
        looks = Detections(xyxy, np.full(2, 0.9, np.float32), np.zeros(2, int))
        fragments = looks.replace(xyxy=xyxy + np.float32([0, 0, rng.uniform(5, 9), 0]), confidence=looks.confidence / 9)
        linker.predict(frame, still)
        found = linker.update(
            looks if frame < 10 else fragments, np.zeros((512, 512, 3), np.uint8), lambda _, looks=looks: looks
        )
        assert worst_overlap(found) <= NMS_IOU + 1e-6 and sorted(found.track_id[:2]) == [1, 2]


def test_a_swarm_is_not_cut_short():
    corners = 20 * np.stack(np.meshgrid(range(25), range(20)), -1).reshape(-1, 2).astype(np.float32)
    swarm = Detections(np.hstack([corners, corners + 10]), np.full(500, 0.6, np.float32), np.zeros(500, int))
    assert len(suppress(swarm, 500, 400).xyxy) == 500
    assert len(suppress(swarm.replace(confidence=swarm.confidence / 100), 500, 400).xyxy) == 300
