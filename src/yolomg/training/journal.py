"""What a run leaves behind as it goes: its log, validation scores, plots and checkpoints."""

import math
import time
from pathlib import Path
from typing import Any

from yolomg.core.console import say
from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.errors import InputError
from yolomg.evaluation.detect import detect_frames
from yolomg.evaluation.plots import Sheets, plot_results
from yolomg.evaluation.results import Frames, with_labels
from yolomg.evaluation.scoring import Scoring
from yolomg.inference.frames import FrameDetector
from yolomg.inference.video_detector import InferenceConfig
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.training.data import TrainingData
from yolomg.training.folder import RunFolder
from yolomg.training.plots import Row, plot_losses
from yolomg.training.trainer import Trainer

SAVE_SECONDS = 60


class Journal:
    """Every process of the job calls it alike, and the leader writes."""

    def __init__(self, trainer: Trainer, data: TrainingData, run: RunFolder, stamp: dict[str, Any]) -> None:
        self.trainer, self.data, self.run, self.stamp, self.world = trainer, data, run, stamp, trainer.world
        self.rows = list[Row]()
        self.saved, self.progress = -math.inf, 0.0
        self.board: Any = None

    def add(self, row: Row, progress: float) -> None:
        """Raises before anything that is not finite can replace good weights."""
        finite = all(map(math.isfinite, row.values())) and self.trainer.is_finite()
        if self.world.all_max(not finite)[0]:
            kept = f" {self.run.last} holds the last good weights." if self.run.last.exists() else ""
            raise InputError(f"The loss is no longer finite by step {row['step']}.{kept} Try a lower rate.")
        say(
            f"{progress:4.0%}  epoch {row['epoch']:.2f}  box {row['box_loss']:.4f}  "
            f"objectness {row['objectness_loss']:.4f}  "
            f"{row['samples_per_second']:.4g} samples/s  waiting for data {row['data_wait_share']:.0%}"
        )
        self.rows.append(row)
        self.progress = progress

    def validate(self, frames: Frames) -> None:
        """Score the averaged weights, and keep them as the best unless earlier ones scored higher."""
        trainer, val = self.trainer, self.data.val
        if not frames:
            self.save(self.run.best, {})
            return
        self.world.broadcast_weights(trainer.average.network)
        detector = FrameDetector(trainer.average.network, trainer.device, trainer.config.size)
        results = with_labels(frames, detect_frames(InferenceConfig(detector), frames, self.world))
        scoring = Scoring(results, "strict", None)
        scores = scoring.scores()
        self.rows[-1].update(scores._asdict(), missing_videos=len(val.missing))
        say(
            f"      {val.title}: AP50 {scores.ap50:.3f}  AP50-95 {scores.ap50_95:.3f}  "
            f"precision {scores.precision:.3f}  recall {scores.recall:.3f}"
        )
        best = max(row["ap50"] + row["ap50_95"] for row in self.rows if "ap50" in row)
        if self.world.is_main and scores.ap50 + scores.ap50_95 >= best:
            self.save(self.run.best, {})
            plot_results(Sheets(frames, results, scoring), scores, f"{self.data.name}, {val.title}", self.run.path)

    def mark_best_finished(self) -> None:
        load_checkpoint(self.run.best, self.trainer.network.architecture.own_code).model_copy(
            update={"progress": 1}
        ).save(self.run.best)

    def save_last(self, schedule: dict[str, Any] | None, seconds: float) -> None:
        """`schedule` is what resuming needs besides the trainer and the rows. It is None once the run is over."""
        self.rows[-1]["seconds"] = seconds
        self.save(self.run.last, {"resume": self.trainer.state() | {"rows": self.rows} | schedule} if schedule else {})
        self.saved = time.monotonic()

    def write(self, schedule: dict[str, Any] | None, seconds: float, urgent: bool) -> None:
        self.rows[-1]["seconds"] = seconds
        if not self.world.is_main:
            return
        self.run.write_results(self.rows)
        if not schedule:
            self.mark_best_finished()
        if urgent or time.monotonic() - self.saved > SAVE_SECONDS:
            self.save_last(schedule, seconds)
        if "ap50" in self.rows[-1] or not schedule:
            plot_losses(self.rows, self.data.val.title, self.run.path / "losses.png")
        if self.trainer.config.tensorboard:
            self.show_on_board(self.rows[-1])

    def show_on_board(self, row: Row) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self.board = self.board or SummaryWriter(str(self.run.path / "tensorboard"), purge_step=int(row["step"]))
        for key, value in row.items():
            self.board.add_scalar(key, value, row["step"])
        self.board.flush()

    def save(self, path: Path, extra: dict[str, Any]) -> None:
        confidence = next((row["confidence"] for row in reversed(self.rows) if "confidence" in row), DEFAULT_CONFIDENCE)
        entries = self.stamp | {"confidence": confidence, "step": self.trainer.steps, "progress": self.progress} | extra
        if self.world.is_main:
            network = self.trainer.average.network
            Checkpoint(architecture=network.architecture, model=network.state_dict(), **entries).save(path)
