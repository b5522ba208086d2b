import csv
import json
import signal
from pathlib import Path

import pytest
import torch
import yaml
from factories import contents, run

from yolomg.demo import footage
from yolomg.train.learner import Learner


def train(cache, *more, ok=True, **settings):
    pairs = [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]
    return run("train", "--cache", cache, *pairs, *more, ok=ok)


def weights(path):
    return torch.load(path, weights_only=True)["model"]


def test_a_run_learns_and_leaves_a_whole_folder(zarr_cache):
    output = train(zarr_cache, epochs=8, batch=8)
    assert output.index("This will take about") < output.index("val: AP50")
    folder = Path("runs/toy-1")
    assert set(contents(folder)) == {
        *("weights/best.pt", "weights/last.pt", "config.yaml", "results.csv"),
        *("losses.png", "pr_curve.png", "train_batch.jpg", "predictions.jpg"),
    }
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert config["config"]["crop"] == 64 and config["motion"]["settings"]["step"] == 2
    rows = list(csv.DictReader((folder / "results.csv").read_text().splitlines()))
    assert float(rows[-1]["box_loss"]) < float(rows[0]["box_loss"]) and int(rows[-1]["step"]) == 70
    run("eval", "--json", "result.json", "--stride", 2)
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
    step = Learner.step

    def stepping(self, *arguments):
        losses = step(self, *arguments)
        if self.steps == number:
            action(self)
        return losses

    monkeypatch.setattr(Learner, "step", stepping)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_resumed_run_ends_with_the_same_weights(zarr_cache, monkeypatch):
    train(zarr_cache, "--out", "whole", epochs=0.6, batch=4)
    after_step(monkeypatch, 5, lambda _: signal.raise_signal(signal.SIGTERM))
    assert "Stopped and saved" in train(zarr_cache, "--out", "broken", epochs=0.6, batch=4, ok=False)
    assert "cannot change" in train(zarr_cache, "--out", "broken", "--resume", batch=8, ok=False)
    train(zarr_cache, "--out", "broken", "--resume", workers=1)
    whole, resumed = weights("whole/weights/last.pt"), weights("broken/weights/last.pt")
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)


def test_a_loss_that_is_not_finite_stops_the_run_and_spares_the_last_weights(zarr_cache, monkeypatch):
    after_step(monkeypatch, 10, lambda learner: next(learner.network.parameters()).data.fill_(torch.nan))
    assert "no longer finite" in train(zarr_cache, epochs=1, batch=4, ok=False)
    assert all(tensor.isfinite().all() for tensor in weights("runs/toy-1/weights/last.pt").values())


def test_the_demo_runs_from_nothing_and_replaces_its_own_run(monkeypatch):
    monkeypatch.setattr(footage, "SCENES", {"train": 1, "val": 1, "test": 1})
    monkeypatch.setattr(footage, "FRAMES", 5)
    Path("runs/demo/old").mkdir(parents=True)
    output = run("demo", "--set", "epochs=1", "--set", "inputs=rgb+rgb")
    assert "The footage is generated" in output and "demo, test: 5 frames" in output
    assert Path("runs/demo/preview.png").exists() and not Path("runs/demo/old").exists()
    assert weights("runs/demo/weights/best.pt")["motion_stem.0.conv.weight"].shape[1] == 3
