"""Prints a run's progress, and writes its results.csv and plots."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg.core import pictures
from yolomg.core.console import duration, say
from yolomg.core.files import write_atomically
from yolomg.core.runs import RESULTS, Row
from yolomg.core.tables import Table
from yolomg.motion.levels import Rest, strength
from yolomg.samples.sample import Sample
from yolomg.training.loop import Callback, Estimate, Loop
from yolomg.training.run.folder import Run
from yolomg.training.run.history import ProgressReport

APS = {"ap50": "AP50", "ap50_95": "AP50-95", "ap_centre": "AP by centre"}


class Reporter(Callback):
    def __init__(self, run: Run, validated_on: str) -> None:
        self.run, self.validated_on = run, validated_on

    def on_start(self, loop: Loop) -> None:
        say(f"Writing to {self.run}.")
        if not loop.trainer.steps:
            plot_batch(loop.batches.images(0), loop.batches.sampler.rest, self.run.path / "train_batch.jpg")

    def on_estimate(self, estimate: Estimate) -> None:
        times, frames = estimate.validations, estimate.validated_frames
        checks = f", validating {times} time(s) on {frames:,} whole frames" if frames else ""
        say(f"This will take about {duration(estimate.seconds_left)} for {estimate.epochs:.3g} epochs{checks}.")

    def on_refit(self, steps: int) -> None:
        say(f"      Blended with the starting weights. The head learns its boxes again, for up to {steps} step(s).")

    def on_mining(self, false_alarms: int, frames: int) -> None:
        say(f"      hard negatives: {false_alarms:,} more from {frames:,} frames")

    def on_report(self, loop: Loop, row: Row) -> None:
        report, validation = loop.reports[-1], loop.validation_result
        losses = "".join(f"{name} {report.losses[name]:.4f}  " for name in active_terms(loop.reports))
        say(
            f"{loop.progress:4.0%}  epoch {report.epoch:.2f}  {losses}"
            f"{report.samples_per_second:.4g} samples/s  waiting for data {report.data_wait_share:.0%}"
        )
        if validation:
            titles = APS | {"precision": "precision", "recall": "recall", "confidence": "at confidence"}
            scores = "  ".join(f"{title} {report.scores[key]:.3f}" for key, title in titles.items())
            by_centre = validation.sheets.scoring.criterion.iou is None
            say(f"      {self.validated_on}: {scores}{', by centre' if by_centre else ''}")
            if not validation.chose_threshold:
                say(
                    f"      Too little was found to choose a threshold, so it stays at {report.scores['confidence']:g}."
                )
        write_atomically(self.run.path / RESULTS, [Table.of([one.row() for one in loop.reports]).csv().encode()])
        if validation or loop.finished:
            plot_losses(loop.reports, self.validated_on, self.run.path / "losses.png")


def active_terms(reports: Sequence[ProgressReport]) -> list[str]:
    """Returns the loss terms, without those that have always been 0, as the class loss is with one class."""
    return [name for name in reports[-1].losses if any(report.losses.get(name) for report in reports)]


def plot_losses(reports: Sequence[ProgressReport], validated_on: str, path: Path) -> None:
    rows = [report.row() for report in reports]
    panels = {f"{name.capitalize()} loss": [f"{name}_loss"] for name in active_terms(reports) or reports[-1].losses}
    if any(report.scores for report in reports):
        panels[f"Validation: {validated_on}"] = list(APS)
    figure = Figure(figsize=(4.2 * len(panels), 3.6), layout="constrained")
    for axes, (title, keys) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for key in keys:
            epochs, values = ([row[column] for row in rows if row.get(key) is not None] for column in ("epoch", key))
            axes.plot(epochs, values, "o-" if key in APS else ".-", label=APS.get(key))
        lowest = min(row[key] for row in rows for key in keys if row.get(key) is not None)
        axes.set(xlabel="Epoch", xlim=(0, None), ylim=(0 if lowest >= 0 else None, None))
        axes.set_title(title, parse_math=False)
        axes.grid(alpha=0.3)
        if len(keys) > 1:
            axes.legend()
    figure.savefig(path, dpi=110)


def plot_batch(images: Sequence[Sample], rest: Rest, path: Path, width: int = 384) -> None:
    panels = []
    for image in images[:8]:
        boxes = image.boxes * width / image.frame.shape[1]
        motion = pictures.heat(strength(image.motion, rest))
        pair = (pictures.magnified(picture, width) for picture in (image.frame[..., :3], motion))
        panels.append(np.hstack([pictures.outline(picture, boxes, pictures.LABEL) for picture in pair]))
    pictures.save(pictures.sheet(panels, 2), path)
