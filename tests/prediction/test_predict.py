import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import torch
from factories import (
    EVERY_BOX,
    add_video,
    box_at,
    build,
    contents,
    panning,
    real,
    run,
    write_descriptor,
    write_pictures,
)

import yolomg
from yolomg.core.boxes import iou
from yolomg.core.console import progress
from yolomg.demo.footage import write_video
from yolomg.formats.coco import read_coco
from yolomg.formats.summary import VideoSummary
from yolomg.inference.video_detector import VideoDetector
from yolomg.motion.pairs import Stopwatch
from yolomg.prediction import one_video as predict_run
from yolomg.prediction.arguments import named_videos
from yolomg.prediction.counts import describe
from yolomg.prediction.provenance import identities_of
from yolomg.prediction.sources import FileSource
from yolomg.prediction.views import views_of
from yolomg.results.folder import ResultsFolder
from yolomg.video.source import Recording, play, probe, read_frames

pytestmark = pytest.mark.usefixtures("blank_plots")


@pytest.fixture(scope="module")
def detector(trained):
    return yolomg.Detector.load(trained)


@pytest.fixture(scope="module")
def lossless(tmp_path_factory):
    """A video and its cache."""
    folder = tmp_path_factory.mktemp("lossless")
    add_video(folder / "data", "c", 12, seed=2)
    build(write_descriptor(folder / "data", splits={"test": ["c"]}), folder / "cache", "--lossless")
    return folder / "data/c.mp4", folder / "cache"


@pytest.mark.parametrize(("link", "scale"), [(False, 1), (True, 1), (False, 1.25)])
def test_predict_gives_the_boxes_that_eval_gives_from_a_lossless_cache(lossless, detector, trained, link, scale):
    video, cache = lossless
    run("eval", trained, "--cache", cache, "--out", "report", "--scale", scale, *["--link"] * link)
    saved = read_coco(Path("report/predictions.json"))
    results = list(detector.predict(video, link=link, confidence=0, scale=scale))
    assert [found.frame for found in results] == list(range(12))
    assert np.concatenate([found.xyxy for found in results]) == pytest.approx(saved.found.xyxy, abs=2e-3)
    assert np.array_equal(np.concatenate([found.confidence for found in results]), saved.found.confidence)
    assert sum(iou(found.xyxy[0], np.array(box_at(found.frame))) > 0.5 / scale**2 for found in results) >= 9


def test_a_cameras_frames_come_back_k_frames_late_even_from_one_buffer(detector):
    frames, buffer, taken = panning(7), np.empty((96, 160, 3), np.uint8), []

    def camera():
        for frame in frames:
            buffer[:] = frame
            taken.append(1)
            yield buffer

    live = [(len(taken), found) for found in detector.predict(camera(), confidence=0)]
    assert [(count, found.frame) for count, found in live] == [(3, 0), (4, 1), (5, 2), (6, 3), (7, 4), (7, 5), (7, 6)]
    stored = detector.predict(write_pictures(Path("v"), frames), confidence=0)
    assert all(np.array_equal(a.xyxy, b.xyxy) for (_, a), b in zip(live, stored, strict=True))


def test_no_frames_give_no_results(detector):
    assert not list(detector.predict([]))


def test_frames_of_another_type_or_size_are_refused(detector):
    frames = panning(1)
    for bad in ([frames[0] / 255], [frames[0], frames[0][:50]]):
        with pytest.raises(yolomg.InputError, match=r"uint8|the first is"):
            list(detector.predict(bad))


