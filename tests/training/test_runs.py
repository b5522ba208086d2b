import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
import yaml
from factories import add_video, build, contents, run, same_weights, texture, train, weights, write_descriptor

import yolomg
from yolomg.demo import footage
from yolomg.demo.footage import write_video
from yolomg.evaluation.metrics.bootstrap import VideoCounts
from yolomg.evaluation.validation import THRESHOLDS, ValidationCounts
from yolomg.model.checkpoint import Checkpoint, read_checkpoint
from yolomg.model.fusion import Concatenation
from yolomg.training import validator


@pytest.mark.usefixtures("real_plots")
def test_a_run_learns_and_leaves_a_whole_folder(zarr_cache):
    output = train(zarr_cache, "--recipe", "lite", epochs=6, batch=8, crop=64, structures=0, validations=1)
    assert output.index("This will take about") < output.index("val: AP50")
    folder = Path("runs/toy-1")
    assert set(contents(folder)) == {
        *("weights/best.pt", "weights/last.pt", "config.yaml", "results.csv", "state.json"),
        *("losses.png", "pr_curve.png", "train_batch.jpg", "predictions.jpg"),
    }
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert config["config"]["network"] == "lite" and config["motion"]["settings"]["step"] == 2
    pins = yolomg.open_cache(zarr_cache).digests(["a", "b"])._asdict()
    assert config["caches"][0]["pins"] == pins and config["code"] == read_checkpoint(folder / "weights/best.pt").code
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert float(rows[-1]["box_loss"]) < float(rows[0]["box_loss"]) and int(rows[-1]["step"]) == 53
    assert yolomg.Run(folder).history[-1]["ap_centre"] == float(rows[-1]["ap_centre"]) > 0.5
    run("eval", "--json", "result.json", "--stride", 2)
    result = json.loads(Path("result.json").read_text())
    assert result["ap50"] > 0.5 and (result["frames"], result["protocol"], result["split"]) == (6, "strict", "test")
    best, cache = read_checkpoint(folder / "weights/best.pt"), yolomg.open_cache(zarr_cache)
    assert best.progress == 1
    assert ({*best.trained_on}, {*best.validated_on}) == (cache["a"].identities, cache["b"].identities)


def test_training_learns_from_motion(tmp_path):
    """Still squares look just as the moving one does, so only the map can tell them apart."""
    for seed, name in enumerate("ab"):
        rng, film, rows = np.random.default_rng(seed), [], []
        world = texture(128, 96, seed)
        for number in range(40):
            if number % 10 == 0:  # Each scene lasts long enough for maps, and none can be learnt by heart.
                places = rng.permutation(4) * 22 + 8
                starts = rng.integers(10, 60, 4)
            frame, x = world.copy(), starts[0] + 5 * (number % 10)
            for left, top in zip([x, *starts[1:] + 25], places, strict=True):
                frame[top : top + 10, left : left + 10] = 255
            film.append(frame)
            if 2 <= number % 10 < 8:
                rows.append(f"{number} 1 {x} {places[0]} 10 10 drone\n")
        write_video(tmp_path / f"{name}.mp4", film)
        (tmp_path / f"{name}.txt").write_text("".join(rows))
    cache = yolomg.build(write_descriptor(tmp_path, splits={"train": ["a"], "test": ["b"]}), jobs=1)
    settings = {"recipe": "lite", "epochs": 20, "batch": 8, "crop": 32, "structures": 0, "scale": 1, "colour": 0}
    seeing, blind = (yolomg.evaluate(yolomg.train(cache, blank=blank, **settings)).ap_centre for blank in (0, 1))
    assert seeing > 0.85 and blind < 0.6


def test_a_run_is_never_overwritten(zarr_cache, quick):
    for _ in range(2):
        quick(zarr_cache)
    before = contents(Path("runs"))
    assert "never overwritten" in train(zarr_cache, "--out", "runs/toy-1", ok=False)
    assert contents(Path("runs")) == before and Path("runs/toy-2/weights/best.pt").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"small_head": True}, "`small_head` would have no effect"), ({"batch": 1, "crop": 32}, "a single value")],
)
def test_what_the_network_cannot_take_is_refused_before_a_run_has_a_folder(zarr_cache, settings, cause):
    assert cause in train(zarr_cache, "--recipe", "lite", ok=False, **settings) and not Path("runs").exists()


def test_a_time_budget_replaces_epochs(zarr_cache):
    Path("endless.yaml").write_text("{network: lite, epochs: 1e6}")
    assert yolomg.train(zarr_cache, recipe=Path("endless.yaml"), minutes=0.005, crop=32).finished


def scoring(found):
    """Eight videos of ten targets, of which this many are found with no false alarm."""
    hits = np.full((8, len(THRESHOLDS)), found)
    return ValidationCounts(*[VideoCounts(hits, hits, np.full(8, 10))] * 2)


@pytest.mark.parametrize(
    ("found", "best"),
    [((9, 9, 9), 2), ((5, 7, 9), 2), ((3, 9, 2), 1), ((10, 9.5, 9), 0), ((9.5, 9, 9), 2)],
    ids=["tie", "rising", "collapse", "slow decline", "within chance"],
)
def test_the_final_weights_are_the_best_unless_earlier_ones_are_clearly_better(
    zarr_cache, quick, monkeypatch, found, best
):
    counts = map(scoring, found)
    monkeypatch.setattr(ValidationCounts, "of", lambda _: next(counts))
    done = quick(zarr_cache, epochs=0.34, validations=3, stride=2)
    checkpoint = read_checkpoint(done.best)
    assert (checkpoint.step, checkpoint.progress) == (best + 1, 1)
    assert checkpoint.confidence == pytest.approx(done.history[best]["confidence"])


