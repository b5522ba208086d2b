"""What `predict` saves is read back by our own label readers, and by the tools that each format is for."""

import csv
import json
import os
import shutil
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from factories import ROOT, build, panning, run, texture, write_descriptor, write_pictures
from pycocotools.coco import COCO
from sites import site_video

import yolomg
from yolomg.core.detections import Found
from yolomg.datasets.labels.frame_numbers import VideoShape
from yolomg.datasets.labels.reader import read_dataset_labels
from yolomg.datasets.loading import load_dataset
from yolomg.demo.footage import write_video
from yolomg.formats.summary import Summary, VideoSummary
from yolomg.results.folder import ResultsFolder
from yolomg.results.outputs import OUTPUTS, formats_for
from yolomg.results.records import Records, VideoRecord
from yolomg.results.writers import FIRST_LONE_TRACK
from yolomg.results.writing import FrameResult, Output, write_views

PATHS = {
    "csv": "out/detections.csv",
    "coco": "out/detections.json",
    "mot": "out/mot/{video}.txt",
    "yolo": "out/yolo/{video}",
    "cvat": "out/cvat/{video}.xml",
}
SIZE = 64, 48


def detections(frame, boxes=(), tracks=(), classes=None):
    boxes = np.array(boxes, np.float32).reshape(-1, 4)
    class_id = np.zeros(len(boxes), int) if classes is None else np.array(classes, int)
    confidence = np.linspace(1, 0.001, len(boxes), dtype=np.float32)
    return Found(boxes, confidence, class_id, track_id=np.array(tracks, int), frame=frame)


def random_results(rng, frames, classes):
    """Tracks that come and go, among detections that have none. Some boxes touch the frame's edge."""
    class_of = {track: rng.integers(classes) for track in (-1, 1, 2, 3)}
    for frame in range(frames):
        tracks = [track for track in (1, -1, 2, -1, 3) if rng.random() < 0.5] if rng.random() < 0.75 else []
        corner = rng.uniform(-3, [60, 44], (len(tracks), 2))
        boxes = np.hstack([corner, corner + rng.uniform(4, 40, corner.shape)]).clip(0, SIZE * 2)
        yield detections(frame, boxes, tracks, [class_of[track] for track in tracks])


def record_of(name, **summary):
    video = VideoSummary(**summary, mot_first_pixel=1)
    return VideoRecord(name=name, path="", track=None, stamp="", size=SIZE, summary=video)


def save(results, classes=("drone",), whole=True):
    """In every format, as `predict` would."""
    folder, output, videos = ResultsFolder(Path("out")), Output(Path("out"), Path(), classes, 0), {}
    with ExitStack() as stack:
        shared = [stack.enter_context(output.writer(form)) for form in formats_for(PATHS, per_video=False)]
        for name, its in results.items():
            record = record_of(name, frames=len(its), skipped=its[-1].frame + 1 - len(its), ended=whole)
            views, videos[name] = (FrameResult(found, SIZE) for found in its), record.summary
            write_views(record, views, output, formats_for(PATHS, per_video=True), shared)
    folder.save_class_lists(PATHS, classes)
    folder.save_summary(Summary(save=list(PATHS), videos=videos), [])


def read_back(form, frames, **entries):
    """The labels of the video v."""
    labels = {"format": form, "path": PATHS[form]}
    dataset = load_dataset(str(write_descriptor(Path(), labels=labels, **entries)))
    ((_, labels),) = read_dataset_labels(dataset, [VideoShape("v", Path("v.mp4"), frames, *SIZE)], ["v"])
    if isinstance(labels, Exception):
        raise labels
    return labels


