"""Whatever ends `predict`, finished videos keep their records, and a later run loses no edit."""

import csv
import json
import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from factories import EVERY_BOX, build, contents, panning, run, write_descriptor, write_pictures

import yolomg
from yolomg.prediction import counts as tally
from yolomg.prediction import gathering
from yolomg.prediction import one_video as predict_run
from yolomg.results import folder
from yolomg.video.source import probe

EVERYTHING = [part for kind in ("coco", "mot", "yolo", "cvat", "video") for part in ("--save", kind)]
COMMAND = ["predict", "a", "b", "--out", "out", *EVERY_BOX, *EVERYTHING]
PAUSING = """
import os, sys
from yolomg.cli import main
from yolomg.prediction import one_video as run

def count(found, video, tracks, count=run.count):
    count(found, video, tracks)
    if (os.path.basename(video.source), found.frame) == ("b", 1):
        os.write(int(sys.argv[1]), b".")
        os.read(int(sys.argv[2]), 1)

run.count = count
main(sys.argv[3:])
"""


@pytest.fixture(autouse=True)
def videos(in_an_empty_folder):
    for seed, name in enumerate("ab"):
        write_pictures(Path(name), panning(4, 64, 48, seed))


def interrupted(interrupt, *before, **streams):
    """Runs the command in a process, which waits for `interrupt` after the second frame of b."""
    (reached, says), (hears, goes_on) = os.pipe(), os.pipe()
    command = [*before, sys.executable, "-c", PAUSING, str(says), str(hears), *COMMAND]
    with subprocess.Popen(command, pass_fds=(says, hears), env=os.environ | {"TERM": "xterm"}, **streams) as process:
        os.close(says), os.close(hears)
        assert os.read(reached, 1)
        interrupt(process)
        os.close(goes_on), os.close(reached)
    return process.returncode


def records(out="out"):
    videos = json.loads(Path(out, "summary.json").read_text())["videos"]
    return {name: (video["frames"], video["partial"]) for name, video in videos.items()}


def rows(video):
    return [row for row in csv.DictReader(Path("out/detections.csv").read_text().splitlines()) if row["video"] == video]


def after_frame(monkeypatch, source, frame, action):
    def count(found, video, tracks):
        tally.count(found, video, tracks)
        if (os.path.basename(video.source), found.frame) == (source, frame):
            action()

    monkeypatch.setattr(predict_run, "count", count)


def test_sigkill_spares_a_finished_video_and_overwrite_then_keeps_all_that_was_there():
    assert interrupted(subprocess.Popen.kill) == -signal.SIGKILL
    assert records()["a"] == (4, False) and records()["b"][1] and Path("out/PARTIAL.txt").exists()
    kept = rows("a")
    assert rows("b")[-1]["frame"] == "1" and Path("out/mot/b.txt").read_text().splitlines()[-1].startswith("2,")
    before = {name: digest for name, digest in contents(Path("out")).items() if ".draft" not in name}
    assert {"mot/a.txt", "yolo/a/000003.txt", "cvat/a.xml", "videos/a.mp4", "yolo/b/000001.txt"} <= before.keys()
    run("predict", "a", "--out", "out", *EVERY_BOX, "--overwrite")
    assert sorted(os.listdir("out")) == [".records", "detections.csv", "replaced", "summary.json", "tracks.csv"]
    assert kept and rows("a") == kept and contents(Path("out/replaced/1")) == before


@pytest.mark.parametrize("how", ["--overwrite", "--resume"])
def test_repeating_a_command_leaves_no_copy_but_notes_in_the_summary_are_kept(how):
    run(*COMMAND)
    assert "Moved" not in run(*COMMAND, how) and not Path("out/replaced").exists()
    for turn in range(2):
        Path("out/summary.json").write_text(Path("out/summary.json").read_text().replace("{", '{"site": "roof",', 1))
        assert "to out/replaced/1" in run(*COMMAND, how) and os.listdir("out/replaced") == ["1"], f"{turn=}"
    assert "roof" in Path("out/replaced/1/summary.json").read_text()