@pytest.mark.parametrize("shows", [None, "frames"])
def test_only_a_few_frames_are_held_while_the_tracker_looks_ahead(dataset, monkeypatch, shows):
    def push(self, pair, push=VideoDetector.push):
        seen.append(weakref.ref(pair.frame))
        held.append(sum(frame() is not None for frame in seen))
        return push(self, pair)

    monkeypatch.setattr(VideoDetector, "push", push)
    detector, seen, held = yolomg.Detector.load("pretrained"), [], []
    config, source = detector.config(look_ahead=True), FileSource(Recording(dataset.parent / "a.mp4"))
    views = views_of(source, detector.recipe, config, Stopwatch(), shows)
    for view, frame in zip(views, play(*source.recording), strict=True):
        assert np.array_equal(view.frame, frame if shows else None), f"{view.candidates.frame=}"
    assert len(held) == 70 and max(held) <= 4


def test_playing_a_file_gives_the_frames_that_the_cache_numbers():
    for path in sorted(real("videos").glob("*.m*")):
        timeline = probe(path)
        pairs = zip(play(path), read_frames(path, timeline, range(timeline.frames)), strict=True)
        assert all(np.array_equal(played, read) for played, (_, read) in pairs), path


ODD = "=odd, é"


@pytest.fixture(scope="module")
def every_format(trained, tmp_path_factory):
    """Returns a folder of results whose video and class have awkward names, and what the command printed."""
    folder = tmp_path_factory.mktemp("formats")
    torch.save(torch.load(trained / "weights/best.pt", weights_only=True) | {"classes": ["@drone"]}, folder / "w.pt")
    video = write_pictures(folder / ODD, [frame[:95, :159] for frame in panning(6)])
    saves = [part for kind in ("coco", "mot", "yolo", "map") for part in ("--save", kind)]
    printed = run("predict", folder / "w.pt", video, "--out", folder / "out", "--link", "--confidence", 0.05, *saves)
    return folder / "out", printed


def test_the_command_says_where_its_time_went(every_format):
    _, printed = every_format
    assert "frames a second" in printed and all(stage in printed for stage in ("decoding", "motion", "network"))


def test_names_stay_text_in_the_csv(every_format):
    out, _ = every_format
    header, *rows = csv.reader((out / "detections.csv").read_text("utf-8").splitlines())
    assert header == ["video", "frame", "x1", "y1", "x2", "y2", "confidence", "class", "track", "seconds", "filled"]
    assert {(row[0], row[7]) for row in rows} == {(f"'{ODD}", "'@drone")}


def test_every_format_holds_the_same_detections(every_format):
    out, _ = every_format
    _, *rows = csv.reader((out / "detections.csv").read_text("utf-8").splitlines())
    boxes = np.array([row[2:6] for row in rows], float)
    assert read_coco(out / "detections.json").found.xyxy == pytest.approx(boxes, abs=0.02)
    mot = np.loadtxt(out / f"mot/{ODD}.txt", delimiter=",")
    assert mot[:, 0].tolist() == [int(row[1]) + 1 for row in rows] and (mot[:, 1] == 1).sum() >= 4
    assert mot[:, 2:4] - 1 + mot[:, 4:6] == pytest.approx(boxes[:, 2:], abs=0.02)
    files = sorted((out / "yolo" / ODD).iterdir())
    yolo = np.array([line.split() for file in files for line in file.read_text().splitlines()], float)
    assert len(files) == 6 and (yolo[:, 1:3] - yolo[:, 3:5] / 2) * [159, 95] == pytest.approx(boxes[:, :2], abs=0.02)
    assert not (out / "PARTIAL.txt").exists()


def test_a_saved_video_is_in_the_form_that_browsers_play(every_format):
    path = every_format[0] / f"videos/{ODD}.mp4"
    with av.open(path) as video:
        assert video.streams[0].codec_context.name == "h264"
        assert [frame.format.name for frame in video.decode()] == ["yuv420p"] * 6
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat"), "the index is not at the start"


