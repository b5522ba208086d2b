import csv
import json
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
import yaml
from factories import as_settings, contents, run, same_weights, start, train, weights

from yolomg.demo import footage
from yolomg.training.trainer import Trainer


def test_a_run_learns_and_leaves_a_whole_folder(zarr_cache, trained):
    output = train(zarr_cache, epochs=3, batch=8)
    assert output.index("This will take about") < output.index("val: AP50")
    folder = Path("runs/toy-1")
    assert set(contents(folder)) == {
        *("weights/best.pt", "weights/last.pt", "config.yaml", "results.csv"),
        *("losses.png", "pr_curve.png", "train_batch.jpg", "predictions.jpg"),
    }
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert config["config"]["crop"] == 64 and config["motion"]["settings"]["step"] == 2
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert float(rows[-1]["box_loss"]) < float(rows[0]["box_loss"]) and int(rows[-1]["step"]) == 27
    run("eval", shutil.copytree(trained, "longer"), "--json", "result.json", "--stride", 2)
    result = json.loads(Path("result.json").read_text())
    assert result["ap50"] > 0.5 and (result["frames"], result["protocol"], result["split"]) == (6, "strict", "test")
    assert "were trained on" in run("eval", folder, "--split", "train", "--stride", 20)


def test_a_run_is_never_overwritten(zarr_cache):
    for _ in range(2):
        train(zarr_cache, epochs=0.1)
    before = contents(Path("runs"))
    assert "never overwritten" in train(zarr_cache, "--out", "runs/toy-1", ok=False)
    assert contents(Path("runs")) == before and Path("runs/toy-2/weights/best.pt").exists()


def test_a_time_budget_replaces_epochs(zarr_cache):
    train(zarr_cache, minutes=0.03, epochs=1e6)
    assert "resume" not in torch.load("runs/toy-1/weights/last.pt", weights_only=True)


def after_step(monkeypatch, number, action):
    step = Trainer.step

    def stepping(self, *arguments):
        losses = step(self, *arguments)
        if self.steps == number:
            action(self)
        return losses

    monkeypatch.setattr(Trainer, "step", stepping)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_resumed_run_ends_with_the_same_weights(zarr_cache, monkeypatch):
    train(zarr_cache, "--out", "whole", epochs=0.6, batch=4)
    after_step(monkeypatch, 5, lambda _: signal.raise_signal(signal.SIGTERM))
    assert "Stopped and saved" in train(zarr_cache, "--out", "broken", epochs=0.6, batch=4, ok=False)
    assert "cannot change" in train(zarr_cache, "--out", "broken", "--resume", batch=8, ok=False)
    assert "cannot change" in train(zarr_cache, "--out", "broken", "--resume", "--recipe", "paper-640", ok=False)
    train(zarr_cache, "--out", "broken", "--resume", workers=2)
    assert same_weights("whole", "broken")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_run_with_workers_resumes_to_the_weights_of_an_unbroken_one_without(zarr_cache, number):
    settings = {"epochs": 0.9, "batch": 2, "accumulate": 2, "crop": 32}
    train(zarr_cache, "--out", "whole", workers=0, **settings)
    arguments = ("--cache", zarr_cache, "--out", "broken", "--resume", *as_settings(settings | {"workers": 2}))
    with start("train", *arguments, start_new_session=True) as process:
        while not Path("broken/weights/last.pt").exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.01)
        os.killpg(process.pid, number)
        output = process.stdout.read()
    assert "Traceback" not in output and ("Stopped and saved" in output) == (number == signal.SIGTERM)
    assert "resume" in torch.load("broken/weights/last.pt", weights_only=True)
    train(zarr_cache, "--out", "broken", "--resume", workers=0)
    assert same_weights("whole", "broken")


def test_tensorboard_gets_what_results_csv_gets(zarr_cache):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    train(zarr_cache, "--out", "run", epochs=0.3, tensorboard=True)
    logged = EventAccumulator("run/tensorboard").Reload().Scalars("box_loss")
    rows = list(csv.DictReader(Path("run/results.csv").read_text().splitlines()))
    assert [event.value for event in logged] == pytest.approx([float(row["box_loss"]) for row in rows], abs=1e-5)


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_last_weights(zarr_cache, monkeypatch):
    after_step(monkeypatch, 10, lambda trainer: next(trainer.network.parameters()).data.fill_(torch.nan))
    assert "no longer finite" in train(zarr_cache, epochs=1, batch=4, ok=False)
    assert all(tensor.isfinite().all() for tensor in weights("runs/toy-1/weights/last.pt").values())


def test_the_demo_runs_from_nothing_and_replaces_its_own_run(monkeypatch):
    monkeypatch.setattr(footage, "SCENES", {"train": 1, "val": 1, "test": 1})
    monkeypatch.setattr(footage, "FRAMES", 3)
    Path("runs/demo/old").mkdir(parents=True)
    output = run("demo", "--set", "epochs=1", "--set", "inputs=rgb+rgb")
    assert "The footage is generated" in output and "demo, test: 3 frames" in output
    assert Path("runs/demo/predict/videos/flight.mp4").exists()
    assert Path("runs/demo/preview.png").exists() and not Path("runs/demo/old").exists()
    assert weights("runs/demo/weights/best.pt")["motion_stem.0.conv.weight"].shape[1] == 3


def test_resuming_never_clears_a_folder_that_is_not_an_unsaved_run(zarr_cache, own_run):
    (own_run / "weights/last.pt").unlink()
    Path("project/weights").mkdir(parents=True)
    Path("project/weights/best.pt").write_text("precious")
    before = contents(Path())
    for folder in (own_run, "project"):
        assert "never overwritten" in train(zarr_cache, "--out", folder, "--resume", ok=False)
    assert contents(Path()) == before
