"""However an archive is shared out or interrupted, one folder of results comes out, the same as from one process."""

import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import av
import numpy as np
import pytest
from factories import ROOT, YOLOMG, contents, panning, run, start

from yolomg.demo.footage import write_video
from yolomg.prediction import one_video
from yolomg.results.review import Review

SAVES = [part for kind in ("coco", "mot", "yolo", "cvat", "video", "clips") for part in ("--save", kind)]
OPTIONS = ["--confidence", "0.01", *SAVES]
NAMES = ["a", "day 1/a", "day 1/b", "day 2/=c"]


def flight(frames, seed):
    """A dark cross in a blue sky."""
    film = np.full((frames, 96, 160, 3), (150, 180, 220 + seed), np.uint8)
    for number, frame in enumerate(film):
        x = 30 + 5 * number
        frame[48:51, x - 7 : x + 7] = frame[45:54, x - 2 : x + 2] = 30
    return list(film)


def results(out):
    """All but the timings."""
    files = contents(Path(out))
    files = {name: digest for name, digest in files.items() if not name.startswith((".rec", "summary", "replaced"))}
    summary = json.loads(Path(out, "summary.json").read_text())
    for video in summary["videos"].values():
        del video["frames_per_second"], video["ms_per_frame"], video["source"]
    return files, summary["partial"], list(summary["videos"].items())


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    """The archive, and its results from one process."""
    folder = tmp_path_factory.mktemp("archive")
    for seed, name in enumerate(NAMES):
        (path := folder / "archive" / f"{name}.mp4").parent.mkdir(parents=True, exist_ok=True)
        write_video(path, flight(6 + seed, seed))
    run("predict", folder / "archive", "--out", folder / "out", *OPTIONS)
    assert len(list(folder.glob("out/clips/**/*.mp4"))) >= len(NAMES)
    return folder / "archive", results(folder / "out")


@pytest.fixture
def expected(single):
    shutil.copytree(single[0], "archive")
    return single[1]


@pytest.fixture
def looked_at(monkeypatch):
    def detect_video(setup, source, *more, detect_video=one_video.detect_video):
        names.append(source.recording.path.stem)
        return detect_video(setup, source, *more)

    names = []
    monkeypatch.setattr(one_video, "detect_video", detect_video)
    return names


def predict(*more, ok=True):
    return run("predict", "archive", "--out", "out", *OPTIONS, *more, ok=ok)


def test_two_jobs_give_the_results_of_one(expected):
    predict("--jobs", 2)
    assert results("out") == expected and not list(Path("out/.records").glob("*.[sd]*"))


def test_a_dask_cluster_gives_the_results_of_one_process(expected):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, processes=False, dashboard_address=None, protocol="tcp", host="127.0.0.1"
    ) as cluster:
        predict("--scheduler", cluster.scheduler_address)
    assert results("out") == expected


def test_shards_in_any_order_give_the_results_of_one_process_even_if_some_are_empty(expected, looked_at):
    for index in (3, 0, 2):
        assert "The last job to end" in predict("--shard", f"{index}/5"), f"{index=}"
        assert not Path("out/summary.json").exists(), f"{index=}"
    assert "other weights" not in predict("--shard", "1/5") and "none of the 4" in predict("--shard", "4/5")
    assert results("out") == expected and len(looked_at) == 4
    assert "--resume" in predict("--shard", "0/5", ok=False)


def test_the_job_array_script_numbers_its_shards(expected):
    predict("--shard", "0/2")
    slurm = {
        f"SLURM_ARRAY_TASK_{key}": value for key, value in {"ID": "5", "MIN": "3", "STEP": "2", "COUNT": "2"}.items()
    }
    environment = os.environ | slurm | {"YOLOMG": str(Path(sys.executable).with_name("yolomg"))}
    subprocess.run(
        ["bash", ROOT / "preprocess/predict.sbatch", "archive", "--out", "out", *OPTIONS], env=environment, check=True
    )
    assert results("out") == expected


def test_resume_takes_in_added_and_changed_videos_and_keeps_those_that_have_gone(expected, looked_at):
    Path("archive/day 1/a.mp4").rename("aside.mp4")
    os.rename("archive/day 1/b.mp4", "b.mp4"), shutil.copy("archive/a.mp4", "archive/day 1/b.mp4")
    predict("--resume")
    os.replace("aside.mp4", "archive/day 1/a.mp4"), os.replace("b.mp4", "archive/day 1/b.mp4")
    os.utime("archive/a.mp4")
    looked_at.clear()
    predict("--resume")
    assert results("out") == expected and looked_at == ["a", "b"]
    Path("archive/day 2/=c.mp4").unlink()
    assert "Looking at 0 video(s)" in predict("--resume") and results("out") == expected


