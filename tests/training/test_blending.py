"""The refit after a blend is part of the run: it has the loader's workers and the time budget, and can be resumed."""

import signal
from types import SimpleNamespace

import pytest
import torch
from factories import QUICK, same_weights, weights

import yolomg
from yolomg.core.errors import Stopped
from yolomg.model.checkpoint import read_checkpoint
from yolomg.model.device import mixed_precision
from yolomg.training import launch, loop, schedule
from yolomg.training.batches import Batches
from yolomg.training.blending import BoxRefit
from yolomg.training.data import open_training_data
from yolomg.training.prepare import make_sampler
from yolomg.training.trainer import Trainer

BLENDED = {"init": "pretrained", "plant": 0, "epochs": 1.7, "stride": 1, "workers": 0, "validations": 1}
"""These settings give 30 steps of training, and so three of refitting."""


@pytest.fixture(scope="module")
def unbroken(zarr_cache, tmp_path_factory):
    return yolomg.train(zarr_cache, out=tmp_path_factory.mktemp("blended") / "run", **QUICK | BLENDED)


def after_each_step(monkeypatch, learner, action):
    def stepping(self, *arguments):
        losses = step(self, *arguments)
        action(self)
        return losses

    step = learner.step
    monkeypatch.setattr(learner, "step", stepping)


def test_the_refit_is_adam_on_the_heads_box_loss_over_the_runs_first_batches(zarr_cache, unbroken, quick, monkeypatch):
    monkeypatch.setattr(schedule, "REFIT_SHARE", 0)
    network = read_checkpoint(quick(zarr_cache, **BLENDED).best).network().eval().place(cpu := torch.device("cpu"))
    batches = Batches(make_sampler(unbroken.config, open_training_data([zarr_cache], unbroken.config)), network.head)
    adam = torch.optim.Adam(network.head.parameters())
    for number, rate in enumerate((0.004, 0.004 * 2 / 3, 0.004 / 3)):
        frames, maps, targets = batches.batch(number)
        with mixed_precision(cpu):
            outputs = network(frames, maps)
        network.zero_grad()
        network.head.loss(outputs, targets)["box"].backward()
        adam.param_groups[0]["lr"] = rate
        adam.step()
    torch.testing.assert_close(weights(unbroken.best), dict(network.state_dict()))


@pytest.mark.parametrize(("learner", "steps"), [(Trainer, 30), (BoxRefit, 2)])
def test_a_stop_before_or_in_the_refit_saves_at_once_and_resumes_exactly(
    zarr_cache, unbroken, quick, monkeypatch, learner, steps
):
    with monkeypatch.context() as patch, pytest.raises(Stopped, match="Stopped and saved"):
        after_each_step(patch, learner, lambda self: self.steps == steps and signal.raise_signal(signal.SIGTERM))
        quick(zarr_cache, out="broken", **BLENDED)
    saved = read_checkpoint(last := yolomg.Run("broken").last)
    assert saved.is_unfinished(last) and saved.resume["refit"]["steps"] == (2 if learner is BoxRefit else 0)
    assert yolomg.train(out="broken", resume=True).finished and same_weights(unbroken, "broken")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_workers_make_the_refits_batches(zarr_cache, quick, monkeypatch):
    def counting(self, number):
        made_here.append(number)  # A worker appends to its own copy.
        return batch(self, number)

    made_here, batch = [], Batches.batch
    monkeypatch.setattr(Batches, "batch", counting)
    quick(zarr_cache, **BLENDED | {"workers": 1})
    assert made_here == [0, 0], "each loader measures its first batch, and leaves the others to its workers"


@pytest.mark.parametrize(("refit_seconds", "refit_steps"), [(1, 5), (3, 2)])
def test_a_time_budget_pays_for_the_refit_and_cuts_a_slow_one_short(
    zarr_cache, monkeypatch, refit_seconds, refit_steps
):
    """On this clock, a step of training takes one second, and two seconds are kept for the plots."""
    clock, seen = SimpleNamespace(now=0), []
    for module in (schedule, launch, loop):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr("yolomg.training.validator.INFERENCE_COST", 1e-9)
    for learner, seconds in ((Trainer, 1), (BoxRefit, refit_seconds)):

        def tick(self, seconds=seconds):
            clock.now += seconds
            seen.append(type(self))

        after_each_step(monkeypatch, learner, tick)
    settings = {"recipe": "lite", "init": "pretrained", "plant": 0, "batch": 4, "crop": 32, "stride": 6}
    run = yolomg.train(zarr_cache, minutes=1, validations=1, **settings)
    assert seen == [Trainer] * 53 + [BoxRefit] * refit_steps and run.finished and 58 <= clock.now <= 60
