"""Keeps last.pt and state.json fresh, and decides which weights are best.pt."""

import json
import time
from contextlib import suppress
from typing import Any

import numpy as np

from yolomg.core.console import say
from yolomg.core.files import write_atomically
from yolomg.core.runs import STATE, Row
from yolomg.evaluation.validation import ValidationCounts, clearly_better
from yolomg.model.checkpoint import Checkpoint, RunProvenance, read_checkpoint
from yolomg.training.loop import Callback, Loop
from yolomg.training.run.folder import Run
from yolomg.training.validator import ValidationResult

SAVE_SECONDS = 60


def keeps_its_place(earlier: ValidationCounts, later: ValidationCounts, is_final: bool) -> bool:
    """Says whether the earlier weights stay as best.pt.

    During a run a higher score is enough, but against the final weights they must be clearly better.
    """
    if is_final:
        return clearly_better(earlier, later)
    every_video = np.ones((1, len(later.by_centre.targets)))
    comparable = np.array_equal(earlier.by_centre.targets, later.by_centre.targets)
    return comparable and bool(earlier.quality(every_video)[0] > later.quality(every_video)[0])


class Checkpointer(Callback):
    def __init__(self, run: Run, provenance: RunProvenance) -> None:
        self.run, self.provenance, self.saved = run, provenance, time.monotonic()
        self.status: dict[str, Any] = {"state": "running"}

    def on_start(self, loop: Loop) -> None:
        if not loop.trainer.steps:  # So that a run can be resumed however early it is killed.
            self.save_last(loop)
        self.save_status()

    def before_validation(self, loop: Loop) -> None:
        if not loop.finished:  # A job may be killed before validation ends.
            self.save_last(loop)

    def on_report(self, loop: Loop, row: Row) -> None:
        if validation := loop.validation_result:
            self.choose_best(loop, validation)
        elif loop.finished:
            self.checkpoint(loop).save(self.run.best)
            say(
                f"Without validation, the threshold stays at {self.provenance.start_confidence:g}, which was not "
                "chosen for these weights. Add a val split to choose one, or give `predict` a --confidence."
            )
        if validation or loop.finished or loop.stopping or time.monotonic() - self.saved > SAVE_SECONDS:
            self.save_last(loop)
        self.status["state"] = loop.status
        self.save_status()

    def on_end(self, loop: Loop) -> None:
        if self.status["state"] == "running":
            self.status["state"] = loop.status
            with suppress(OSError):  # A full disk may be why it failed.
                self.save_status()

    def save_status(self) -> None:
        write_atomically(self.run.path / STATE, [json.dumps(self.status).encode()])

    def choose_best(self, loop: Loop, validation: ValidationResult) -> None:
        """Saves the weights as best.pt if they beat it. The file holds its own counts, so a resume chooses alike."""
        best = read_checkpoint(self.run.best) if self.run.best.exists() else None
        earlier = ValidationCounts.from_json(best.validation) if best and best.validation else None
        if not (best and earlier and keeps_its_place(earlier, validation.counts, loop.finished)):
            self.checkpoint(loop, validation=validation.counts.to_json()).save(self.run.best)
            validation.plot(self.run.path)
        elif loop.finished:
            best.model_copy(update={"progress": 1.0}).save(self.run.best)
            self.status["best_step"] = best.step
            say(f"The weights of epoch {loop.epochs(best.step):.2f} are clearly better than the last, and are best.pt.")

    def save_last(self, loop: Loop) -> None:
        self.checkpoint(loop, resume=None if loop.finished else loop.state()).save(self.run.last)
        self.saved = time.monotonic()

    def checkpoint(self, loop: Loop, **more: Any) -> Checkpoint:
        network = loop.trainer.average.network
        thresholds = [report.scores["confidence"] for report in loop.reports if report.scores]
        return Checkpoint(
            architecture=network.architecture,
            model=network.state_dict(),
            confidence=thresholds[-1] if thresholds else self.provenance.start_confidence,
            step=loop.trainer.steps,
            progress=loop.progress,
            **dict(self.provenance),
            **more,
        )