@pytest.mark.parametrize("how", [(), ("--shard", "1/2")], ids=["alone", "gathering"])
@pytest.mark.slow
def test_resume_goes_on_from_wherever_a_kill_came(expected, looked_at, monkeypatch, how):
    """The folder is copied as files take their names, as a kill would leave it."""

    def replace(path, target, replace=Path.replace):
        moved = replace(path, target)
        if len(moments) % 9 == 0 or Path(target).suffix == ".rows":
            shutil.copytree("out", f"killed/{len(moments)}")
        moments.append(target)
        return moved

    moments = []
    if how:
        predict("--shard", "0/2")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        predict(*how)
    kills = sorted(Path("killed").iterdir())
    assert len(kills) > 6
    for killed in kills:
        finished = len(list(killed.glob(".records/????????????????.json")))
        looked_at.clear()
        run("predict", "archive", "--out", killed, *OPTIONS, "--resume")
        assert results(killed) == expected and len(looked_at) <= min(5 - finished, 4), killed


def test_resume_loses_and_doubles_nothing_when_videos_are_renamed_spoilt_or_mistaken(expected):
    predict()
    Path("archive/a.mp4").write_bytes(b"")
    assert "earlier results stay" in predict("--resume") and results("out")[0] == expected[0]
    Path("card").mkdir()
    write_video(Path("card/a.mp4"), flight(7, 9))
    assert "not the video that has results" in run("predict", "card", "--out", "out", *OPTIONS, "--resume")
    aside = {name: digest for name, digest in results("out/replaced/1")[0].items() if name in expected[0]}
    assert aside.items() <= expected[0].items() and {"detections.csv", "videos/a.mp4", "mot/a.txt"} <= aside.keys()
    assert Review(Path("out/replaced/1")).cards() and results("out")[2][0][1]["frames"] == 7
    Path("archive/day 2").rename("archive/day 3")
    predict("--resume")
    assert [name for name, _ in results("out")[2]] == [*NAMES[:3], "day 3/=c"]
    assert not list(Path("out").glob("*/day 2/*"))


def test_the_last_shard_takes_in_videos_that_came_after_the_first_had_ended(expected):
    Path("archive/day 2").rename("later")
    predict("--shard", "0/2")
    Path("later").rename("archive/day 2")
    predict("--shard", "1/2")
    assert results("out") == expected


def test_resume_refuses_other_settings_and_a_folder_without_records(single):
    archive = single[0]
    shutil.copytree(archive.parent / "out", "out")
    resume = ("predict", archive, "--out", "out", *OPTIONS, "--resume")
    assert "--scale as 1" in run(*resume, "--scale", 2, ok=False)
    shutil.rmtree("out/.records")
    assert "no records to go on from" in run(*resume, ok=False)


def test_resume_spares_edits_and_makes_missing_files_from_the_records(expected, looked_at):
    predict()
    Path("out/mot/a.txt").write_text("corrected")
    Path("out/detections.csv").write_text("corrected")
    for kind in ("cvat", "yolo", "videos", "clips"):
        shutil.rmtree(f"out/{kind}/day 1")
    predict("--resume")
    before, after = expected[0], results("out")[0]
    assert {name for name in before if after[name] != before[name]} == {"mot/a.txt"}
    assert Path("out/mot/a.txt").read_text() == Path("out/replaced/1/detections.csv").read_text() == "corrected"
    assert len(looked_at) == 4, "a video was looked at again"


@pytest.mark.parametrize("how", [(), ("--shard", "0/2", "--shard", "1/2")])
def test_one_bad_video_stops_no_other_and_is_tried_again(expected, how):
    Path("archive/day 1/a.mp4").rename("aside.mp4"), Path("archive/day 1/a.mp4").write_text("notes")
    if how:
        predict(*how[:2])
    assert "a.mp4: not a video" in predict(*how[2:], ok=False)
    assert [video["partial"] for _, video in results("out")[2]] == [False, True, False, False]
    os.replace("aside.mp4", "archive/day 1/a.mp4")
    predict("--resume")
    assert results("out") == expected


def test_results_saved_among_the_inputs_are_not_taken_for_inputs():
    write_video(Path("a.mp4"), flight(3, 0))
    for how in ([], ["--resume"], ["--overwrite"]):
        run("predict", ".", "--out", ".", "--save", "video", *how)
    assert sorted(map(str, Path().rglob("*.mp4"))) == ["a.mp4", "videos/a.mp4"] and not Path("replaced").exists()


