"""The training loop: steps, with a pause now and then to log, validate and save."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from threading import Event, current_thread, main_thread

import numpy as np
import torch

from yolomg.core.console import duration, say
from yolomg.core.distributed import World
from yolomg.core.errors import Stopped
from yolomg.evaluation.results import labelled_frames
from yolomg.inference.frames import FrameDetector
from yolomg.model.checkpoint import Checkpoint
from yolomg.training.batches import Batches, load
from yolomg.training.data import has_targets
from yolomg.training.journal import Journal
from yolomg.training.mining import frames_to_search, mine, rounds_due
from yolomg.training.plots import Row
from yolomg.training.schedule import (
    INFERENCE_COST,
    VALIDATION_SHARE,
    Schedule,
    inference_pixels,
    plan_validation,
    spread_over,
)

REPORTS = 40
LONGEST_SILENCE_SECONDS = 120
TIMED_STEPS = (2, 8)
"""The run's length is estimated between these steps. The first ones include warming up."""


@contextmanager
def catching_stop() -> Iterator[Event]:
    """Ctrl-C and SIGTERM set an event, so that the run can stop between two steps."""
    stop, numbers = Event(), (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Meter:
    """Losses and times since the last report."""

    def __init__(self, device: torch.device) -> None:
        self.losses = torch.zeros((), device=device)
        self.steps, self.waited, self.started = 0, 0.0, time.monotonic()

    def row(self, step_samples: int, world: World, names: list[str]) -> Row:
        *losses, waited = world.all_gather(np.array([[*self.losses.tolist(), self.waited]])).mean(0).tolist()
        seconds = time.monotonic() - self.started
        return {f"{name}_loss": loss / self.steps for name, loss in zip(names, losses, strict=True)} | {
            "samples_per_second": self.steps * step_samples / seconds,
            "data_wait_share": waited / seconds,
        }


class Loop:
    def __init__(self, journal: Journal, batches: Batches, schedule: Schedule) -> None:
        self.journal, self.batches, self.schedule = journal, batches, schedule
        self.trainer, self.config, self.world = journal.trainer, journal.trainer.config, journal.world
        usable = has_targets(journal.data.val.clips, self.config.stride)
        self.val_groups = [labelled_frames(c.val.clips, self.config.stride) for c in journal.data.caches if usable]
        self.val_frames = [pair for group in self.val_groups for pair in group]
        self.mined = 0
        self.step_pixels = self.config.step_samples * batches.sampler.side**2
        self.validation = None if schedule.seconds else self.plan(schedule.steps)
        """How many times, and on how many frames."""

    def plan(self, steps: int) -> tuple[int, int]:
        return plan_validation(self.val_frames, steps * self.step_pixels, self.config)

    def epochs(self, steps: int) -> float:
        return steps * self.config.step_samples / len(self.batches.sampler)

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.resume
        assert state
        self.trainer.restore(state, checkpoint.model)
        self.journal.rows, self.validation = state["rows"], state["validation"]
        if "hard_negatives" in state:
            self.mined, self.batches.sampler.hard_negatives = state["mined"], state["hard_negatives"].numpy()
        self.schedule.started -= state["rows"][-1]["seconds"]

    def state(self) -> dict[str, object]:
        negatives = torch.from_numpy(self.batches.sampler.hard_negatives)
        return {"validation": self.validation, "mined": self.mined, "hard_negatives": negatives}

    def find_hard_negatives(self, progress: float) -> None:
        trainer, sampler = self.trainer, self.batches.sampler
        self.mined = rounds_due(progress)
        self.world.broadcast_weights(trainer.average.network)
        indices = frames_to_search(sampler, self.mined, round(trainer.steps / progress) * self.step_pixels)
        found = mine(FrameDetector(trainer.average.network, trainer.device), sampler, indices, self.world)
        sampler.hard_negatives = np.concatenate([sampler.hard_negatives, found])
        say(f"      hard negatives: {len(found):,} more from {len(indices):,} frames")

    def announce(self, seconds_per_step: float) -> None:
        steps = self.schedule.expected_steps(seconds_per_step)
        times, frames = self.validation = self.validation or self.plan(steps)
        pixels = inference_pixels(spread_over(self.val_groups, frames), self.config.size)
        if budget := self.schedule.seconds:
            self.schedule.reserved = min(pixels * INFERENCE_COST / self.step_pixels * seconds_per_step + 2, budget / 4)
            left = budget - self.schedule.elapsed
        else:
            left = (steps - self.trainer.steps) * seconds_per_step * (1 + VALIDATION_SHARE)
        checks = f", validating {times} time(s) on {frames:,} whole frames" if frames else ""
        say(f"This will take about {duration(max(left, 0))} for {self.epochs(steps):.3g} epochs{checks}.")

    def train(self) -> None:
        trainer, config, meter = self.trainer, self.config, Meter(self.trainer.device)
        first, timed = trainer.steps, 0.0
        reported = progress = self.world.all_max(self.schedule.progress(first))[0]
        with catching_stop() as stop, ExitStack() as loading:
            stream = None
            while progress < 1 or trainer.steps == first:
                if config.hard_negatives and trainer.steps and rounds_due(progress) > self.mined:
                    loading.close()
                    self.find_hard_negatives(progress)
                    stream = None
                if stream is None:
                    stream = load(self.batches, trainer.steps * config.accumulate, config.workers or 0, trainer.device)
                    loading.enter_context(closing(stream))
                asked = time.monotonic()
                batches = [next(stream) for _ in range(config.accumulate)]
                meter.waited += time.monotonic() - asked
                meter.losses = meter.losses + trainer.step(batches, progress)
                meter.steps += 1
                if trainer.steps - first in TIMED_STEPS:
                    meter.losses.tolist()  # Waits for the device.
                    if timed:
                        self.announce(
                            self.world.all_max(time.monotonic() - timed)[0] / (TIMED_STEPS[1] - TIMED_STEPS[0])
                        )
                    timed = time.monotonic()
                progress, stopping, silence = self.world.all_max(
                    self.schedule.progress(trainer.steps), stop.is_set(), time.monotonic() - meter.started
                )
                times = self.validation[0] if self.validation else 1
                validate = progress >= 1 or (int(progress * times) > int(reported * times) and not stopping)
                due = int(progress * REPORTS) > int(reported * REPORTS) and trainer.steps - first >= TIMED_STEPS[1]
                if validate or due or stopping or silence > LONGEST_SILENCE_SECONDS:
                    self.report(meter, progress, validate, bool(stopping))
                    reported, meter = progress, Meter(trainer.device)
                    if stopping and progress < 1:
                        raise Stopped(
                            f"Stopped and saved. Continue with `yolomg train --resume --out {self.journal.run.path}`."
                        )
        if stop.is_set():
            raise Stopped(f"Stopped just as {self.journal.run.path} finished.")

    def report(self, meter: Meter, progress: float, validate: bool, stopping: bool) -> None:
        steps = self.trainer.steps
        row = {"step": steps, "epoch": self.epochs(steps)} | meter.row(
            self.config.step_samples, self.world, self.trainer.loss_names
        )
        self.journal.add(row, progress)
        if validate:
            if progress < 1:  # A job may be killed before validation ends.
                self.journal.save_last(self.state(), self.schedule.elapsed)
            self.journal.validate(spread_over(self.val_groups, (self.validation or self.plan(0))[1]))
        resumable = self.state() if progress < 1 else None
        self.journal.write(resumable, self.schedule.elapsed, urgent=validate or stopping)
        self.world.all_max(0)  # No process may exit before the leader has saved, or torchrun would end it.
