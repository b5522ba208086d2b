"""The training loop: steps, with a pause now and then to measure and validate. Callbacks print and save."""

import time
from collections.abc import Sequence
from contextlib import closing
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from yolomg.core.signals import catching_stop
from yolomg.training.batches import Batches, load
from yolomg.training.mining import frames_to_search, mine, rounds_due
from yolomg.training.run.history import Meter, Report
from yolomg.training.schedule import VALIDATION_SHARE, Schedule
from yolomg.training.trainer import Trainer
from yolomg.training.validator import Outcome, Plan, Validator

REPORTS = 40
LONGEST_SILENCE_SECONDS = 120
TIMED_STEPS = (2, 8)
"""The run's length is estimated between these steps. The first ones include warming up."""
PLOTTING_SECONDS = 2


class NotFinite(Exception):
    """Raised before anything that is not finite can replace good weights."""


class Estimate(NamedTuple):
    seconds_left: float
    epochs: float
    validation: Plan


class Callback:
    """Only the job's main process has callbacks."""

    def on_start(self, loop: "Loop") -> None: ...

    def on_estimate(self, estimate: Estimate) -> None: ...

    def on_mining(self, false_alarms: int, frames: int) -> None: ...

    def before_validation(self, loop: "Loop") -> None: ...

    def on_report(self, loop: "Loop", outcome: Outcome | None) -> None:
        """The report is `loop.reports[-1]`. There is an outcome if the run has just been validated."""


