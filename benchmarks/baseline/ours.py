"""Trains one of our recipes as it ships, and keeps snapshots: python ours.py CACHE OUT RECIPE MINUTES SHARE...

The clock is the run's own, so it includes our set-up and validation.
"""

import json
import shutil
import sys
import time
from pathlib import Path

import torch

import yolomg
from yolomg.cli.options import leave_the_cores_to_torch
from yolomg.core.memory import keep_freed_memory
from yolomg.training.run.checkpointer import Checkpointer


def train(cache: str, out: Path, recipe: str, minutes: float, shares: list[float]) -> None:
    snapshots, on_report = [], Checkpointer.on_report

    def keep(checkpointer: Checkpointer, loop, row) -> None:
        on_report(checkpointer, loop, row)
        is_due = len(snapshots) < len(shares) - 1 and loop.progress >= shares[len(snapshots)]
        if is_due or loop.finished:
            file = out / f"snapshot-{len(snapshots)}.pt"
            if loop.finished:
                shutil.copy(checkpointer.run.best, file)
            else:
                checkpointer.checkpoint(loop).save(file)
            spent = {"minutes": (time.monotonic() - wall) / 60, "cpu_minutes": (time.process_time() - cpu) / 60}
            snapshots.append({"file": file.name, **spent, "samples": loop.trainer.steps * loop.config.step_samples})

    Checkpointer.on_report = keep
    start_training = yolomg.train  # Imports are not timed, here or for the rival.
    wall, cpu = time.monotonic(), time.process_time()
    start_training(cache, recipe=recipe, out=out, minutes=minutes, seed=0, device="cpu", workers=0)
    (out / "snapshots.json").write_text(json.dumps(snapshots))
    (out / "versions.json").write_text(json.dumps({"torch": torch.__version__}))


if __name__ == "__main__":
    keep_freed_memory()  # These two are what the `yolomg train` command does.
    leave_the_cores_to_torch()
    cache, out, recipe, minutes, *shares = sys.argv[1:]
    train(cache, Path(out), recipe, float(minutes), list(map(float, shares)))
