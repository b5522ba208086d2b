"""The precision-recall curve, and contact sheets of predictions beside their labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg.core import pictures
from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres, sides, window
from yolomg.core.detections import Detections
from yolomg.evaluation.results import Frames, Results
from yolomg.evaluation.scoring import Scores, Scoring

PANELS = 12
PANEL_WIDTH = 200


def plot_pr_curve(scoring: Scoring, scores: Scores, title: str, path: Path) -> None:
    figure = Figure(figsize=(6, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*scoring.curve(), label=f"AP50 {scores.ap50:.3f}")
    axes.plot(scores.recall, scores.precision, "o", label=f"confidence {scores.confidence:.2f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set_title(f"{title}\n{scores.frames:,} frames, IoU 0.5", parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


@dataclass(frozen=True)
class Sheets:
    frames: Frames
    results: Results
    scoring: Scoring

    def panel(self, image: int, subject: np.ndarray | None = None) -> Rgb:
        """Frame and map around `subject`, or else the first label, or else the best detection."""
        (clip, number), labels, found = self.frames[image], self.results.labels.of(image), self.results.found.of(image)
        if subject is None:
            subject = np.vstack([labels.xyxy, found.xyxy, [[0, 0, clip.width, clip.height]]])[0]
        region = window(centres(subject), max(int(2.5 * sides(subject).max()), 64), clip.width, clip.height)
        zoom, corner = PANEL_WIDTH / (region[2] - region[0]), np.tile(region[:2], 2)
        frame = pictures.magnified(clip.frame(number, region), PANEL_WIDTH)
        pictures.outline(frame, (labels.xyxy - corner) * zoom, pictures.LABEL)
        found = found.take(found.confidence >= self.scoring.confidence)
        notes = [f"{value:.2f}" for value in found.confidence]
        pictures.outline(frame, (found.xyxy - corner) * zoom, pictures.DETECTION, notes)
        motion = pictures.magnified(pictures.heat(clip.motion(number, region)), PANEL_WIDTH)
        return pictures.write(np.hstack([frame, motion]), f"{clip.name} frame {number}")

    def fair_sample(self, title: str) -> Rgb:
        """Evenly spaced frames of those with a label or a detection."""
        eventful = np.union1d(self.scoring.labels.image, self.scoring.found.image[: self.scoring.above])
        images = eventful if len(eventful) else np.arange(len(self.frames))
        picks = np.unique(np.linspace(0, len(images) - 1, PANELS).astype(int))
        return headed([self.panel(image) for image in images[picks]], f"{title}. Green: label. Red: detection.")

    def varied(self, table: Detections, rows: np.ndarray) -> list[Rgb]:
        """The first of these rows from each video, then the second from each, and so on."""
        seen, turns = Counter[int](), []
        for video in self.results.video[table.image[rows]].tolist():
            turns.append(seen[video])
            seen[video] += 1
        return [
            self.panel(table.image[row], table.xyxy[row]) for row in rows[np.argsort(turns, kind="stable")[:PANELS]]
        ]

    def worst(self, title: str) -> Rgb:
        scoring = self.scoring
        confidence = np.zeros(len(scoring.label_found))
        confidence[scoring.hits.label] = scoring.found.confidence[scoring.hits.detection]
        order = np.lexsort((-sides(scoring.labels.xyxy).prod(1), confidence))
        missed, alarms = order[~scoring.label_found[order]], scoring.false_alarms
        return pictures.stacked(
            [
                headed(
                    self.varied(scoring.labels, missed),
                    f"{title}. Misses (green), worst first: {len(missed):,} in all.",
                ),
                headed(
                    self.varied(scoring.found, alarms),
                    f"False alarms (red), most confident first: {len(alarms):,} in all.",
                ),
            ]
        )


def headed(panels: Sequence[Rgb], heading: str) -> Rgb:
    line = pictures.write(np.zeros((20, 6 * PANEL_WIDTH + 16, 3), np.uint8), heading)
    return pictures.stacked([line, pictures.sheet(panels, 3)]) if panels else line


def plot_results(sheets: Sheets, scores: Scores, title: str, folder: Path) -> None:
    plot_pr_curve(sheets.scoring, scores, title, folder / "pr_curve.png")
    pictures.save(sheets.fair_sample(title), folder / "predictions.jpg")
