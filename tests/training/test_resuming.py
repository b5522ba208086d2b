import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
from factories import ROOT, add_video, as_settings, build, run, same_weights, start, train, write_descriptor

import yolomg
from yolomg.model.checkpoint import read_checkpoint
from yolomg.training.trainer import Trainer


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_resumed_run_ends_with_the_same_weights(zarr_cache, quick, stopped):
    quick(zarr_cache, out="whole", epochs=0.6)
    assert read_checkpoint(stopped(zarr_cache, 5, epochs=0.6).last).progress == 5 / 11
    assert "cannot change" in train(zarr_cache, "--out", "broken", "--resume", batch=8, ok=False)
    assert "cannot change" in train(zarr_cache, "--out", "broken", "--resume", "--recipe", "paper-640", ok=False)
    train(zarr_cache, "--out", "broken", "--resume", workers=2)
    assert same_weights("whole", "broken")


ACCUMULATING = {"network": "lite", "epochs": 1, "batch": 2, "accumulate": 2, "crop": 32, "validations": 3}


@pytest.fixture(scope="module")
def unbroken(zarr_cache, tmp_path_factory):
    train(zarr_cache, "--out", path := tmp_path_factory.mktemp("unbroken") / "run", workers=0, **ACCUMULATING)
    return path


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.slow
def test_a_killed_run_with_workers_resumes_to_the_weights_of_an_unbroken_one_without(zarr_cache, unbroken, number):
    arguments = ("--cache", zarr_cache, "--out", "broken", "--resume", *as_settings(ACCUMULATING | {"workers": 2}))
    with start("train", *arguments, start_new_session=True) as process:
        while not Path("broken/weights/best.pt").exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.01)
        os.killpg(process.pid, number)
        output = process.stdout.read()
    assert "Traceback" not in output and ("Stopped and saved" in output) == (number != signal.SIGKILL)
    assert 0 < read_checkpoint(Path("broken/weights/best.pt")).progress < 1
    train(zarr_cache, "--out", "broken", "--resume", workers=0)
    assert same_weights(unbroken, "broken")


def test_an_unfinished_run_of_version_1_resumes(zarr_cache, quick, stopped):
    """The file is rewritten with just the entries that version 1 wrote."""
    released = torch.load(ROOT / "tests/fixtures/v1.pt", weights_only=True)
    settings = {"recipe": "crops", "epochs": 0.15}
    quick(zarr_cache, out="whole", **settings)
    now = torch.load(stopped(zarr_cache, 2, **settings).last, weights_only=True)
    old = {key: now[key] for key in ("model", "classes", "motion", "confidence", "dataset", "cache", "splits", "step")}
    old |= {key: {name: now[key][name] for name in released["config"]} for key in ("config", "asked")}
    old["resume"] = {
        key: now["resume"][key] for key in ("network", "optimizers", "scaler", "steps", "rows", "validation")
    }
    old |= {
        "format_version": 1,
        "architecture": {"classes": 1},
        "trained_on": [],
        "videos": {"train": ["a"], "val": ["b"]},
    }
    torch.save(old | {"data_digest": "other"}, "broken/weights/last.pt")
    assert "have changed since" in run("train", "--resume", "--out", "broken", ok=False)
    torch.save(
        old | {"data_digest": yolomg.open_cache(zarr_cache).version_1_digest(["a", "b"])}, "broken/weights/last.pt"
    )
    assert yolomg.train(out="broken", resume=True).finished and same_weights("whole", "broken")


def test_added_videos_and_new_splits_are_left_out_and_changed_labels_are_refused(quick, stopped):
    data = Path("data")
    for seed in range(2):
        add_video(data, f"video_{seed}", 8, seed)
    build(write_descriptor(data, splits={"train": ["video_0"], "val": ["video_1"]}), "cache")
    quick("cache", out="whole", epochs=2)
    shutil.copytree(stopped("cache", 2, epochs=2), "relabelled")

    add_video(data, "video_2", 4, 2)  # It gets only another recipe's maps.
    build(
        write_descriptor(data, splits={"train": ["video_1", "video_2"], "val": ["video_0"]}), "cache", "--set", "step=1"
    )
    assert yolomg.train(out="broken", resume=True).finished and same_weights("whole", "broken")
    (data / "video_0.txt").write_text("0 1 5 5 9 9 drone\n")
    build(data, "cache")
    assert "its labels have changed since" in run("train", "--resume", "--out", "relabelled", ok=False)


@pytest.mark.parametrize("where", ["restore", "step"])
def test_running_out_of_memory_on_resume_spares_the_checkpoint(zarr_cache, stopped, monkeypatch, where):
    def failing(*_):
        raise torch.OutOfMemoryError

    saved = (last := stopped(zarr_cache, 1, epochs=0.1).last).read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, where, failing)
        assert "last.pt is safe" in run("train", "--resume", "--out", "broken", ok=False)
    assert last.read_bytes() == saved and yolomg.train(out="broken", resume=True).finished


def test_a_moved_cache_is_asked_for(zarr_cache, stopped):
    stopped(shutil.copytree(zarr_cache, "here"), 1, epochs=0.1)
    os.rename("here", "there")
    assert "name it with --cache" in run("train", "--resume", "--out", "broken", ok=False)
    assert yolomg.train("there", out="broken", resume=True).finished


def test_a_bare_resume_never_falls_back_on_an_older_run(zarr_cache, quick, monkeypatch):
    older = quick(zarr_cache)
    assert "has finished, so nothing was resumed" in run("train", "--resume", ok=False)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Trainer, "step", lambda *_: exit())
        quick(zarr_cache)
    os.rename("runs/toy-2/weights/last.pt", "aside.pt")
    assert "runs/toy-2, has no weights/last.pt" in run("train", "--resume", ok=False)
    os.rename("aside.pt", "runs/toy-2/weights/last.pt")
    assert yolomg.train(resume=True).path == Path("runs/toy-2") and same_weights(older, "runs/toy-2")