def test_a_validation_split_without_targets_chooses_nothing(quick):
    add_video(Path("data"), "a", 8), add_video(Path("data"), "b", 4, seed=1)
    Path("data/b.txt").write_text("".join(f"{frame} 0\n" for frame in range(4)))
    build(write_descriptor(Path("data"), splits={"train": ["a"], "val": ["b"]}), "cache")
    done = quick("cache")
    best = read_checkpoint(done.best)
    assert (best.confidence, best.validated_on, done.history[-1]["ap50"]) == (0.25, [], None)
    assert "no validation video with a target" in train("cache", validations=2, ok=False)
    assert quick("cache", false_alarms=1).history[-1]["false_alarms_per_frame"] <= 1


def test_a_full_disk_says_how_to_go_on(zarr_cache, quick, monkeypatch):
    def saving_until(step):
        def saving(self, path):
            if self.step >= step:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
            save(self, path)

        monkeypatch.setattr(Checkpoint, "save", saving)

    save = Checkpoint.save
    saving_until(0)
    with pytest.raises(yolomg.InputError, match="with `--resume --out 'my run'`: nothing had been saved"):
        quick(zarr_cache, out="my run")
    saving_until(1)
    with pytest.raises(yolomg.InputError, match=r"disk is full.*`yolomg train --resume --out 'my run'`"):
        quick(zarr_cache, out="my run", resume=True)
    monkeypatch.setattr(Checkpoint, "save", save)
    assert yolomg.train(out="my run", resume=True).finished


GUEST = """
import multiprocessing, random, signal, sys, threading
import cv2, numpy, torch, yolomg
from yolomg.core.memory import keep_freed_memory

def state():
    return (
        torch.get_rng_state().tolist(), numpy.random.get_state()[1].tolist(), random.getstate(),
        cv2.getNumThreads(), torch.get_num_threads(), keep_freed_memory.cache_info(),
        signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM),
        multiprocessing.get_start_method(allow_none=True), "matplotlib.pyplot" in sys.modules, "av" in sys.modules,
    )

def train(out, workers):
    yolomg.train(sys.argv[1], recipe="lite", out=out, epochs=0.2, batch=4, crop=32, stride=4, workers=workers)

if __name__ == "__main__":
    cv2.setNumThreads(3)
    before = state()
    train("here", 0)
    assert state() == before
    multiprocessing.set_start_method("spawn")
    before = state()
    (thread := threading.Thread(target=train, args=("there", 1))).start()
    thread.join()
    assert state() == before
"""


@pytest.mark.slow
def test_the_api_is_a_good_guest_off_the_main_thread_and_with_spawned_workers(zarr_cache):
    Path("guest.py").write_text(GUEST)
    subprocess.run([sys.executable, "guest.py", zarr_cache], check=True, timeout=200)
    assert same_weights("here", "there")


def test_a_part_that_was_defined_in_a_notebook_trains_and_is_scored(zarr_cache, quick, monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
    notebook.Mine = Concatenation
    done = quick(zarr_cache, fusion="__main__:Mine")
    assert yolomg.evaluate(done, code="__main__:Mine", stride=6).frames == 2


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_last_weights(zarr_cache, after_step):
    after_step(10, lambda trainer: next(trainer.network.parameters()).data.fill_(torch.nan))
    assert "no longer finite" in train(zarr_cache, "--recipe", "lite", epochs=1, batch=4, crop=32, ok=False)
    assert all(tensor.isfinite().all() for tensor in weights("runs/toy-1/weights/last.pt").values())


def test_the_demo_runs_from_nothing_and_moves_an_earlier_run_aside(monkeypatch):
    monkeypatch.setattr(footage, "SCENES", {"train": 1, "val": 1, "test": 1})
    monkeypatch.setattr(footage, "FRAMES", 3)
    Path("runs/demo/old").mkdir(parents=True)
    output = run("demo", "--set", "epochs=1", "--set", "inputs=rgb+rgb")
    assert "The footage is generated" in output and "demo, test: 3 frames" in output
    assert Path("runs/demo/predict/videos/flight.mp4").exists()
    assert Path("runs/demo/preview.png").exists() and Path("runs/replaced/1/demo/old").exists()
    assert weights("runs/demo/weights/best.pt")["motion_stem.conv.weight"].shape[1] == 3


def test_resuming_without_a_checkpoint_moves_aside_what_is_in_the_way(zarr_cache, quick):
    Path("project/weights").mkdir(parents=True)
    for name in ("weights/best.pt", "config.yaml", "notes.txt"):
        Path("project", name).write_text(f"my {name}")
    assert quick(zarr_cache, out="project", resume=True).finished
    for name in ("weights/best.pt", "config.yaml"):
        assert Path("project/replaced/1", name).read_text() == f"my {name}", name
    assert Path("project/notes.txt").read_text() == "my notes.txt"


def test_runs_of_any_length_and_stride_are_validated_on_the_same_frames(zarr_cache, quick, monkeypatch):
    seen, detect = [], validator.detect_frames
    monkeypatch.setattr(validator, "detect_frames", lambda *given: seen.append(given[1]) or detect(*given))
    quick(zarr_cache), quick(zarr_cache, stride=5, epochs=1), quick(zarr_cache, val_frames=4)
    assert [[frame for _, frame in frames] for frames in seen] == [[*range(12)], [*range(12)], [1, 4, 7, 10]]
