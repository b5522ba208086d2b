"""A run's folder: its settings, results and weights."""

import csv
import os
import shutil
from pathlib import Path

import yaml

from yolomg.core.errors import InputError
from yolomg.core.files import TEMPORARY, write_atomically
from yolomg.model.checkpoint import RunProvenance, read_checkpoint
from yolomg.training.config import TrainConfig
from yolomg.training.run.history import Report

IN_CONFIG_YAML = {"config", "motion", "dataset", "cache", "classes", "splits", "versions", "code", "caches"}


class Run(os.PathLike[str]):
    """It stands for its folder wherever a path or weights are asked for."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def __fspath__(self) -> str:
        return str(self.path)

    __str__ = __fspath__

    def __repr__(self) -> str:
        return f"Run({str(self)!r})"

    @property
    def best(self) -> Path:
        return self.path / "weights" / "best.pt"

    @property
    def last(self) -> Path:
        return self.path / "weights" / "last.pt"

    @property
    def finished(self) -> bool:
        return self.last.exists() and not read_checkpoint(self.last).resume

    @property
    def config(self) -> TrainConfig:
        """Every setting, with those that were left open filled in."""
        return TrainConfig(**yaml.safe_load((self.path / "config.yaml").read_bytes())["config"])

    @property
    def history(self) -> list[Report]:
        """The rows of results.csv."""
        path = self.path / "results.csv"
        rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines() if path.exists() else [])
        return [Report.from_row({key: float(text) for key, text in row.items() if text}) for row in rows]


def require_unused(run: Run) -> None:
    if run.path.exists() and (not run.path.is_dir() or any(run.path.iterdir())):
        raise InputError(f"{run}: already in use, and runs are never overwritten. Name a new --out, or add --resume.")


def clear_if_unsaved(run: Run) -> None:
    """Undo the start of a run that was killed before it saved `last.pt`."""
    weights, config = run.best.parent, run.path / "config.yaml"
    # A finished run has plotted its losses, whatever its owner has since done with the weights.
    if not weights.is_dir() or (run.path / "losses.png").exists():
        return
    started = b"\n  yolomg: " in config.read_bytes() if config.is_file() else list(run.path.rglob("*")) == [weights]
    if started and all(path == run.best or path.match(TEMPORARY) for path in weights.iterdir()):
        for name in ("weights", "tensorboard"):
            shutil.rmtree(run.path / name, ignore_errors=True)
        for name in ("config.yaml", "train_batch.jpg", "results.csv", "pr_curve.png", "predictions.jpg"):
            (run.path / name).unlink(missing_ok=True)


def create(run: Run, provenance: RunProvenance) -> None:
    try:
        run.best.parent.mkdir(parents=True)
    except FileExistsError:
        raise InputError(f"{run}: another run has just started there. Name a new --out.") from None
    description = provenance.model_dump(include=IN_CONFIG_YAML, exclude_none=True)
    text = yaml.safe_dump(description, sort_keys=False, allow_unicode=True)
    write_atomically(run.path / "config.yaml", [text.encode()])