class Loop:
    """Every process of the job runs one, and all decide alike."""

    def __init__(
        self, trainer: Trainer, batches: Batches, validator: Validator, started: float, callbacks: Sequence[Callback]
    ) -> None:
        self.trainer, self.batches, self.validator, self.callbacks = trainer, batches, validator, callbacks
        self.config, self.world, self.sampler = trainer.config, trainer.world, batches.sampler
        self.schedule = Schedule(self.config, len(self.sampler), started)
        self.step_pixels = self.config.step_samples * self.sampler.side**2
        self.plan = None if self.schedule.seconds else validator.plan(self.schedule.steps * self.step_pixels)
        self.reports = list[Report]()
        self.mining_rounds = 0
        self.progress = self.reported = self.timed = 0.0
        """The share of the run that is done, that share at the last report, and the clock at the first timed step."""
        self.first_step, self.stopping = 0, False
        """Since this process started, which may have been a resume."""
        self.meter = Meter(trainer.device)

    @property
    def finished(self) -> bool:
        return self.progress >= 1 and self.trainer.steps > self.first_step

    def epochs(self, steps: int) -> float:
        return steps * self.config.step_samples / len(self.sampler)

    def state(self) -> dict[str, Any]:
        """What a checkpoint needs, beside its averaged weights, for the run to go on exactly."""
        return self.trainer.state() | {
            "rows": [report.row() for report in self.reports],
            "validation": self.plan and tuple(self.plan),
            "progress": self.progress,
            "mined": self.mining_rounds,
            "hard_negatives": torch.from_numpy(self.sampler.hard_negatives),
        }

    def restore(self, state: dict[str, Any], averaged: dict[str, Tensor]) -> None:
        self.trainer.restore(state, averaged)
        self.reports = [Report.from_row(row) for row in state["rows"]]
        self.plan = state["validation"] and Plan(*state["validation"])
        if "mined" in state:  # Version 1 has no hard negatives.
            self.mining_rounds, self.sampler.hard_negatives = state["mined"], state["hard_negatives"].numpy()
        self.first_step = self.trainer.steps
        spent = self.reports[-1].seconds if self.reports else 0
        self.schedule.started -= spent
        if budget := self.schedule.seconds:  # Earlier releases saved only the time.
            self.schedule.resumed_at = state.get("progress", min(spent / budget, 1))
        self.progress = self.reported = self.world.all_max(self.schedule.progress(self.first_step))[0]

    def run(self) -> None:
        """Until the run has finished, or a signal has set `stopping`."""
        with catching_stop() as stop:
            for callback in self.callbacks:
                callback.on_start(self)
            while not self.finished and not self.stopping:
                if self.mining_is_due:
                    self.find_hard_negatives()
                self.train_until_mining(stop)
        self.stopping = self.stopping or stop.is_set()

    def train_until_mining(self, stop: Event) -> None:
        """With a loader of its own, so that no worker has drawn ahead from the hard negatives of before."""
        trainer, accumulate = self.trainer, self.config.accumulate
        with closing(
            load(self.batches, trainer.steps * accumulate, self.config.workers or 0, trainer.device)
        ) as stream:
            while not (self.finished or self.stopping or self.mining_is_due):
                asked = time.monotonic()
                batches = [next(stream) for _ in range(accumulate)]
                waited = time.monotonic() - asked
                self.meter.add(trainer.step(batches, self.progress), waited)
                self.after_step(stop)

    def after_step(self, stop: Event) -> None:
        steps_here = self.trainer.steps - self.first_step
        if steps_here == 1:  # Validation is planned from it, so every process needs the same.
            self.schedule.ready = self.world.all_max(self.schedule.elapsed)[0]
        if steps_here in TIMED_STEPS:
            self.time_steps()
        self.progress, stopping, silence = self.world.all_max(
            self.schedule.progress(self.trainer.steps), stop.is_set(), self.meter.seconds
        )
        self.stopping = bool(stopping)
        if self.finished:
            self.trainer.finish(self.batches)
        validate = self.finished or (self.has_crossed(self.plan.times if self.plan else 1) and not self.stopping)
        due = (self.has_crossed(REPORTS) and steps_here >= TIMED_STEPS[1]) or silence > LONGEST_SILENCE_SECONDS
        if validate or due or self.stopping:
            self.report(validate)

    def has_crossed(self, parts: int) -> bool:
        """Whether one of the run's equal parts has ended since the last report."""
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
        """A run with a time budget can plan its validation only now."""
        steps = self.schedule.expected_steps(seconds_per_step)
        self.plan = self.plan or self.validator.plan(steps * self.step_pixels)
        if budget := self.schedule.seconds:
            validation_steps = self.validator.cost(self.validator.chosen(self.plan.frames)) / self.step_pixels
            self.schedule.reserved = min(validation_steps * seconds_per_step + PLOTTING_SECONDS, budget / 4)
            left = budget - self.schedule.elapsed
        else:
            left = (steps - self.trainer.steps) * seconds_per_step * (1 + VALIDATION_SHARE)
        return Estimate(max(left, 0), self.epochs(steps), self.plan)

    def measure(self) -> Report:
        losses, waiting = self.meter.means(self.world)
        return Report(
            step=self.trainer.steps,
            epoch=self.epochs(self.trainer.steps),
            seconds=self.schedule.elapsed,
            samples_per_second=self.meter.steps * self.config.step_samples / self.meter.seconds,
            data_wait_share=waiting,
            losses=dict(zip(self.trainer.loss_names, losses, strict=True)),
        )

    def report(self, validate: bool) -> None:
        report, outcome = self.measure(), None
        if self.world.all_max(not (report.is_finite and self.trainer.is_finite()))[0]:
            raise NotFinite
        self.reports.append(report)
        if validate and self.validator.frames:
            for callback in self.callbacks:
                callback.before_validation(self)
            plan = self.plan or self.validator.plan(0)
            outcome = self.validator.score(self.trainer.detector(), plan.frames, self.world)
            report.scores, report.seconds = outcome.scores, self.schedule.elapsed
        for callback in self.callbacks:
            callback.on_report(self, outcome)
        self.world.all_max(0)  # No process may exit before the main one has saved, or torchrun would end it.
        self.reported, self.meter = self.progress, Meter(self.trainer.device)

    @property
    def mining_is_due(self) -> bool:
        return bool(self.config.hard_negatives) and rounds_due(self.progress) > self.mining_rounds

    def find_hard_negatives(self) -> None:
        self.mining_rounds = rounds_due(self.progress)
        expected_steps = round(self.trainer.steps / self.progress)
        indices = frames_to_search(self.sampler, self.mining_rounds, expected_steps * self.step_pixels)
        found = mine(self.trainer.detector(), self.sampler, indices, self.world)
        self.sampler.hard_negatives = np.concatenate([self.sampler.hard_negatives, found])
        for callback in self.callbacks:
            callback.on_mining(len(found), len(indices))
