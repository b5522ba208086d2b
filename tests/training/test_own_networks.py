import importlib
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from factories import run, same_weights, train, weights

import yolomg
from yolomg.core.errors import InputError
from yolomg.evaluation.compare.sources import find_sources, score_the_rest
from yolomg.model.network import build_network
from yolomg.training.batches import Batch
from yolomg.training.config import TrainConfig
from yolomg.training.run import reporter
from yolomg.training.trainer import Trainer

NAME = "awkward:Awkward"
pytestmark = pytest.mark.usefixtures("awkward")


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "adam", "sgd"])
def test_frozen_and_unused_layers_stay_and_the_others_learn(zarr_cache, quick, optimizer):
    torch.manual_seed(0)
    before = build_network(yolomg.Architecture(network=NAME)).state_dict()
    after = weights(quick(zarr_cache, network=NAME, optimizer=optimizer, epochs=0.15, stride=2).last)
    moved = {name.partition(".")[0] for name in before if not before[name].equal(after[name])}
    assert moved == {"wide", "linear", "alias", "head"}


def test_every_loss_term_reaches_the_log_the_table_and_the_plot(zarr_cache, monkeypatch):
    titles = []
    monkeypatch.setattr(
        reporter.Figure, "savefig", lambda self, *_, **__: titles.extend(a.get_title() for a in self.axes)
    )
    output = train(zarr_cache, "--out", "run", network=NAME, epochs=0.05, crop=32)
    header = Path("run/results.csv").read_text().splitlines()[0]
    assert header.startswith("step,epoch,seconds,box_loss,objectness_loss,class_loss,")
    assert header.endswith(",heat_loss,sparsity_loss") and "  sparsity " in output and "Sparsity loss" in titles
    assert yolomg.Run("run").history[-1]["sparsity_loss"] > 0


def test_a_weight_for_a_loss_term_that_the_head_lacks_is_refused(zarr_cache):
    assert "the head's losses are box, heat, sparsity" in train(zarr_cache, network=NAME, objectness=2, ok=False)


def test_resume_and_init_import_nothing_until_the_code_is_named(zarr_cache, quick, stopped):
    quick(zarr_cache, out="whole", network=NAME, epochs=0.2)
    stopped(zarr_cache, 2, network=NAME, epochs=0.2)
    del sys.modules["awkward"]
    assert f"add --code {NAME}" in run("train", "--resume", "--out", "broken", ok=False)
    assert f"add --code {NAME}" in train(zarr_cache, init="whole", ok=False)
    assert "awkward" not in sys.modules
    run("train", "--resume", "--out", "broken", "--code", NAME)
    assert same_weights("whole", "broken")  # Dropout included.
    assert quick(zarr_cache, recipe=None, init=yolomg.Run("whole"), code=NAME).config.network == NAME


def test_a_frozen_batch_norm_keeps_its_statistics():
    network = build_network(yolomg.Architecture(network="lite"))
    network.rgb_stem.requires_grad_(False).norm.running_mean.fill_(5)
    trainer = Trainer(network, TrainConfig(network="lite"), torch.device("cpu"))
    frames = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    empty = yolomg.Sample(None, frames[0, ..., 0], *np.zeros((3, 0)))
    trainer.step([Batch(frames, frames[..., 0], network.head.assign([empty] * 2))], 0.5)
    assert (trainer.average.network.rgb_stem.norm.running_mean == 5).all()
    assert trainer.average.network.motion_stem.norm.running_mean.any()


def test_code_that_was_edited_after_its_import_is_not_trained_until_it_is_reloaded(zarr_cache, quick, awkward):
    module, source = importlib.import_module("awkward"), awkward.read_text()
    awkward.write_text(source.replace("/ 255", "/ 2"))
    with pytest.raises(InputError, match="was edited after Python imported it"):
        quick(zarr_cache, network="awkward:Awkward")
    importlib.reload(module)
    awkward.write_text("# A comment moves every line.\n" + awkward.read_text())
    (kept,) = quick(zarr_cache, network="awkward:Awkward").path.glob("code/*/awkward.py")
    assert "/ 255" not in kept.read_text()


def test_compare_scores_again_once_the_edited_code_is_restored(zarr_cache, quick, awkward):
    done, source = quick(zarr_cache, network="awkward:Awkward"), awkward.read_text()
    awkward.write_text(source.replace("/ 255", "/ 2"))
    with pytest.warns(UserWarning, match="has changed"):
        yolomg.evaluate(done, code="awkward:Awkward", split="val", stride=6)
    awkward.write_text(source)
    sources = find_sources([done.path], rescore=False)
    score_the_rest(sources, {"stride": 6}, ["awkward:Awkward"])
    assert [result.doubts for result in sources[0].results] == [[]]


def test_a_run_keeps_its_own_source_and_commit_and_scoring_with_other_code_says_so(zarr_cache, quick, awkward):
    def caveats():
        return " ".join(yolomg.evaluate(done, code="awkward:Awkward", stride=6).doubts)

    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", awkward], ["commit", "--message", "Add a network"]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    awkward.write_text(source := awkward.read_text() + "# Not committed.\n")
    done = quick(zarr_cache, network="awkward:Awkward")
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert f"commit: {commit}-dirty\n" in (done.path / "config.yaml").read_text()
    awkward.write_text(source + "# A comment changes nothing.\n")
    assert not caveats()
    awkward.write_text(source.replace("/ 255", "/ 2"))
    with pytest.warns(UserWarning, match="awkward:Awkward has changed"):
        (kept,) = re.findall(r"has changed since .* in (code/\w+)", caveats())
    assert (done.path / kept / "awkward.py").read_text() == source
    with pytest.warns(UserWarning, match="awkward:Awkward has changed"):
        yolomg.Detector.load(done, code="awkward:Awkward")