def test_a_file_in_a_folders_place_and_a_broken_link_are_moved_aside_but_an_input_is_not():
    Path("out/detections.csv").mkdir(parents=True)
    write_video(Path("out/detections.csv/a.mp4"), flight(3, 0))
    assert "an input" in run("predict", "out/detections.csv/a.mp4", "--out", "out", "--overwrite", ok=False)
    shutil.copy("out/detections.csv/a.mp4", "a.mp4")
    Path("out/mot").write_text("mine"), Path("out/tracks.csv").symlink_to("gone/tracks.csv")
    run("predict", "a.mp4", "--out", "out", "--save", "mot", "--overwrite")
    assert sorted(os.listdir("out/replaced/1")) == ["detections.csv", "mot", "tracks.csv"]
    assert Path("out/mot/a.txt").is_file()


def test_a_folder_of_results_may_be_a_link_to_another_disk(monkeypatch):
    def replace(source, target, replace=os.replace):
        if len({"disk" in Path(path).parent.resolve().parts for path in (source, target)}) > 1:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace)
    Path("disk").mkdir(), Path("out").mkdir(), Path("out/yolo").symlink_to("../disk")
    write_video(Path("a.mp4"), flight(3, 0))
    run("predict", "a.mp4", "--out", "out", "--save", "yolo", "--confidence", 0.01)
    first = contents(Path("disk"))
    shutil.rmtree("disk/a")
    run("predict", "a.mp4", "--out", "out", "--save", "yolo", "--confidence", 0.01, "--resume")
    assert contents(Path("disk")) == first and len(os.listdir("disk/a")) == 3


@pytest.mark.slow
def test_ctrl_c_stops_the_workers_and_says_how_to_go_on():
    Path("archive").mkdir()
    write_video(Path("archive/0.mp4"), panning(100) * 30, preset="ultrafast")
    for number in (1, 2):
        shutil.copy("archive/0.mp4", f"archive/{number}.mp4")
    process = start("predict", "archive", "--out", "out", "--jobs", 2, start_new_session=True)
    while process.poll() is None and not list(Path("out").glob(".records/*.notes.draft/*")):
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert "--resume" in output and "Traceback" not in output and os.listdir("out/.records") == ["settings.json"]


def test_a_clip_holds_its_track_with_two_seconds_on_either_side(trained):
    empty, flight = panning(100), panning(100)
    for number, frame in enumerate(empty):
        frame[30:40] = frame[41:51]
        flight[number] = flight[number] if 45 <= number < 55 else frame
    write_video(Path("a.mp4"), flight)
    run("predict", trained, "a.mp4", "--out", "out", "--save", "clips", "--fps", 10)
    tracks = list(csv.DictReader(Path("out/tracks.csv").read_text().splitlines()))
    assert tracks and len(tracks) == len(os.listdir("out/clips/a"))
    for track in tracks:
        with av.open(f"out/clips/a/{int(track['track']):06d}.mp4") as clip:
            first, last = max(int(track["first_frame"]) - 20, 0), min(int(track["last_frame"]) + 20, 99)
            assert clip.streams.video[0].frames == last + 1 - first < 100, track


def test_standard_output_gets_a_line_for_each_frame_and_nothing_else(single):
    video = single[0] / "a.mp4"
    ended = subprocess.run([*YOLOMG, "predict", video, "--out", "-", *OPTIONS[:2]], capture_output=True, text=True)
    lines = [json.loads(line) for line in ended.stdout.splitlines()]
    rows = [
        row
        for row in csv.DictReader((single[0].parent / "out/detections.csv").read_text().splitlines())
        if row["video"] == "a"
    ]
    assert [(line["frame"], line["seconds"]) for line in lines] == [(n, round(n / 30, 3)) for n in range(6)]
    assert [box["x1"] for line in lines for box in line["detections"]] == [float(row["x1"]) for row in rows] != []
    assert "frames a second" in ended.stderr and not os.listdir()


def test_standard_output_that_nobody_reads_ends_the_run_quietly(single):
    video = single[0] / "a.mp4"
    reading, writing = os.pipe()
    os.close(reading)
    ended = subprocess.run([*YOLOMG, "predict", video, "--out", "-"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (0, b"")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("a.mp4 --out - --save mot", "makes none"),
        ("a.mp4 --resume", "needs --out"),
        ("a.mp4 --out o --resume --overwrite", "cannot go with"),
        ("a.mp4 --save clips --no-link", "needs tracks"),
        ("- --jobs 2", "needs files"),
        ("- --save clips", "needs files"),
    ],
)
def test_options_that_cannot_work_say_why(words, cause):
    assert cause in run("predict", *words.split(), ok=False) and not os.listdir()