def test_earlier_results_are_replaced_only_on_request(every_format, trained, zarr_cache, dataset):
    before = contents(shutil.copytree(every_format[0], Path("out")))
    command = ("predict", trained, dataset.parent / "c.mp4", "--out", "out")
    assert "--overwrite" in run(*command, ok=False)
    assert contents(Path("out")) == before
    run(*command, "--overwrite", "--save", "coco", "--confidence", 0)
    assert "12 frames at stride 1" in run("eval", "out/detections.json", "--cache", zarr_cache)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_detections_before_damage_are_kept_and_marked_partial(dataset, trained, suffix):
    write_video(whole := Path(f"whole.{suffix}"), panning(40), g="8")
    Path(f"cut.{suffix}").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    Path("notes.mp4").write_text("no video")
    videos = (f"cut.{suffix}", "notes.mp4", "absent.mp4", dataset.parent / "c.mp4")
    output = run("predict", trained, *videos, "--out", "out", "--confidence", 0.01, "--save", "video", ok=False)
    assert all(name in output and name in Path("out/PARTIAL.txt").read_text() for name in videos[:3])
    summary = json.loads(Path("out/summary.json").read_text())["videos"]
    assert [entry["partial"] for entry in summary.values()] == [True, True, True, False]
    assert 8 < summary["cut"]["frames"] < 40 and summary["c"]["frames"] == 12
    rows = list(csv.DictReader(Path("out/detections.csv").read_text().splitlines()))
    assert {int(row["frame"]) for row in rows if row["video"] == "cut"} == set(range(summary["cut"]["frames"]))
    assert probe(Path("out/videos/cut.mp4")).frames == summary["cut"]["frames"]


def test_a_result_never_replaces_an_input(trained):
    Path("videos").mkdir()
    write_video(Path("videos/a.mp4"), panning(3))
    assert "an input" in run("predict", trained, "videos", "--out", ".", "--overwrite", "--save", "video", ok=False)
    assert probe(Path("videos/a.mp4")).width == 160
    write_pictures(Path("frames/a"), panning(3))
    assert "videos/a.mp4" in run("predict", trained, "frames/a", "--out", ".", "--save", "video", ok=False)
    for _ in range(2):
        run("predict", trained, "frames/a", "--out", ".", "--overwrite")
    assert "no such file" in run("predict", trained, "typo.mp4", "--out", ".", "--overwrite", ok=False)
    assert probe(Path("videos/a.mp4")).width == 160 and Path("detections.csv").exists()


def test_a_video_alone_gets_pretrained_a_new_folder_and_a_video():
    Path("flights").mkdir()
    write_video(Path("flights/one.mp4"), panning(4)), write_video(Path("two.mp4"), panning(3))
    output = run("predict", "two.mp4", *EVERY_BOX)
    assert "with pretrained" in output and "of 3 frames. The first is in frame" in output
    assert "runs/predict-1/videos/two.mp4" in output
    visible = {name for name in contents(Path("runs/predict-1")) if name[0] != "."}
    assert visible == {"detections.csv", "tracks.csv", "summary.json", "videos/two.mp4"}
    assert "runs/predict-2/detections.csv" in run("predict", "flights", "two.mp4")
    assert len(list(Path("runs/predict-2/videos").iterdir())) == 2


def test_mistaken_arguments_are_explained_and_create_no_folder(trained):
    write_video(Path("two.mp4"), panning(3))
    Path("runs").mkdir()
    for arguments, cause in [
        (["runs/tpyo", "two.mp4"], "runs/tpyo: no such file"),
        (["tpyo.mp4"], "tpyo.mp4: no such file"),
        ([trained], "Name a video"),
        (["two.mp4", trained], "weights come before"),
        (["two.mp4", "--overwrite"], "needs --out"),
        (["two.mp4", "--scale", 0.1], "16×10"),
        (["two.mp4", "--scale", "nan"], "scale must be"),
        (["two.mp4", "--out", "a", "--out", "b"], "takes one value"),
    ]:
        assert cause in run("predict", *arguments, ok=False), arguments
    assert os.listdir("runs") == []


def test_the_shipped_weights_have_one_class():
    assert yolomg.Detector.load("pretrained").classes == ["drone"]


