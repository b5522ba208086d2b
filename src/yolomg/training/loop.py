"""Defines the loop that trains every detector. It steps and reports, and leaves printing and saving to callbacks."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolomg.core.runs import Row
from yolomg.core.signals import catching_stop
from yolomg.model.network import Network
from yolomg.training.batches import Batches, load
from yolomg.training.blending import BoxRefit, blend
from yolomg.training.config import TrainConfig
from yolomg.training.mining import frames_to_search, mine, rounds_due
from yolomg.training.run.history import Meter, ProgressReport
from yolomg.training.schedule import Schedule
from yolomg.training.trainer import Trainer
from yolomg.training.validator import ValidationResult, Validator

REPORTS = 40
LONGEST_SILENCE_SECONDS = 120
TIMED_STEPS = (2, 8)
"""The run's length is estimated between these steps. The first ones include warming up."""
PLOTTING_SECONDS = 2


class NotFinite(Exception):
    """The loss or the weights are no longer finite. This is raised before they can replace good weights."""


class Estimate(NamedTuple):
    seconds_left: float
    epochs: float
    validations: int
    validated_frames: int


class Callback:
    """Subclass this to follow a run, or to end it early. Only the job's main process calls callbacks."""

    def on_start(self, loop: "Loop") -> None:
        """Runs before the first step, also when a run is resumed."""

    def on_step(self, loop: "Loop") -> None:
        """Runs after each step."""

    def on_refit(self, steps: int) -> None: ...

    def on_estimate(self, estimate: Estimate) -> None: ...

    def on_mining(self, false_alarms: int, frames: int) -> None: ...

    def before_validation(self, loop: "Loop") -> None: ...

    def on_report(self, loop: "Loop", row: Row) -> None:
        """Gets each of the 40 or so rows of results.csv, whose scores are None unless the run was just validated."""

    def on_end(self, loop: "Loop") -> None:
        """Runs when training ends for any reason, which `loop.status` gives."""


