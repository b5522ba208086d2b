"""A run's folder: its settings, results and weights."""

import csv
import io
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from yolomg.core.errors import InputError
from yolomg.core.files import TEMPORARY, write_atomically
from yolomg.training.plots import Row

COLUMNS = (
    *("step", "epoch", "seconds", "box_loss", "objectness_loss", "class_loss", "samples_per_second", "data_wait_share"),
    *("ap50", "ap50_95", "precision", "recall", "false_alarms_per_frame", "confidence", "frames", "missing_videos"),
    "ap_centre",
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def best(self) -> Path:
        return self.path / "weights" / "best.pt"

    @property
    def last(self) -> Path:
        return self.path / "weights" / "last.pt"

    def require_unused(self) -> None:
        if self.path.exists() and (not self.path.is_dir() or any(self.path.iterdir())):
            raise InputError(
                f"{self.path}: already in use, and runs are never overwritten. Name a new --out, or add --resume."
            )

    def clear_if_unsaved(self) -> None:
        """Undo the start of a run that was killed before it saved `last.pt`."""
        weights, config = self.best.parent, self.path / "config.yaml"
        # A finished run has plotted its losses, whatever its owner has since done with the weights.
        if not weights.is_dir() or (self.path / "losses.png").exists():
            return
        started = config.is_file() and b"\n  yolomg: " in config.read_bytes()
        if started and all(path == self.best or path.match(TEMPORARY) for path in weights.iterdir()):
            for name in ("weights", "tensorboard"):
                shutil.rmtree(self.path / name, ignore_errors=True)
            for name in ("config.yaml", "train_batch.jpg", "results.csv", "pr_curve.png", "predictions.jpg"):
                (self.path / name).unlink(missing_ok=True)

    def start(self, description: dict[str, Any]) -> None:
        try:
            self.best.parent.mkdir(parents=True)
        except FileExistsError:
            raise InputError(f"{self.path}: another run has just started there. Name a new --out.") from None
        write_atomically(
            self.path / "config.yaml", [yaml.safe_dump(description, sort_keys=False, allow_unicode=True).encode()]
        )

    def write_results(self, rows: list[Row]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows({key: round(value, 6) for key, value in row.items()} for row in rows)
        write_atomically(self.path / "results.csv", [text.getvalue().encode()])
