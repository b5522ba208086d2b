import csv
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from factories import panning, run, write_pictures

import yolomg
from yolomg.video.clock import Clock

STAMPS = [7000, 7033, 7067, 7167, 7200, 7400, 7433]
"""In ms: a late start and a rate that varies."""


def variable_rate(path):
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, width=160, height=96, time_base=Fraction(1, 1000))
        for stamp, pixels in zip(STAMPS, panning(len(STAMPS)), strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = stamp, Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def times(results):
    return [found.seconds for found in results]


def test_a_files_frames_have_the_times_of_their_stamps_unless_a_rate_is_given():
    detector, video = yolomg.Detector.load(), variable_rate("v.mkv")
    assert times(detector.predict(video)) == pytest.approx((np.array(STAMPS) - STAMPS[0]) / 1000)
    assert times(detector.predict(video, fps=10)) == pytest.approx(np.arange(7) / 10)


def test_pushed_frames_have_their_own_times_or_those_of_the_rate():
    stream, frames = yolomg.Detector.load().stream(fps=10), panning(4)
    pushed = [found for frame, at in zip(frames, (5, 5.5, None, None), strict=True) for found in stream.push(frame, at)]
    with pytest.raises(yolomg.InputError, match="timestamp 'now'"):
        stream.push(frames[0], "now")
    assert times(pushed + stream.finish()) == pytest.approx([0, 0.5, 0.6, 0.7])


def test_a_folder_of_frames_takes_its_rate_from_the_command():
    write_pictures(Path("v"), panning(3))
    run("predict", "v", "--fps", 4, "--no-link", "--confidence", 0, "--out", "out")
    rows = csv.DictReader(Path("out/detections.csv").read_text().splitlines())
    assert {(row["frame"], row["seconds"]) for row in rows} == {("0", "0.000"), ("1", "0.250"), ("2", "0.500")}


def test_a_frame_rate_must_be_positive_and_finite():
    write_pictures(Path("v"), panning(3))
    for fps in ("0", "-1", "nan", "inf"):
        assert "frame rate must be" in run("predict", "v", "--fps", fps, ok=False), fps


@pytest.mark.parametrize("seed", range(5))
def test_time_always_goes_on_whatever_the_stamps_do(seed):
    rng, clock = np.random.default_rng(seed), Clock(25)
    stamps = rng.choice([None, np.nan, np.inf, 0.0, 1.0, 1.0000001, -3.0, 2.0], 200)
    seconds = [clock.tick(stamp) for stamp in stamps]
    assert seconds[0] == 0 and np.isfinite(seconds).all() and np.diff(seconds).min() > 0.001


@pytest.mark.parametrize("fps", [10, 25, 30, 60, 120])
def test_stamps_that_are_bunched_or_rounded_keep_the_clock_true_whatever_rate_is_assumed(fps):
    numbers = np.arange(5 * fps)
    true = numbers / fps
    for stamps in (numbers // 2 * 2 / fps + numbers % 2 / 1000, true.round(1), numbers // 3 * 3 / fps):
        seconds = np.array(list(map(Clock(30).tick, stamps + 1.7e9)))
        assert np.diff(seconds).min() > 0 and np.abs(seconds - true).max() < 0.16, stamps[:6]
    assert list(map(Clock(30).tick, true)) == pytest.approx(true)


def test_a_clock_that_starts_again_goes_on_at_the_rate():
    assert list(map(Clock(10).tick, [5, 5.5, 0, 0.3])) == pytest.approx([0, 0.5, 0.6, 0.9])


@pytest.mark.parametrize("strays", [1, 3])
def test_a_stray_stamp_of_zero_moves_no_later_frame(strays):
    true = np.arange(20) / 10
    stamps = true + 1.7e9
    stamps[8 : 8 + strays] = 0
    assert list(map(Clock(10).tick, stamps)) == pytest.approx(true, abs=1e-6)


def test_a_fast_camera_keeps_its_pace_when_its_bunches_take_some_time_to_arrive():
    numbers = np.arange(1200)
    seconds = np.array(list(map(Clock(30).tick, numbers // 5 * 5 / 120 + numbers % 5 * 0.0006)))
    assert np.diff(seconds).min() > 0 and np.abs(seconds - numbers / 120).max() < 0.16


def push_all(stamps, **options):
    stream, frame = yolomg.Detector.load().stream(**options), np.zeros((32, 32), np.uint8)
    return times([found for stamp in stamps for found in stream.push(frame, stamp)] + stream.finish())


@pytest.mark.parametrize("stamps", [np.arange(12) * 33.3, np.arange(12) * 4.2, np.arange(12) // 3 * 100])
def test_milliseconds_are_refused(stamps):
    with pytest.raises(yolomg.InputError, match="divide milliseconds by 1000"):
        push_all(stamps)


def test_pauses_and_slow_cameras_are_not_taken_for_milliseconds():
    paused, slow = np.cumsum([0, 60, *[0.1] * 12, 60, 60, 60]), np.arange(6) * 10.0
    assert push_all(paused) == pytest.approx(paused)
    assert push_all(slow, fps=0.1) == push_all(slow, link=False) == pytest.approx(slow)


@pytest.mark.parametrize("fps", [np.float32(25), Fraction(50, 2)])
def test_a_frame_rate_may_be_any_kind_of_number(fps):
    stream = yolomg.Detector.load().stream(fps=fps)
    results = [found for _ in range(3) for found in stream.push(np.zeros((32, 32), np.uint8))] + stream.finish()
    assert [found.seconds for found in results] == [0, 0.04, 0.08]