def test_videos_of_one_name_are_told_apart_by_their_folders():
    paths = [Path(folder, "visible.mp4") for folder in ("A", "B", "A")]
    assert named_videos(paths).videos == {"A": paths[0], "B": paths[1]}
    with pytest.raises(yolomg.InputError, match="the same name"):
        named_videos([*paths, Path("other.mp4")])


def test_scale_finds_a_drone_beyond_the_trained_sizes_in_source_pixels(detector):
    frames = panning(5)
    large = [cv2.resize(frame, None, fx=8, fy=8, interpolation=cv2.INTER_NEAREST) for frame in frames]
    plain, scaled = (list(detector.predict(video, scale=scale))[2] for video, scale in ((frames, 1), (large, 1 / 8)))
    assert scaled.xyxy == pytest.approx(8 * plain.xyxy) and iou(scaled.xyxy[0], 8 * np.array(box_at(2))) > 0.5


def test_grey_and_thermal_arrays_give_what_their_files_give(detector):
    grey = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in panning(3)]
    for name, frames in (("grey", grey), ("thermal", [7000 + 2 * frame.astype(np.uint16) for frame in grey])):
        Path(name).mkdir()
        for number, frame in enumerate(frames):
            cv2.imwrite(f"{name}/{number}.png", frame)
        arrays, files = (list(detector.predict(video, confidence=0))[1] for video in (frames, name))
        assert np.array_equal(arrays.xyxy, files.xyxy) and iou(arrays.xyxy[0], np.array(box_at(1))) > 0.3, name


def test_overwrite_moves_only_results_and_only_if_some_video_can_be_read(trained):
    write_pictures(Path("v"), panning(2))
    Path("notes.mp4").write_text("no video")
    command = ("predict", trained, "--out", "out", "--save", "yolo", "--overwrite")
    run(*command, "v")
    Path("out/yolo/v/classes.txt").write_text("drone"), Path("out/yolo/v/000001.txt").write_text("corrected")
    before = contents(Path("out"))
    assert "not a video" in run(*command, "notes.mp4", ok=False) and contents(Path("out")) == before
    run(*command, Path("v").rename("w"))
    assert os.listdir("out/yolo/v") == ["classes.txt"]
    assert Path("out/replaced/1/yolo/v/000001.txt").read_text() == "corrected"


def test_sigterm_leaves_whole_files_of_the_frames_so_far(trained, dataset, monkeypatch):
    def count(found, video, tracks, count=predict_run.count):
        count(found, video, tracks)
        if found.frame == 2:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(predict_run, "count", count)
    handler, videos = signal.getsignal(signal.SIGTERM), (dataset.parent / name for name in ("a.mp4", "b.mp4"))
    options = ("--out", "out", "--save", "video", "--save", "coco", "--confidence", 0)
    assert "a: stopped. 3 frames have results" in run("predict", trained, *videos, *options, ok=False)
    assert {row["frame"] for row in csv.DictReader(Path("out/detections.csv").read_text().splitlines())} == {*"012"}
    saved = read_coco(Path("out/detections.json"))
    assert probe(Path("out/videos/a.mp4")).frames == len(saved.frames) == 3 and saved.provenance.partial
    assert "b: stopped" in Path("out/PARTIAL.txt").read_text() and signal.getsignal(signal.SIGTERM) == handler


def test_the_results_are_whole_when_nobody_reads_the_output(dataset):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "yolomg", "predict", dataset.parent / "a.mp4", "--out", "out", "--save", "coco"]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"") and not Path("out/PARTIAL.txt").exists()
    assert len(read_coco(Path("out/detections.json")).frames) == probe(dataset.parent / "a.mp4").frames


