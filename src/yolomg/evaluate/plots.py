"""The precision-recall curve, and a sheet of predictions beside their labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg import pictures
from yolomg.arrays import Rgb
from yolomg.boxes import centres, sides, window
from yolomg.cache.reader import Cache, Clip
from yolomg.evaluate.strict import Curve, FrameResult, Scores

PANELS = 12
PANEL_WIDTH = 200


def plot_pr_curve(results: Sequence[FrameResult], scores: Scores, title: str, path: Path) -> None:
    curve, figure = Curve.of(results), Figure(figsize=(6, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(curve.hits / max(curve.targets, 1), curve.hits / curve.detections, label=f"AP50 {scores.ap50:.3f}")
    axes.plot(scores.recall, scores.precision, "o", label=f"confidence {scores.confidence:.2f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set_title(f"{title}\n{scores.frames:,} frames, IoU 0.5", parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def prediction_panel(clip: Clip, result: FrameResult, confidence: float) -> Rgb:
    """Frame and map around the first label, or else around the best detection."""
    shown = result.found.confidence >= confidence
    subjects = np.vstack([result.boxes, result.found.xyxy, [[0, 0, clip.width, clip.height]]])
    region = window(centres(subjects[0]), max(int(2.5 * sides(subjects[0]).max()), 64), clip.width, clip.height)
    zoom, corner = PANEL_WIDTH / (region[2] - region[0]), np.tile(region[:2], 2)
    frame = pictures.magnified(clip.frame(result.frame, region), PANEL_WIDTH)
    pictures.outline(frame, (result.boxes - corner) * zoom, pictures.LABEL)
    notes = [f"{value:.2f}" for value in result.found.confidence[shown]]
    pictures.outline(frame, (result.found.xyxy[shown] - corner) * zoom, pictures.DETECTION, notes)
    motion = pictures.magnified(pictures.heat(clip.motion(result.frame, region)), PANEL_WIDTH)
    return pictures.write(np.hstack([frame, motion]), f"{clip.name} frame {result.frame}")


def plot_predictions(results: Sequence[FrameResult], cache: Cache, confidence: float, title: str, path: Path) -> None:
    """Evenly spaced frames of those with a label or a detection: a fair sample, not the best."""
    eventful = [r for r in results if len(r.boxes) or (r.found.confidence >= confidence).any()] or results
    picks = np.unique(np.linspace(0, len(eventful) - 1, PANELS).astype(int))
    page = pictures.sheet([prediction_panel(cache[eventful[i].video], eventful[i], confidence) for i in picks], 3)
    legend = pictures.write(np.zeros((20, page.shape[1], 3), np.uint8), f"{title}. Green: label. Red: detection.")
    pictures.save(pictures.stacked([legend, page]), path)


def plot_results(results: Sequence[FrameResult], scores: Scores, cache: Cache, title: str, folder: Path) -> None:
    plot_pr_curve(results, scores, title, folder / "pr_curve.png")
    plot_predictions(results, cache, scores.confidence, title, folder / "predictions.jpg")
