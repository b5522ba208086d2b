"""Seeded sequences of predictions, kills, resumes and changes to an archive, against a plain model of the results."""

import csv
import functools
import itertools
import os
import random
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from factories import contents

import yolomg
from yolomg.cli import main
from yolomg.demo.footage import write_video
from yolomg.results.writing import GrowingFile

FILES = ["a.mp4", "a.mkv", "b.mp4", "day/a.mkv", "day/c.mp4"]
FRAMES, GREY_STEP = 4, 6
load_once = functools.cache(yolomg.Detector.load)


class GreyReader:
    """Stands in for the detector. Its one box tells which footage a frame is from."""

    size = 32, 32

    def __init__(self, config):
        pass

    def push(self, pair):
        box = np.float32([[round(pair.source.mean() / GREY_STEP), 0, 99, 9]])
        return [yolomg.Found(box, np.ones(1, np.float32), np.zeros(1, int), frame=pair.number)]

    def finish(self):
        return []


def rows_in(table):
    """Each video's footage and frames, from a detections.csv that may end with a user's note."""
    videos = {}
    for row in csv.DictReader(line for line in table.read_text().splitlines() if not line.startswith("#")):
        videos.setdefault((row["video"], round(float(row["x1"]))), []).append(int(row["frame"]))
    return videos


class Model:
    """Footage is known by a number, and a video's results by its name and that number."""

    def __init__(self, rng):
        self.rng, self.numbers = rng, itertools.count(3)
        self.archive, self.cut_off = {}, set()
        self.held, self.maybe, self.ever, self.notes = set(), set(), set(), []

    def film(self):
        """Adds a video, or replaces one by another."""
        file, number = self.rng.choice(FILES), next(self.numbers)
        (path := Path("archive", file)).parent.mkdir(parents=True, exist_ok=True)
        is_cut_off = file.endswith("mkv") and self.rng.random() < 0.4
        grey = np.full((32, 32, 3), GREY_STEP * number, np.uint8)
        write_video(path, [grey] * (40 if is_cut_off else FRAMES), g="1", crf="1", preset="ultrafast")
        if is_cut_off:
            os.truncate(path, path.stat().st_size - 1000)
            self.cut_off.add(number)
        self.archive[file] = number

    def remove(self):
        if len(self.archive) > 1:
            Path("archive", file := self.rng.choice(sorted(self.archive))).unlink()
            del self.archive[file]

    def rename(self):
        old = self.rng.choice(sorted(self.archive))
        new = self.rng.choice([file for file in FILES if file[-3:] == old[-3:]])
        os.renames(f"archive/{old}", f"archive/{new}")
        self.archive[new] = self.archive.pop(old)

    def edit(self):
        if files := sorted([*Path("out").glob("detections.csv"), *Path("out/mot").rglob("*.txt")]):
            self.notes.append(f"# note {len(self.notes)}.\n")
            with self.rng.choice(files).open("a") as file:
                file.write(self.notes[-1])

    def present(self):
        twin = "a.mkv" if "a.mp4" in self.archive else None
        return {(file if file == twin else file[:-4], number) for file, number in self.archive.items()}

    def gone(self):
        """The results that stay, since no video has taken their name, their path or their footage."""
        names = {name for name, _ in self.present()} | self.archive.keys()
        return {(name, n) for name, n in self.held if name not in names and n not in self.archive.values()}

    def interrupted(self, how):
        kept = self.gone() | {video for video in self.held & self.present() if video[1] not in self.cut_off}
        self.maybe |= self.held | self.present()
        self.held = set() if how == "overwrite" else kept

    def completed(self, how):
        expected, found = self.present() | (set() if how == "overwrite" else self.gone()), rows_in(TABLE)
        assert expected <= found.keys() <= expected | (set() if how == "overwrite" else self.maybe)
        assert len({name for name, _ in found}) == len({number for _, number in found}) == len(found)
        for (name, number), frames in found.items():
            assert frames == list(range(len(frames) if number in self.cut_off else FRAMES)), name
            rows = [row for row in Path(f"out/mot/{name}.txt").read_text().splitlines() if not row.startswith("#")]
            assert len(rows) == len(frames) == len(list(Path("out/yolo", name).glob("*.txt"))), name
            assert {round(float(row.split(",")[4])) for row in rows} == {99 - number}, name
        assert len(list(Path("out/mot").rglob("*.txt"))) == len(found)
        self.held, self.maybe = set(found), set()
        self.ever |= self.held

    def check_that_nothing_is_lost(self):
        assert self.ever <= {video for table in Path("out").rglob("detections.csv") for video in rows_in(table)}
        everything = b"".join(path.read_bytes() for path in Path("out").rglob("*.[ct][sx][vt]"))
        assert all(note.encode() in everything for note in self.notes)


TABLE = Path("out/detections.csv")
WAYS = {
    "resume": [["--resume"]],
    "overwrite": [["--overwrite"]],
    "shards": [["--resume", "--shard", "1/2"], ["--resume", "--shard", "0/2"]],
}


def predict(how):
    """Returns whether every job succeeded."""
    command = ["predict", "archive", "--out", "out", "--no-link", "--save", "mot", "--save", "yolo"]
    jobs = [CliRunner().invoke(main, command + words, catch_exceptions=False) for words in WAYS[how]]
    return not any(job.exit_code for job in jobs)


def interrupt(how, moment, is_kill, monkeypatch):
    """Stops a run just after so many changes to its files. For a kill, the folder is put back as it then was."""
    changes = itertools.count()

    def counting(change):
        def changing(*arguments):
            result = change(*arguments)
            if next(changes) == moment:
                shutil.copytree("out", "killed") if is_kill else stop()
            return result

        return changing

    def stop():
        if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
            signal.raise_signal(signal.SIGTERM)

    with monkeypatch.context() as patch:
        for owner, name in ((os, "replace"), (os, "rename"), (GrowingFile, "write")):
            patch.setattr(owner, name, counting(getattr(owner, name)))
        predict(how)
    if Path("killed").exists():
        shutil.rmtree("out")
        os.rename("killed", "out")


@pytest.mark.parametrize("seed", range(int(os.environ.get("YOLOMG_TEST_SEEDS", 3))))
def test_the_results_are_those_of_the_model_and_nothing_is_lost_or_piled_up(seed, monkeypatch):
    monkeypatch.setattr("yolomg.prediction.views.VideoDetector", GreyReader)
    monkeypatch.setattr(yolomg.Detector, "load", load_once)
    model = Model(rng := random.Random(seed))
    model.film()
    for turn in range(14):
        for change in rng.choices([model.film, model.remove, model.rename, model.edit], [4, 2, 1, 2], k=2):
            change()
        [how] = rng.choices(list(WAYS), [4, 1, 1])
        if rng.random() < 0.4:
            interrupt(how, rng.randrange(45), rng.random() < 0.8, monkeypatch)
            model.interrupted(how)
        else:
            assert predict(how) == model.cut_off.isdisjoint(model.archive.values()), f"{turn=}"
            model.completed(how)
            if rng.random() < 0.3:
                predict(how)  # It may still move aside an edited file of a video that it tries again.
                before = contents(Path("out")).keys()
                predict(how)
                assert contents(Path("out")).keys() == before, f"{turn=}"
        model.check_that_nothing_is_lost()