def test_a_write_that_is_cut_short_leaves_whole_rows_that_overwrite_replaces(monkeypatch):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (Path("out/detections.csv").stat().st_size + 9, limits[1]))

    limits, command = resource.getrlimit(resource.RLIMIT_FSIZE), COMMAND[:8]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "dont_write_bytecode", True)  # The limit would cut a compiled module short too.
        after_frame(patch, "b", 1, fill_the_disk)
        try:
            output = run(*command, ok=False)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "--overwrite" in output and Path("out/detections.csv").read_text().endswith(",drone,-1,0.033,0\n")
    assert records()["a"] == (4, False)
    run(*command, "--overwrite")


@pytest.mark.parametrize("nohup", [False, True])
def test_a_terminal_that_hangs_up_stops_the_run_with_whole_files_unless_under_nohup(nohup):
    def hang_up(process):
        os.close(terminal)
        process.send_signal(signal.SIGHUP)

    terminal, line = pty.openpty()
    # As nohup does, but with the output left on the terminal.
    ignoring = ("sh", "-c", 'trap "" HUP; exec "$@"', "sh") if nohup else ()
    status = interrupted(hang_up, *ignoring, stdout=line, stderr=line)
    os.close(line)
    frames = 4 if nohup else 2
    assert records() == {"a": (4, False), "b": (frames, not nohup)} and (status == 0) == nohup
    assert len(json.loads(Path("out/detections.json").read_text())["images"]) == 4 + frames
    assert probe(Path("out/videos/b.mp4")).frames == frames and Path("out/cvat/b.xml").exists()


def test_an_archive_costs_the_same_for_each_video_and_none_that_is_finished_is_lost(monkeypatch):
    def counted(path, parts, write=folder.write_atomically):
        write(path, parts)
        written.append(path.stat().st_size)

    monkeypatch.setattr(folder, "write_atomically", counted)
    names, costs = [f"v{number:02d}" for number in range(80)], []
    for name in names:
        write_pictures(Path("archive", name), [np.full((32, 32, 3), int(name[1:]), np.uint8)] * 2)
    after_frame(monkeypatch, "v79", 0, lambda: shutil.copytree("out80", "killed"))
    for count in (20, 80):
        written = []
        run("predict", *(f"archive/{name}" for name in names[:count]), "--out", f"out{count}")
        costs.append(sum(written) / count)
    assert costs[1] < 1.5 * costs[0]
    labels = {"format": "csv", "path": "killed/detections.csv"}
    build(write_descriptor(Path(), videos="archive/v7[6-9]", labels=labels), "cache")
    assert [int(clip.labels.labelled.sum()) for clip in yolomg.open_cache("cache").values()] == [2, 2, 2, 0]


def test_a_long_video_is_recorded_as_it_goes(monkeypatch):
    monkeypatch.setattr(gathering, "SUMMARY_FRAMES", 2)
    after_frame(monkeypatch, "a", 2, lambda: shutil.copytree("out", "killed"))
    run(*COMMAND)
    assert records("killed") == {"a": (2, True), "b": (0, True)}
    after_frame(monkeypatch, "a", 2, lambda: None)
    run("predict", "a", "--out", "killed", *EVERYTHING, "--overwrite")


@pytest.mark.parametrize("saved_as", ["out/detections.csv", "new.csv"], ids=["in place", "by renaming"])
def test_a_file_that_is_edited_while_it_grows_keeps_the_edit_and_the_later_rows(monkeypatch, saved_as):
    def edit():
        Path(saved_as).write_text(Path("out/detections.csv").read_text() + "mine,0,1,1,9,9,1,drone,-1\n")
        os.replace(saved_as, "out/detections.csv")

    run(*COMMAND)
    unedited = rows("a"), rows("b")
    with monkeypatch.context() as patch:
        after_frame(patch, "b", 1, edit)
        run(*COMMAND, "--overwrite")
    assert (rows("a"), rows("b")) == unedited and len(rows("mine")) == 1 and rows("b")[-1]["frame"] == "3"
    run(*COMMAND, "--resume")
    assert not rows("mine") and "mine" in Path("out/replaced/2/detections.csv").read_text()