@pytest.mark.parametrize(("seed", "classes"), [(0, ["drone"]), (1, ['<a "b" & c>', "=d;é", "7"])])
def test_whatever_is_saved_builds_into_the_same_labels(seed, classes):
    """The descriptor lists the classes in another order, and the pictures are not numbered as the frames are."""
    rng, names = np.random.default_rng(seed), ["-my flight, <1> & é", "001", "quiet"]
    results = {name: list(random_results(rng, 8, len(classes))) for name in names[:2]}
    results["quiet"] = [detections(frame) for frame in range(3)]
    Path("videos").mkdir()
    write_video(Path("videos", f"{names[0]}.mp4"), panning(8, *SIZE))
    for count, name in enumerate(names[1:], 1):
        write_pictures(Path("videos", name), [texture(*SIZE, count)] * (len(results[name]) + 1), "{:06d}.png")
        Path("videos", name, "000000.png").unlink()
    save(results, classes)
    for form, path in PATHS.items():
        labels = {"format": form, "path": path}
        build(write_descriptor(Path(), videos="videos/*", labels=labels, classes=classes[::-1], rest="test"), "cache")
        cache = yolomg.open_cache("cache")
        assert cache.dataset.label_source == form, form
        for name, its_results in results.items():
            labels = cache[name].labels
            assert labels.labelled.all(), (form, name)
            for found in its_results:
                rows = np.flatnonzero(labels.frame == found.frame)
                rows, found = rows[by_corners(labels.xyxy[rows])], found.take(by_corners(found.xyxy))
                assert labels.xyxy[rows] == pytest.approx(found.xyxy, abs=0.011), form
                assert [cache.classes[i] for i in labels.class_id[rows]] == [classes[i] for i in found.class_id], form
                if len(rows) and form != "yolo":
                    tracks = np.where(labels.track[rows] < FIRST_LONE_TRACK, labels.track[rows], -1)
                    assert tracks.tolist() == found.track_id.tolist(), form


def by_corners(boxes):
    return np.argsort(boxes @ [1, 3, 7, 11])


@pytest.mark.parametrize("form", PATHS)
def test_frames_after_a_stop_are_not_labelled_as_empty(form):
    save({"v": [detections(0), detections(1, [[1, 2, 9, 8]], [1]), detections(2)]}, whole=False)
    labels = read_back(form, 6)
    assert labels.labelled.tolist() == [True] * 3 + [False] * 3 and labels.frame.tolist() == [1]


@pytest.mark.parametrize("form", PATHS)
def test_results_are_read_without_their_summary(form):
    save({"v": [detections(0), detections(1, [[1, 2, 9, 8]]), detections(2)]})
    Path("out/summary.json").unlink()
    labels = read_back(form, 3)
    assert labels.labelled.all() and labels.of(1)[0] == pytest.approx(np.array([[1, 2, 9, 8]]), abs=0.01)


def test_a_csv_that_a_spreadsheet_saved_is_read_or_refused_with_the_cause():
    save({"v": [detections(0), detections(1, [[1.5, 2, 9, 8]], [4])], "007": [detections(0, [[1, 2, 9, 8]])]})
    table = Path("out/detections.csv")
    clean = table.read_text()
    table.write_text("\ufeffMy results\r\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n;;\r\n"))
    labels = read_back("csv", 2)
    assert (labels.xyxy.tolist(), labels.track.tolist()) == ([[1.5, 2, 9, 8]], [4])
    for text, cause in [
        (clean.replace("007,", "7,"), "line 3: the video '7'"),
        (clean.replace("007,", ","), "line 3: the row names no video"),
        (clean.replace("-1", "\u22121"), "line 3: expected a number"),
        (clean.partition("\n")[2], "no header"),
        (clean.replace("1.50", "1.5x"), "line 2: expected a number"),
    ]:
        table.write_text(text)
        with pytest.raises(yolomg.InputError, match=cause):
            read_back("csv", 2)


def test_mot_classes_survive_a_script_that_writes_every_number_with_a_point():
    save({"v": [detections(0, [[1, 2, 9, 8], [3, 3, 7, 7]], [1, 2], [1, 0])]}, ["drone", "kite"])
    np.savetxt("out/mot/v.txt", np.loadtxt("out/mot/v.txt", delimiter=","), "%.3f", ",")
    assert read_back("mot", 1, classes=["drone", "kite"]).class_id.tolist() == [1, 0]


def cvat_tracks():
    """Each track's frames, with those in which it is outside as negative numbers."""
    tracks = ElementTree.parse("out/cvat/v.xml").findall("track")
    assert all(box.get("keyframe") == "1" for track in tracks for box in track)
    sign = {"0": 1, "1": -1}
    return {int(track.get("id")): [int(b.get("frame")) * sign[b.get("outside")] for b in track] for track in tracks}