def test_finding_nothing_tells_of_the_best_candidate(trained, dataset, detector):
    best = max(found.confidence.max(initial=0) for found in detector.predict(dataset.parent / "a.mp4", confidence=0))
    printed = run("predict", trained, dataset.parent / "a.mp4", "--out", "out", "--confidence", 1)
    assert "nothing found" in printed and f"a confidence of {best:.2f}. To see it" in printed


def test_misuse_of_the_detector_names_the_right_call(detector):
    with pytest.raises(yolomg.InputError, match=r"Detector\.load"):
        yolomg.Detector("pretrained")
    with pytest.raises(yolomg.InputError, match=r"not VideoCapture.*stream\.push"):
        detector.predict(cv2.VideoCapture())


def full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_disk_spares_an_earlier_report_and_the_scores_are_still_printed(trained, monkeypatch):
    scoring = ("eval", trained, "--stride", 12, "--out", "report")
    run(*scoring)
    before = contents(Path("report"))
    monkeypatch.setattr("yolomg.formats.coco.CocoWriter.start_image", full)
    output = run(*scoring, ok=False)
    assert "AP50" in output and "was not saved" in output and contents(Path("report")) == before


def test_a_disk_that_fills_in_the_first_video_promises_no_kept_work(trained, dataset, monkeypatch):
    monkeypatch.setattr("yolomg.formats.coco.CocoWriter.start_image", full)
    output = run("predict", trained, dataset.parent / "c.mp4", "--out", "out", "--save", "coco", ok=False)
    assert "--out out --overwrite" in output and "kept" not in output and Path("out/PARTIAL.txt").exists()


@pytest.mark.parametrize(("step", "truth"), [("save_summary", "No results"), ("save_class_lists", "--overwrite")])
def test_a_disk_that_fills_at_the_summary_promises_no_kept_work(trained, step, truth, monkeypatch):
    monkeypatch.setattr(ResultsFolder, step, full)
    output = run("predict", trained, write_pictures(Path("v"), panning(2)), "--out", "out", "--save", "coco", ok=False)
    assert truth in output and "kept" not in output


def test_a_remuxed_copy_is_known_as_the_cached_video(dataset, zarr_cache):
    with av.open(str(dataset.parent / "c.mp4")) as source, av.open("c.mkv", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    assert not yolomg.open_cache(zarr_cache)["c"].identities.isdisjoint(identities_of(Recording(Path("c.mkv"))))


def test_a_name_in_the_progress_bar_is_not_markup(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr("rich._console", None)
    with progress("[/b][red]v", None, "frames") as advance:
        advance(1)
    assert "[/b][red]v" in capsys.readouterr().out


@pytest.mark.parametrize(("version", "predicts_at"), [(1, 0.25), (2, 0.6)])
def test_predict_uses_the_threshold_that_eval_does_except_with_version_1(trained, version, predicts_at):
    content = torch.load(trained / "weights/best.pt", weights_only=True)
    torch.save(content | {"format_version": version, "confidence": 0.6}, "w.pt")
    assert yolomg.Detector.load("w.pt").confidence == predicts_at
    assert "At confidence 0.60" in run("eval", "w.pt", "--stride", 12)


def test_tracks_are_counted_and_not_read_from_their_numbers():
    video, tracks = VideoSummary(), set()
    for frame, numbers in enumerate([[7, -1], [7, 4]]):
        found = yolomg.Found(np.ones((2, 4)), np.ones(2), np.zeros(2, int), track_id=np.array(numbers), frame=frame)
        predict_run.count(found, video, tracks)
    assert "on 2 track(s)" in describe("v", video)


def test_frames_that_cannot_make_a_track_get_the_advice_to_judge_them_alone():
    for name, count, options, is_advised in [("a", 2, [], True), ("b", 9, ["--fps", 1], True), ("c", 9, [], False)]:
        write_pictures(Path(name), [np.full((32, 32, 3), 99, np.uint8)] * count)
        assert ("--no-link" in run("predict", name, "--out", f"{name}-out", *options)) == is_advised, name
