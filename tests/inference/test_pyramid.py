import cv2
import numpy as np
import pytest
from factories import build, texture, write_descriptor, write_pictures

import yolomg
from yolomg.core.detections import Found
from yolomg.evaluation.detect import detect_frames
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.pyramid import large_targets
from yolomg.inference.video_detector import InferenceConfig
from yolomg.model.card import Geometry
from yolomg.motion.pairs import Pairing, Scaling, Stopwatch, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.prediction.stream import Stream
from yolomg.tracking.tracker import TrackerSettings
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot


class WhiteThings:
    """Stands in for a network that finds white things of 4 to 100 px, and is the surer the larger they are."""

    geometry = Geometry(grid=32, large_side=120, reach=224, most_pixels=2560 * 1600, guided_pixels=512**2)

    def __init__(self):
        self.pixels = 0

    def candidates(self, frames, maps):
        self.pixels += maps.size
        rows = [
            (x, y, x + width, y + height, 0.5 + max(width, height) / 250, image)
            for image, frame in enumerate(frames)
            for x, y, width, height, _ in cv2.connectedComponentsWithStats((frame.min(2) > 150).view(np.uint8))[2][1:]
            if 4 <= max(width, height) <= 100
        ]
        table = np.array(sorted(rows, key=lambda row: -row[4]), np.float32).reshape(-1, 6)
        return Found(table[:, :4], table[:, 4], np.zeros(len(table), int), table[:, 5].astype(int))


def film(size, boxes, count=8, first=0):
    frames = [np.full((size[1], size[0], 3), 30, np.uint8) for _ in range(count)]
    for frame in frames[first:]:
        for x1, y1, x2, y2 in boxes:
            frame[y1:y2, x1:x2] = 255
    return frames


def boxes_in(frames, mode="whole", pyramid=True, runtime=None):
    config = InferenceConfig(FrameDetector(runtime or WhiteThings()), mode, see_shrunk=pyramid, see_enlarged=pyramid)
    stream = Stream(MotionRecipe(), config)
    results = [found for frame in frames for found in stream.push(frame)] + stream.finish()
    return [found.xyxy.round(2).tolist() for found in results]


@pytest.mark.parametrize("mode", ["whole", "guided"])
def test_a_large_target_is_found_once_and_its_parts_are_not(mode):
    frames = film((1280, 720), [(400, 200, 640, 440), (40, 40, 50, 50)])
    for frame in frames:
        frame[300:340, 500:540], frame[316:324, 516:524] = 30, 255
    assert boxes_in(frames, mode)[0] == [[400, 200, 640, 440], [40, 40, 50, 50]]
    assert [400, 200, 640, 440] not in boxes_in(frames, mode, pyramid=False)[0]


def test_a_large_thing_that_reaches_in_from_the_edge_is_not_reported():
    assert boxes_in(film((1280, 720), [(0, 300, 220, 372)]))[0] == []


@pytest.mark.parametrize("mode", ["whole", "guided"])
def test_a_large_target_that_is_tracked_is_followed_right_up_to_the_edge(mode):
    frames = [film((1280, 720), [(x, 200, x + 240, 440)], 1)[0] for x in range(120, -1, -8)]
    config = InferenceConfig(FrameDetector(WhiteThings()), mode, TrackerSettings(2, 0.5), see_shrunk=True)
    stream = Stream(MotionRecipe(), config)
    last = ([found for frame in frames for found in stream.push(frame)] + stream.finish())[-1]
    assert last.xyxy.round().tolist() == [[0, 200, 240, 440]] and not last.filled.any()


@pytest.mark.parametrize(
    ("box", "level"), [((0, 300, 220, 372), 0.12), ((60, 300, 140, 330), 0.9)], ids=["a faint track", "another size"]
)
def test_only_a_trusted_track_of_its_size_lets_in_a_large_thing_at_the_edge(box, level):
    (frame,) = film((1280, 720), [(0, 300, 220, 372)], 1)
    expected = Found(np.float32([box]), np.float32([level]), np.zeros(1, int))
    assert not len(large_targets(FrameDetector(WhiteThings()), frame, frame[..., 0], expected).xyxy)


def test_a_large_target_that_appears_is_found_within_four_frames_and_then_in_each():
    found = boxes_in(film((1920, 1080), [(400, 200, 640, 440)], first=1), "guided")
    assert [[400, 200, 640, 440] in boxes for boxes in found[4:]] == [True] * 4


def test_the_search_for_large_targets_adds_little_to_the_tiles():
    plain, searching = WhiteThings(), WhiteThings()
    for runtime in plain, searching:
        boxes_in(film((1920, 1080), []), "guided", runtime is searching, runtime)
    assert 0 < (searching.pixels - plain.pixels) / 8 < 0.14 * 512**2


def test_a_small_frame_is_enlarged_and_its_boxes_stay_in_its_own_pixels():
    point = [(100, 60, 102, 62)]
    assert boxes_in(film((256, 256), point))[0] == [[100, 60, 102, 62]]
    assert boxes_in(film((256, 256), point), pyramid=False)[0] == []


def test_a_small_frame_gets_the_map_of_the_enlarged_video_and_its_own_alignment():
    world = texture(300, 200)
    frames = [world[:, 3 * number : 3 * number + 240].copy() for number in range(5)]

    def middle_pair(scaling):
        shots = (Shot(n, picture_of(frame, {}), [FrameTime(n, n / 30)]) for n, frame in enumerate(frames))
        return list(with_maps(shots, Pairing(MotionRecipe(), scaling, Stopwatch())))[2]

    small, enlarged = middle_pair(Scaling(see_enlarged=True)), middle_pair(Scaling(2))
    assert np.array_equal(small.fine_motion, enlarged.motion)
    assert small.motion.shape == (200, 240)
    assert small.alignment.homographies[:, 0, 2] == pytest.approx([-6, 6], abs=0.1)


def test_scoring_enlarges_a_small_frame_as_prediction_does(tmp_path):
    write_pictures(tmp_path / "video", film((256, 256), [(100, 60, 102, 62)]))
    build(write_descriptor(tmp_path, videos="video", labels=None, no_targets=True), "cache", "--lossless")
    frames = [(yolomg.open_cache("cache")["video"], 3)]
    found = detect_frames(InferenceConfig(FrameDetector(WhiteThings()), see_enlarged=True), frames)
    assert found.xyxy.round(2).tolist() == [[100, 60, 102, 62]]