@pytest.mark.parametrize("whole", [True, False])
def test_a_cvat_track_is_outside_in_its_gaps_and_after_its_end_but_never_beyond_the_video(whole):
    present = [[1], [1, -1], [], [1, 2], [2, -1]]
    save({"v": [detections(i, [[1, 2, 9, 8]] * len(some), some) for i, some in enumerate(present)]}, whole=whole)
    end = [] if whole else [-5]
    assert cvat_tracks() == {1: [0, 1, -2, 3, -4], 2: [3, 4, *end], 1_000_001: [1, -2], 1_000_002: [4, *end]}


def test_a_skipped_frame_is_not_said_to_be_empty():
    save({"v": [detections(0, [[1, 2, 9, 8]], [1]), detections(3, [[4, 2, 12, 8]], [1]), detections(5)]})
    assert cvat_tracks() == {1: [0, 3, -5]} and "<size>" not in Path("out/cvat/v.xml").read_text()
    for form in ("coco", "yolo"):
        assert np.flatnonzero(read_back(form, 6).labelled).tolist() == [0, 3, 5], form
    for form in ("csv", "mot"):
        assert np.flatnonzero(read_back(form, 6).labelled).tolist() == [0, 3], form


def test_cvat_tracks_wait_on_disk_and_are_written_whatever_ends_the_run():
    found = detections(0, [[1, 2, 9, 8]] * 50, range(1, 51))
    tracemalloc.start()
    with (
        pytest.raises(KeyboardInterrupt),
        Output(Path("out"), Path(), ["a\x01"], 0).writer(OUTPUTS["cvat"], record_of("v")) as write,
    ):
        for frame in range(200):
            write("v\udcff", FrameResult(found, SIZE), found.replace(frame=frame))
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        raise KeyboardInterrupt
    assert held < 100_000 and cvat_tracks()[50] == [*range(200), -200]


@pytest.mark.parametrize(("linked", "classes"), [(True, ["drone"]), (False, ["drone"]), (True, ["drone", "kite"])])
def test_trackeval_scores_the_mot_file_as_written(linked, classes):
    trackeval = pytest.importorskip("trackeval")
    results = list(random_results(np.random.default_rng(2), 12, len(classes)))
    save({"v": [found if linked else found.replace(track_id=np.empty(0)) for found in results]}, classes)
    truth = [
        f"{found.frame + 1},{track},{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1},1,1,1\n"
        for found in results
        for track, (x1, y1, x2, y2) in zip(found.track_id, found.xyxy, strict=True)
        if track > 0
    ]
    Path("v.txt").write_text("".join(truth))
    folders = {
        "GT_FOLDER": ".",
        "GT_LOC_FORMAT": "{gt_folder}/{seq}.txt",
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {"v": 12},
    }
    ours = {"TRACKERS_FOLDER": ".", "TRACKERS_TO_EVAL": ["out"], "TRACKER_SUB_FOLDER": "mot", "PRINT_CONFIG": False}
    reader = trackeval.datasets.MotChallenge2DBox(folders | ours)
    data = reader.get_preprocessed_seq_data(reader.get_raw_seq_data("out", "v"), "pedestrian")
    scores = trackeval.metrics.CLEAR({"PRINT_CONFIG": False}).eval_sequence(data)
    lone = sum((found.track_id < 0).sum() for found in results)
    assert (scores["CLR_TP"], scores["CLR_FP"]) == (len(truth), lone) and scores["MOTP"] > 0.99
    assert scores["IDSW"] == (0 if linked else len(truth) - 3)


def test_pycocotools_loads_the_coco_file_with_areas_and_tracks():
    save({"v": [detections(0, [[1, 2, 9, 8], [0, 0, 2, 2]], [3, -1]), detections(10**7)]})
    coco = COCO("out/detections.json")
    assert [(entry["area"], entry.get("track_id")) for entry in coco.anns.values()] == [(48, 3), (4, None)]
    assert len(coco.imgs) == 2 and len(coco.getAnnIds(imgIds=max(coco.imgs), areaRng=[10, 100])) == 1


