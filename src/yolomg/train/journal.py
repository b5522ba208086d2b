"""What a run leaves behind as it goes: its log, validation scores, plots and checkpoints."""

import math
import time
from pathlib import Path
from typing import Any

from yolomg.console import say
from yolomg.detect.detections import DEFAULT_CONFIDENCE
from yolomg.detect.frames import FrameDetector
from yolomg.detect.watcher import Method
from yolomg.errors import InputError
from yolomg.evaluate.detect import detect_frames
from yolomg.evaluate.plots import Sheets, plot_results
from yolomg.evaluate.results import Frames, with_labels
from yolomg.evaluate.scoring import Scoring
from yolomg.model.checkpoint import Checkpoint, save_checkpoint
from yolomg.train.folder import RunFolder
from yolomg.train.learner import Learner
from yolomg.train.plots import Row, plot_losses
from yolomg.train.prepare import TrainingData

SAVE_SECONDS = 60


class Journal:
    """Every process of the team calls it alike, and the leader writes."""

    def __init__(self, learner: Learner, data: TrainingData, run: RunFolder, stamp: Checkpoint) -> None:
        self.learner, self.data, self.run, self.stamp, self.team = learner, data, run, stamp, learner.team
        self.rows = list[Row]()
        self.saved = -math.inf
        self.board: Any = None

    def add(self, row: Row, progress: float) -> None:
        """Raises before anything that is not finite can replace good weights."""
        finite = all(map(math.isfinite, row.values())) and self.learner.is_finite()
        if self.team.greatest(not finite)[0]:
            kept = f" {self.run.last} holds the last good weights." if self.run.last.exists() else ""
            raise InputError(f"The loss is no longer finite by step {row['step']}.{kept} Try a lower rate.")
        say(
            f"{progress:4.0%}  epoch {row['epoch']:.2f}  box {row['box_loss']:.4f}  "
            f"objectness {row['objectness_loss']:.4f}  "
            f"{row['samples_per_second']:.4g} samples/s  waiting for data {row['data_wait_share']:.0%}"
        )
        self.rows.append(row)

    def validate(self, frames: Frames) -> None:
        """Score the averaged weights, and keep them as the best unless earlier ones scored higher."""
        learner, val = self.learner, self.data.val
        if not frames:
            self.save(self.run.best, {})
            return
        self.team.copy_leaders(learner.average.network)
        detector = FrameDetector(learner.average.network, learner.device, learner.config.size)
        results = with_labels(frames, detect_frames(Method(detector), frames, self.team))
        scoring = Scoring(results, "strict", None)
        scores = scoring.scores()
        self.rows[-1].update(scores._asdict(), missing_videos=len(val.missing))
        say(
            f"      {val.title}: AP50 {scores.ap50:.3f}  AP50-95 {scores.ap50_95:.3f}  "
            f"precision {scores.precision:.3f}  recall {scores.recall:.3f}"
        )
        best = max(row["ap50"] + row["ap50_95"] for row in self.rows if "ap50" in row)
        if self.team.leads and scores.ap50 + scores.ap50_95 >= best:
            self.save(self.run.best, {})
            plot_results(
                Sheets(frames, results, scoring), scores, f"{self.data.cache.name}, {val.title}", self.run.path
            )

    def save_last(self, schedule: dict[str, Any] | None, seconds: float) -> None:
        """`schedule` is what resuming needs besides the learner and the rows. It is None once the run is over."""
        self.rows[-1]["seconds"] = seconds
        self.save(self.run.last, {"resume": self.learner.state() | {"rows": self.rows} | schedule} if schedule else {})
        self.saved = time.monotonic()

    def write(self, schedule: dict[str, Any] | None, seconds: float, urgent: bool) -> None:
        self.rows[-1]["seconds"] = seconds
        if not self.team.leads:
            return
        self.run.write_results(self.rows)
        if urgent or time.monotonic() - self.saved > SAVE_SECONDS:
            self.save_last(schedule, seconds)
        if "ap50" in self.rows[-1] or not schedule:
            plot_losses(self.rows, self.data.val.title, self.run.path / "losses.png")
        if self.learner.config.tensorboard:
            self.show_on_board(self.rows[-1])

    def show_on_board(self, row: Row) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.board = self.board or SummaryWriter(str(self.run.path / "tensorboard"), purge_step=int(row["step"]))
        for key, value in row.items():
            self.board.add_scalar(key, value, row["step"])
        self.board.flush()

    def save(self, path: Path, extra: Checkpoint) -> None:
        confidence = next((row["confidence"] for row in reversed(self.rows) if "confidence" in row), DEFAULT_CONFIDENCE)
        entries = self.stamp | {"confidence": confidence, "step": self.learner.steps} | extra
        if self.team.leads:
            save_checkpoint(path, self.learner.average.network, entries)
