"""The training loop: steps, with a pause now and then to log, validate and save."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event, current_thread, main_thread

import torch

from yolomg.console import duration, say
from yolomg.errors import InputError
from yolomg.evaluate.detect import detect_frames, labelled_frames
from yolomg.evaluate.plots import plot_results
from yolomg.evaluate.strict import DEFAULT_CONFIDENCE, score
from yolomg.model.checkpoint import Checkpoint, save_checkpoint
from yolomg.model.inference import FrameDetector
from yolomg.train.batches import Batches, load
from yolomg.train.folder import RunFolder
from yolomg.train.learner import Learner
from yolomg.train.loss import LOSSES
from yolomg.train.plots import Row, plot_losses
from yolomg.train.prepare import TrainingData
from yolomg.train.schedule import INFERENCE_COST, VALIDATION_SHARE, Schedule, evenly, plan_validation

REPORTS = 40
LONGEST_SILENCE_SECONDS = 120
SAVE_SECONDS = 60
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
        self.losses, self.steps, self.waited, self.started = (
            torch.zeros(len(LOSSES), device=device),
            0,
            0.0,
            time.monotonic(),
        )

    def row(self, batch: int) -> Row:
        losses = {f"{name}_loss": loss / self.steps for name, loss in zip(LOSSES, self.losses.tolist(), strict=True)}
        seconds = time.monotonic() - self.started
        return losses | {"samples_per_second": self.steps * batch / seconds, "data_wait_share": self.waited / seconds}


class Loop:
    def __init__(
        self,
        learner: Learner,
        batches: Batches,
        data: TrainingData,
        schedule: Schedule,
        run: RunFolder,
        stamp: Checkpoint,
    ) -> None:
        self.learner, self.batches, self.data, self.schedule, self.run, self.stamp = (
            learner,
            batches,
            data,
            schedule,
            run,
            stamp,
        )
        self.config, self.rows = learner.config, list[Row]()
        self.saved = -math.inf
        self.val_frames = labelled_frames(data.val.clips, self.config.stride)
        self.step_pixels = self.config.batch * batches.sampler.side**2
        self.validation = (
            None if schedule.seconds else plan_validation(self.val_frames, schedule.steps * self.step_pixels)
        )
        """How many times, and on how many frames."""

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint["resume"]
        self.learner.restore(state, checkpoint["model"])
        self.rows, self.validation = state["rows"], state["validation"]
        self.schedule.started -= self.rows[-1]["seconds"]

    def announce(self, seconds_per_step: float) -> None:
        steps = self.schedule.expected_steps(seconds_per_step)
        self.validation = self.validation or plan_validation(self.val_frames, steps * self.step_pixels)
        times, frames = self.validation
        pixels = sum(clip.width * clip.height for clip, _ in evenly(self.val_frames, frames))
        if budget := self.schedule.seconds:
            self.schedule.reserved = min(pixels * INFERENCE_COST / self.step_pixels * seconds_per_step + 2, budget / 4)
            left = budget - self.schedule.elapsed
        else:
            left = (steps - self.learner.steps) * seconds_per_step * (1 + VALIDATION_SHARE)
        epochs = steps * self.config.batch / len(self.batches.sampler)
        checks = f", validating {times} time(s) on {frames:,} whole frames" if frames else ""
        say(f"This will take about {duration(max(left, 0))} for {epochs:.3g} epochs{checks}.")

    def train(self) -> None:
        learner, schedule, meter = self.learner, self.schedule, Meter(self.learner.device)
        first, timed = learner.steps, 0.0
        stream = load(self.batches, first, self.config.workers or 0, learner.device)
        reported = progress = schedule.progress(first)
        with catching_stop() as stop, closing(stream):
            while True:
                asked = time.monotonic()
                batch = next(stream)
                meter.waited += time.monotonic() - asked
                meter.losses += learner.step(batch, progress)
                meter.steps += 1
                if learner.steps - first in TIMED_STEPS:
                    meter.losses.tolist()  # Waits for the device.
                    if timed:
                        self.announce((time.monotonic() - timed) / (TIMED_STEPS[1] - TIMED_STEPS[0]))
                    timed = time.monotonic()
                progress, stopping = schedule.progress(learner.steps), stop.is_set()
                times = self.validation[0] if self.validation else 1
                validate = progress >= 1 or int(progress * times) > int(reported * times)
                due = int(progress * REPORTS) > int(reported * REPORTS) and learner.steps - first >= TIMED_STEPS[1]
                if validate or due or stopping or time.monotonic() - meter.started > LONGEST_SILENCE_SECONDS:
                    self.report(meter, progress, validate, stopping)
                    reported, meter = progress, Meter(learner.device)
                    if progress >= 1:
                        return
                    if stopping:
                        raise InputError(
                            f"Stopped and saved. Continue with `yolomg train --resume --out {self.run.path}`."
                        )

    def report(self, meter: Meter, progress: float, validate: bool, stopping: bool) -> None:
        steps = self.learner.steps
        row = {"step": steps, "epoch": steps * self.config.batch / len(self.batches.sampler)} | meter.row(
            self.config.batch
        )
        if not meter.losses.isfinite().all():
            kept = f" {self.run.last} holds the last good weights." if self.run.last.exists() else ""
            raise InputError(f"The loss is no longer finite by step {steps}.{kept} Try a lower rate.")
        say(
            f"{progress:4.0%}  epoch {row['epoch']:.2f}  box {row['box_loss']:.4f}  "
            f"objectness {row['objectness_loss']:.4f}  "
            f"{row['samples_per_second']:.0f} samples/s  waiting for data {row['data_wait_share']:.0%}"
        )
        self.rows.append(row)
        if validate:
            self.validate(row)
        row["seconds"] = self.schedule.elapsed
        if validate or stopping or time.monotonic() - self.saved > SAVE_SECONDS:
            resume = self.learner.state() | {"rows": self.rows, "validation": self.validation}
            self.save(self.run.last, {} if progress >= 1 else {"resume": resume})
            self.saved = time.monotonic()
        self.run.write_results(self.rows)
        if validate:
            plot_losses(self.rows, self.data.val.title, self.run.path / "losses.png")

    def validate(self, row: Row) -> None:
        """Score the averaged weights, and keep them as the best unless earlier ones scored higher."""
        _, count = self.validation or plan_validation(self.val_frames, 0)
        if not count:
            self.save(self.run.best, {})
            return
        detector = FrameDetector(self.learner.average.network, self.learner.device)
        results = list(detect_frames(detector, evenly(self.val_frames, count)))
        scores, val = score(results, None), self.data.val
        row.update(scores._asdict(), missing_videos=len(val.missing))
        say(
            f"      {val.title}: AP50 {scores.ap50:.3f}  AP50-95 {scores.ap50_95:.3f}  "
            f"precision {scores.precision:.3f}  recall {scores.recall:.3f}"
        )
        if scores.ap50 + scores.ap50_95 >= max(r["ap50"] + r["ap50_95"] for r in self.rows if "ap50" in r):
            self.save(self.run.best, {})
            plot_results(results, scores, self.data.cache, f"{self.data.cache.name}, {val.title}", self.run.path)

    def save(self, path: Path, extra: Checkpoint) -> None:
        confidence = next((row["confidence"] for row in reversed(self.rows) if "confidence" in row), DEFAULT_CONFIDENCE)
        entries = self.stamp | {"confidence": confidence, "step": self.learner.steps} | extra
        save_checkpoint(path, self.learner.average.network, entries)
