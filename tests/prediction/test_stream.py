import cv2
import numpy as np
import pytest
from factories import panning, write_pictures

import yolomg


@pytest.fixture(scope="module")
def detector():
    return yolomg.Detector.load("pretrained")


def rows(results):
    return [(f.frame, f.xyxy.tolist(), f.confidence.tolist(), f.track_id.tolist()) for f in results]


def through_one_buffer(stream, frames):
    buffer, ready = np.empty_like(frames[0]), []
    for frame in frames:
        buffer[:] = frame
        ready.append(stream.push(buffer))
    buffer[:] = 0
    return [*ready, stream.finish()]


@pytest.mark.parametrize(
    ("size", "options"),
    [((160, 96), {"link": False}), ((160, 96), {"scale": 1.5}), ((768, 512), {})],
)
def test_pushed_frames_give_what_their_files_give_without_a_look_ahead(trained, tmp_path, size, options):
    detector = yolomg.Detector.load(trained)
    frames = panning(5, *size)
    ready = through_one_buffer(detector.stream(confidence=0, **options), frames)
    assert [[found.frame for found in part] for part in ready] == [[], [], [0], [1], [2], [3, 4]]
    stored = rows(detector.predict(write_pictures(tmp_path / "v", frames), confidence=0, look_ahead=False, **options))
    assert rows(found for part in ready for found in part) == stored and all(boxes for _, boxes, _, _ in stored)


@pytest.mark.parametrize(("count", "sizes"), [(3, [0, 0, 0, 3]), (9, [0, 0, 0, 0, 0, 0, 0, 6, 1, 2])])
def test_thermal_frames_wait_for_their_tone(detector, tmp_path, count, sizes):
    frames = [7000 + 2 * frame[..., 1].astype(np.uint16) for frame in panning(count)]
    for number, frame in enumerate(frames):
        cv2.imwrite(f"{number}.png", frame)
    ready = through_one_buffer(detector.stream(confidence=0, link=False), frames)
    assert list(map(len, ready)) == sizes
    assert rows(found for part in ready for found in part) == rows(detector.predict(tmp_path, confidence=0, link=False))


@pytest.mark.parametrize("shown", [[min(i, 12) for i in range(0, 48, 3)], [i // 4 * 12 for i in range(16)], [0] * 16])
def test_the_lag_is_two_frames_even_if_the_picture_stands_still(detector, shown):
    film = panning(48)
    ready = through_one_buffer(detector.stream(), [film[i] for i in shown])
    assert [[found.frame for found in part] for part in ready] == [[], [], *([i] for i in range(14)), [14, 15]]


def test_a_refused_frame_changes_nothing(detector):
    frames, stream = panning(3), detector.stream(confidence=0, link=False)
    results = stream.push(frames[0])
    for bad, cause in [
        (frames[1][:50], "160×50, but the first is 160×96"),
        (frames[1] / 255, "uint8 RGB"),
        (frames[1][..., 0].astype(np.uint16), "first is uint8"),
        (None, "Frame 1 is NoneType"),
    ]:
        with pytest.raises(yolomg.InputError, match=cause):
            stream.push(bad)
    results += stream.push(frames[1]) + stream.push(frames[2]) + stream.finish()
    assert rows(results) == rows(detector.predict(np.stack(frames), confidence=0, link=False)) and stream.finish() == []


def test_a_finished_stream_takes_no_frame(detector):
    stream = detector.stream()
    assert stream.finish() == []
    with pytest.raises(yolomg.InputError, match="has finished"):
        stream.push(panning(1)[0])


def test_predict_gives_the_results_before_a_bad_frame(detector):
    numbers = []
    with pytest.raises(yolomg.InputError, match="Frame 3 is NoneType"):
        numbers.extend(found.frame for found in detector.predict([*panning(3), None]))
    assert numbers == [0, 1, 2]


def test_predict_frame_by_frame_points_to_stream(detector):
    frames = panning(2)
    for frame in (frames[0], frames[0][..., 0], frames[0][..., :1]):
        with pytest.raises(yolomg.InputError, match=r"detector\.stream\(\)"):
            detector.predict(frame)
    assert len(list(detector.predict(np.stack(frames)[..., 0]))) == 2
    for frame in frames:
        with pytest.warns(UserWarning, match=r"one frame.*detector\.stream\(\)") as caught:
            assert len(list(detector.predict([frame]))) == 1, "the warning does not point to the caller"
        assert caught[0].filename == __file__, "the warning does not point to the caller"
