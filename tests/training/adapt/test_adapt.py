"""`adapt` tests on footage that it has not learnt from, and keeps the old weights unless it gains there."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from factories import run, train, weights

import yolomg
from yolomg.core.locations import PRETRAINED
from yolomg.model.checkpoint import load_checkpoint
from yolomg.results.review import Review
from yolomg.training.adapt.footage import Piece, held_out
from yolomg.training.adapt.outcome import Figures, at_its_best, is_better


def judge_all(results, verdict):
    (review := Review(results)).judge(review.cards(), verdict, "page")


def test_results_without_verdicts_point_to_the_review(results):
    assert "yolomg review results" in run("adapt", results, ok=False).replace(f"{Path.cwd()}/", "")


def test_weights_that_make_no_mistake_are_kept(results):
    judge_all(results, "drone")
    said = run("adapt", results, "--out", "run", *(f"--set={key}=0" for key in ("samples", "windows")))
    assert "holds the old ones" in said and load_checkpoint(Path("run/weights/best.pt")).track_confidence is None
    assert all(map(torch.equal, *(weights(path).values() for path in (Path("run/weights/best.pt"), PRETRAINED))))
    assert "already in use" in run("adapt", results, "--out", "run", ok=False)


@pytest.mark.slow
def test_the_first_stage_can_unlearn_a_sites_false_alarms_without_touching_its_norms(results):
    judge_all(results, "nothing")
    adapted = yolomg.adapt(results, out="run", windows=0, samples=2560)
    assert adapted.tuned == "the first stage" and adapted.after.false_boxes < adapted.before.false_boxes
    old, new = (load_checkpoint(path) for path in (PRETRAINED, Path("run/weights/best.pt")))
    assert all(torch.equal(old.model[name], new.model[name]) for name in old.model if ".norm.running" in name)
    assert new.classifier == old.classifier and {*new.trained_on} > {*old.trained_on}
    assert json.loads(Path("run/adapt.json").read_text())["after"]["false_boxes"] == adapted.after.false_boxes


@pytest.mark.parametrize("seed", range(30))
def test_each_frame_is_learnt_from_or_held_out_and_both_get_mistakes(seed):
    class Clip(SimpleNamespace):
        def __len__(self):
            return 300

    rng = np.random.default_rng(seed)
    clips = [Clip(name=str(number)) for number in range(rng.integers(1, 9))]
    mistakes = {clip.name: np.arange(100, 160)[: 60 * (not n or rng.random() < 0.4)] for n, clip in enumerate(clips)}
    sides = held_out([Piece(clip, range(at, at + 150)) for clip in clips for at in (0, 150)], mistakes)
    frames = [{(clip.name, frame) for clip, some in side for frame in some} for side in sides]
    assert not frames[0] & frames[1] and sum(map(len, frames)) == 300 * len(clips)
    assert all(any(frame in mistakes[name] for name, frame in side) for side in frames)


def test_better_means_worse_in_nothing():
    before = Figures(0.5, 0.9, 10, 10, 100, 100)
    assert is_better(before._replace(missed=9), before) and not is_better(before, before)
    assert not is_better(before._replace(missed=9), before, clearly=True)
    assert not is_better(before._replace(missed=0, ap_centre=0.8), before)
    assert not is_better(before._replace(false_boxes=11, ap_centre=1), before)


def test_training_from_the_shipped_weights_gets_the_safe_defaults_unless_they_are_given(zarr_cache, blank_plots):
    train(zarr_cache, "--recipe", "lite", "--out", "run", init="pretrained", epochs=0.2, batch=4, plant=0.5)
    config, shipped = yolomg.Run("run").config, load_checkpoint(PRETRAINED)
    assert (config.rate, config.plant, config.blend, config.frozen_norms) == (0.0005, 0.5, 0.5, True)
    assert load_checkpoint(Path("run/weights/best.pt")).classifier == shipped.classifier
    assert "already finished" in train(
        zarr_cache, "--recipe", "lite", "--out", "run", "--resume", init="pretrained", epochs=0.2, batch=4, plant=0.5
    )


@pytest.mark.parametrize(("ideal", "chosen"), [(0.1, 0.3), (0.4, 0.4), (0.5, 0.5), (0.7, 0.55)])
def test_the_threshold_may_fall_but_hardly_rise_since_undecided_drones_lie_just_above_it(ideal, chosen, monkeypatch):
    def figures_of(_, threshold):
        return Figures(threshold, 1, round(10 * 2 ** (20 * abs(threshold - ideal))), 0, 5000, 5000)

    monkeypatch.setattr("yolomg.training.adapt.outcome.figures_of", figures_of)
    assert at_its_best(None, 0.5).threshold == chosen