def test_the_command_saves_every_format_with_the_same_tracks_and_moves_earlier_ones_aside(trained):
    write_pictures(Path("v"), [frame[:48, 80:144] for frame in panning(4)])
    saves = [part for form in ("coco", "mot", "yolo", "cvat") for part in ("--save", form)]
    command = ("predict", trained, "v", "--out", "out", "--confidence", 0, "--overwrite")
    assert "CVAT: out/cvat/v.xml" in run(*command, *saves)
    boxes = json.loads(Path("out/summary.json").read_text())["videos"]["v"]["detections"]
    assert boxes and {len(read_back(form, 4).frame) for form in PATHS} == {boxes}
    Path("out/cvat/v.xml").write_text("corrected")
    assert "to out/replaced/1" in run(*command) and Path("out/replaced/1/cvat/v.xml").read_text() == "corrected"
    assert sorted(os.listdir("out")) == [".records", "detections.csv", "replaced", "summary.json", "tracks.csv"]


def test_the_table_of_tracks_sums_up_the_rows_of_detections_csv():
    rng = np.random.default_rng(3)
    results = {
        name: [
            found.replace(seconds=found.frame / 2, filled=rng.random(len(found.xyxy)) < 0.3, verdict=found.track_id % 2)
            for found in random_results(rng, 30, 1)
        ]
        for name in ("=v", "w")
    }
    save(results)
    boxes, tracks = (
        list(csv.DictReader(Path("out", name).read_text().splitlines())) for name in ("detections.csv", "tracks.csv")
    )
    assert [(row["video"], row["track"]) for row in tracks] == [(video, n) for video in ("'=v", "w") for n in "123"]
    for row in tracks:
        its = [box for box in boxes if (box["video"], box["track"]) == (row["video"], row["track"])]
        assert [row[f"{end}_{key}"] for key in ("frame", "seconds") for end in ("first", "last")] == [
            its[end][key] for key in ("frame", "seconds") for end in (0, -1)
        ], row
        assert (int(row["boxes"]), int(row["filled"])) == (len(its), sum(box["filled"] == "1" for box in its)), row
        assert float(row["best_confidence"]) == max(float(box["confidence"]) for box in its), row
        assert row["verdict"] == ("drone", "bird")[int(row["track"]) % 2], row


def test_a_track_that_turns_out_to_be_a_bird_is_one_in_cvat_and_in_the_table_of_tracks():
    boxes = [[1, 2, 9, 8], [21, 2, 29, 8]]
    save({"v": [detections(i, boxes, [2, 1], [i > 0, 0]) for i in range(3)]}, ["drone", "bird"])
    assert [track.get("label") for track in ElementTree.parse("out/cvat/v.xml").iter("track")] == ["drone", "bird"]
    tracks = csv.DictReader(Path("out/tracks.csv").read_text().splitlines())
    assert [row["class"] for row in tracks] == ["drone", "bird"]


def test_released_results_resume_and_their_mot_rows_still_count_from_0():
    shutil.copytree(ROOT / "tests/fixtures/v1-review", ".", dirs_exist_ok=True)
    records = Records(Path("results").rename("out"))
    records.save_settings(records.settings() | {"save": ["mot"]})
    site_video(Path("site/north.mp4"), seed=7, frames=12)
    assert "Looking at 1 video(s)" in run(
        "predict", "site", "--out", "out", "--save", "mot", "--resume", "--confidence", 0.5
    )
    first_rows = {row["video"]: row for row in reversed([*csv.DictReader(Path(PATHS["csv"]).read_text().splitlines())])}
    build(write_descriptor(Path(), videos="site/*", labels={"format": "mot", "path": PATHS["mot"]}), "cache")
    for name, first_pixel in ("north", 1), ("south", 0):
        x1, clip = float(first_rows[name]["x1"]), yolomg.open_cache("cache")[name]
        assert np.loadtxt(f"out/mot/{name}.txt", delimiter=",")[0, 2] == pytest.approx(x1 + first_pixel), name
        assert clip.labels.xyxy[0, 0] == pytest.approx(x1, abs=0.011), name