class Loop:
    """Runs training, and then refits the boxes if the weights were blended.

    Every process of the job runs one loop, and all of them decide alike.
    """

    config: TrainConfig
    """The run has these settings."""
    folder: Path | None
    """The run is saved in this folder."""

    def __init__(
        self,
        trainer: Trainer,
        batches: Batches,
        schedule: Schedule,
        callbacks: Sequence[Callback],
        validator: Validator | None = None,
        mining: bool = False,
        folder: Path | None = None,
    ) -> None:
        """With `mining`, the loop adds the network's own false alarms to the sampler's hard negatives."""
        self.trainer, self.batches, self.schedule, self.callbacks = trainer, batches, schedule, callbacks
        self.config, self.world, self.sampler = trainer.config, trainer.world, batches.sampler
        self.validator, self.mining, self.folder = validator, mining, folder
        self.step_pixels = self.config.step_samples * self.sampler.side**2
        self.validations = None if schedule.seconds else self.plan_validations(schedule.steps)
        self.validation_result: ValidationResult | None = None
        """This holds the validation of the latest report, or None if that report had none."""
        self.refit: BoxRefit | None = None
        self.reports = list[ProgressReport]()
        self.mining_rounds = 0
        self.progress = 0.0
        """This share of training is done."""
        self.refit_progress = self.reported = 0.0
        """`refit_progress` is the share of the refit that is done, and `reported` the progress at the last report."""
        self.steps_here = 0
        """This process has taken this many steps, which leaves out those before a resume."""
        self.timed, self.stopping, self.failed, self.ends_early = 0.0, False, False, False
        self.meter = Meter(trainer.device)

    @property
    def finished(self) -> bool:
        return (self.refit_progress if self.refit else self.progress) >= 1 and self.steps_here > 0

    @property
    def status(self) -> str:
        """The state is one of running, finished, ended early, stopped and failed."""
        if self.failed:
            return "failed"
        if not self.finished:
            return "stopped" if self.stopping else "running"
        return "ended early" if self.ends_early else "finished"

    @property
    def step(self) -> int:
        """The run has taken this many steps."""
        return self.trainer.steps

    @property
    def network(self) -> Network:
        """This network has the averaged weights, which are those that are validated and saved."""
        return self.trainer.average.network

    def end_early(self) -> None:
        """Ends training within a step. The run is then blended, validated and saved as at its planned end."""
        self.ends_early = self.ends_early or self.progress < 1

    def plan_validations(self, steps: int) -> int:
        return self.validator.affordable(steps * self.step_pixels) if self.validator else 1

    def epochs(self, steps: int) -> float:
        return steps * self.config.step_samples / len(self.sampler)

    def state(self) -> dict[str, Any]:
        """Returns what a checkpoint needs, beside its averaged weights, for the run to go on exactly."""
        return self.trainer.state() | {
            "rows": [report.row() for report in self.reports],
            "validation": self.validations and [self.validations],
            "ends_early": self.ends_early,
            "progress": self.progress,
            "mined": self.mining_rounds,
            "hard_negatives": torch.from_numpy(self.sampler.hard_negatives),
            "refit": self.refit and self.refit.state(),
            "reserved": self.schedule.reserved,
        }

    def restore(self, state: dict[str, Any], averaged: dict[str, Tensor]) -> None:
        self.trainer.restore(state, averaged)
        self.reports = [ProgressReport.from_row(row) for row in state["rows"]]
        self.validations = state["validation"] and state["validation"][0]
        self.ends_early = state.get("ends_early", False)
        if "mined" in state:  # Version 1 has no hard negatives.
            self.mining_rounds, self.sampler.hard_negatives = state["mined"], state["hard_negatives"].numpy()
        if state.get("refit"):
            self.refit = BoxRefit(self.trainer)
            self.refit.restore(state["refit"])
        spent = self.reports[-1].seconds if self.reports else 0
        self.schedule.started -= spent
        self.schedule.reserved = state.get("reserved", 0)
        if budget := self.schedule.seconds:  # Earlier releases saved only the time.
            self.schedule.resumed_at = state.get("progress", min(spent / budget, 1))
        self.update_progress()
        self.reported = self.progress

    def run(self) -> None:
        """Steps until the run has finished, or a signal has set `stopping`."""
        with catching_stop() as stop, ExitStack() as ending:
            try:
                spent = self.schedule.elapsed
                for callback in self.callbacks:
                    ending.callback(callback.on_end, self)
                    callback.on_start(self)
                self.world.all_max(0)  # The other processes wait here, where they hear if a logger could not start.
                self.schedule.started += self.schedule.elapsed - spent  # A time budget buys the same with any logger.
                self.meter = Meter(self.trainer.device)
                while not self.finished and not self.stopping:
                    if self.mining_is_due:
                        self.find_hard_negatives()
                    self.step_with_one_loader(stop)
            except BaseException:
                self.failed = True
                raise
        self.stopping = self.stopping or stop.is_set()

    def step_with_one_loader(self, stop: Event) -> None:
        """Steps until the run ends, mining is due or the refit begins.

        The last two need a new loader, since its workers have drawn batches ahead that are then the wrong ones.
        """
        refit, accumulate = self.refit, self.config.accumulate
        learner = refit or self.trainer
        loader = load(self.batches, learner.steps * accumulate, self.config.workers or 0, self.trainer.device)
        with closing(loader):
            while self.refit is refit and not (self.finished or self.stopping or self.mining_is_due):
                asked = time.monotonic()
                batches = [next(loader) for _ in range(accumulate)]
                waited = time.monotonic() - asked
                self.meter.add(learner.step(batches, self.refit_progress if refit else self.progress), waited)
                self.after_step(stop)

    def after_step(self, stop: Event) -> None:
        """Updates the progress, and then blends, validates and reports if any of those is due."""
        self.steps_here += 1
        for callback in self.callbacks:
            callback.on_step(self)
        if self.steps_here == 1:  # Validation is planned from it, so every process needs the same.
            self.schedule.ready = self.world.all_max(self.schedule.elapsed)[0]
        if self.steps_here in TIMED_STEPS and not self.refit:
            self.time_steps()
        silence = self.update_progress(stop.is_set())
        if self.finished and self.config.blend and not self.refit:
            self.blend_weights()
        is_planned = self.progress < 1 and self.has_crossed(self.validations or 1)
        validate = self.finished or (is_planned and not self.stopping)
        due = (self.has_crossed(REPORTS) and self.steps_here >= TIMED_STEPS[1]) or silence > LONGEST_SILENCE_SECONDS
        if validate or due or self.stopping:
            self.report(validate)
        if self.refit and not self.refit.steps and not self.finished:
            for callback in self.callbacks:
                callback.on_refit(self.schedule.refit_steps(self.trainer.steps))

    def update_progress(self, stopping: bool = False) -> float:
        """Agrees with the other processes on the progress and on stopping, and returns the seconds since a report."""
        steps = self.trainer.steps
        refitted = self.schedule.refit_progress(steps, self.refit.steps) if self.refit else 0
        self.progress, self.refit_progress, any_stopping, silence = self.world.all_max(
            1 if self.ends_early else self.schedule.progress(steps), refitted, stopping, self.meter.seconds
        )
        self.stopping = bool(any_stopping)
        return silence

    def blend_weights(self) -> None:
        """Blends the averaged weights with those of the start, and begins the refit if the head has a box loss."""
        trainer = self.trainer
        assert trainer.start
        blend(trainer.average.network, trainer.start, self.config.blend)
        if "box" in trainer.loss_names and self.schedule.refit_steps(trainer.steps):
            self.refit = BoxRefit(trainer)
            self.update_progress(self.stopping)

    def has_crossed(self, parts: int) -> bool:
        """Says whether one of the run's `parts` equal parts has ended since the last report."""
        return int(self.progress * parts) > int(self.reported * parts)

    def time_steps(self) -> None:
        self.meter.losses.tolist()  # Waits for the device.
        if self.timed:
            seconds = self.world.all_max(time.monotonic() - self.timed)[0]
            estimate = self.estimate(seconds / (TIMED_STEPS[1] - TIMED_STEPS[0]))
            for callback in self.callbacks:
                callback.on_estimate(estimate)
        self.timed = time.monotonic()

    def estimate(self, seconds_per_step: float) -> Estimate:
        """Estimates the time left, and plans the validations of a run with a time budget, which needs the step time."""
        steps = self.schedule.expected_steps(seconds_per_step)
        self.validations = self.validations or self.plan_validations(steps)
        seconds_to_validate = (self.validator.cost if self.validator else 0) / self.step_pixels * seconds_per_step
        if budget := self.schedule.seconds:
            self.schedule.reserved = min(seconds_to_validate + PLOTTING_SECONDS, budget / 4)
            left = budget - self.schedule.elapsed + max(seconds_to_validate - self.schedule.reserved, 0)
        else:
            steps_left = steps - self.trainer.steps + self.schedule.refit_steps(steps)
            left = steps_left * seconds_per_step + self.validations * seconds_to_validate
        frames = len(self.validator.frames) if self.validator else 0
        return Estimate(max(left, 0), self.epochs(steps), self.validations, frames)

    def measure(self) -> ProgressReport:
        losses, waiting = self.meter.means(self.world)
        return ProgressReport(
            step=self.trainer.steps,
            epoch=self.epochs(self.trainer.steps),
            seconds=self.schedule.elapsed,
            samples_per_second=self.meter.steps * self.config.step_samples / self.meter.seconds,
            data_wait_share=waiting,
            losses=dict(zip(self.trainer.loss_names, losses, strict=True)),
        )

    def report(self, validate: bool) -> None:
        report, self.validation_result = self.measure(), None
        if self.world.all_max(not (report.is_finite and self.trainer.is_finite()))[0]:
            raise NotFinite
        self.reports.append(report)
        if validate and self.validator and self.validator.frames:
            for callback in self.callbacks:
                callback.before_validation(self)
            self.validation_result = self.validator.score(self.trainer.detector(), self.world)
            report.scores, report.seconds = self.validation_result.scores, self.schedule.elapsed
        for callback in self.callbacks:
            callback.on_report(self, report.row())
        self.world.all_max(0)  # No process may exit before the main one has saved, or torchrun would end it.
        self.reported, self.meter = self.progress, Meter(self.trainer.device)

    @property
    def mining_is_due(self) -> bool:
        return self.mining and self.progress < 1 and rounds_due(self.progress) > self.mining_rounds

    def find_hard_negatives(self) -> None:
        self.mining_rounds = rounds_due(self.progress)
        expected_steps = round(self.trainer.steps / self.progress)
        indices = frames_to_search(self.sampler, self.mining_rounds, expected_steps * self.step_pixels)
        found = mine(self.trainer.detector(), self.sampler, indices, self.world)
        self.sampler.hard_negatives = np.concatenate([self.sampler.hard_negatives, found])
        for callback in self.callbacks:
            callback.on_mining(len(found), len(indices))
