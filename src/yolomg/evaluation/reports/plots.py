"""Draws the precision-recall curve, and contact sheets of predictions beside their labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from yolomg.core import pictures
from yolomg.core.arrays import Boxes, Rgb, evenly_spaced
from yolomg.core.boxes import centres, sides, window
from yolomg.core.detections import Found
from yolomg.evaluation.metrics import mistakes
from yolomg.evaluation.metrics.scored_frames import Frames
from yolomg.evaluation.metrics.scoring import Scores, Scoring, places_in_groups

PANELS = 12
PANEL_WIDTH = 200
SHEET_WIDTH = 6 * PANEL_WIDTH + 16
SWARM = 5
"""With this many targets in a typical frame, a close-up of one would hide what happened to the rest."""
SWARM_PANELS = 4
MISS: pictures.Colour = (255, 220, 0)
EXCUSED: pictures.Colour = (90, 170, 255)


def plot_pr_curve(scoring: Scoring, scores: Scores, title: str, path: Path) -> None:
    figure = Figure(figsize=(6, 4.8), layout="constrained")
    axes = figure.subplots()
    axes.plot(*scoring.curve(), label=f"AP {scoring.ap(scoring.outcomes):.3f}")
    axes.plot(scores.recall, scores.precision, "o", label=f"confidence {scores.confidence:.2f}")
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1.02), ylim=(0, 1.02))
    axes.set_title(f"{title}\n{scores.frames:,} frames, {scoring.criterion.title}", parse_math=False)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)


def with_heading(panels: Sequence[Rgb], heading: str, columns: int = 3) -> Rgb:
    line = pictures.write(np.zeros((20, SHEET_WIDTH, 3), np.uint8), heading)
    return pictures.stacked([line, pictures.sheet(panels, columns)]) if panels else line


@dataclass(frozen=True)
class ContactSheets:
    frames: Frames
    scoring: Scoring

    def close_up(self, image: int, subject: Boxes | None = None, kind: str = "") -> Rgb:
        """Draws the frame and its map around `subject`, or else the first label, or else the best detection."""
        clip, number = self.frames[image]
        labels, found = self.scoring.scored.labels.of(image), self.scoring.scored.found.of(image)
        if subject is None:
            subject = np.vstack([labels.xyxy, found.xyxy, [[0, 0, clip.width, clip.height]]])[0]
        region = window(centres(subject), max(int(2.5 * sides(subject).max()), 64), clip.width, clip.height)
        zoom, corner = PANEL_WIDTH / (region[2] - region[0]), np.tile(region[:2], 2)
        frame = pictures.magnified(clip.frame(number, region), PANEL_WIDTH)
        pictures.outline(frame, (self.scoring.scored.excused.of(image).xyxy - corner) * zoom, EXCUSED)
        pictures.outline(frame, (labels.xyxy - corner) * zoom, pictures.LABEL)
        found = found.take(found.confidence >= self.scoring.confidence)
        notes = [f"{value:.2f}" for value in found.confidence]
        pictures.outline(frame, (found.xyxy - corner) * zoom, pictures.DETECTION, notes)
        motion = pictures.magnified(pictures.heat(clip.strength(number, region)), PANEL_WIDTH)
        if kind:
            pictures.outline(motion, (subject[None] - corner) * zoom, MISS)
            pictures.write(motion, kind, (0, len(motion) - 16), MISS)
        return pictures.write(np.hstack([frame, motion]), f"{clip.name} frame {number}")

    def overview(self, image: int, width: int) -> Rgb:
        """Draws the whole frame, with each box coloured as found, missed or false."""
        (clip, number), scoring = self.frames[image], self.scoring
        here, alarms = scoring.labels.image == image, scoring.found.take(scoring.false_alarms)
        groups = {
            "found": (scoring.labels.xyxy[here & scoring.label_found], pictures.LABEL),
            "missed": (scoring.labels.xyxy[here & ~scoring.label_found], MISS),
            "false": (alarms.xyxy[alarms.image == image], pictures.DETECTION),
        }
        frame, zoom = pictures.magnified(clip.frame(number), width), width / clip.width
        pictures.outline(frame, self.scoring.scored.excused.of(image).xyxy * zoom, EXCUSED)
        for boxes, colour in groups.values():
            pictures.outline(frame, boxes * zoom + [-1, -1, 1, 1], colour)
        counts = ", ".join(f"{len(boxes)} {name}" for name, (boxes, _) in groups.items())
        return pictures.write(frame, f"{clip.name} frame {number}: {counts}")

    def fair_sample(self, title: str) -> Rgb:
        """Draws a sheet of evenly spaced frames, from those with a label or a detection."""
        crowded, targets = np.unique(self.scoring.labels.image, return_counts=True)
        if len(crowded) and np.median(targets) >= SWARM:
            columns = 1 if self.frames[crowded[0]][0].width > SHEET_WIDTH else 2
            panels = [
                self.overview(image, SHEET_WIDTH // columns - 8)
                for image in evenly_spaced(crowded, SWARM_PANELS).tolist()
            ]
            return with_heading(panels, f"{title}. Green: found. Yellow: missed. Red: false alarm.", columns)
        eventful = np.union1d(crowded, self.scoring.found.image[: self.scoring.above])
        images = evenly_spaced(eventful if len(eventful) else np.arange(len(self.frames)), PANELS).tolist()
        return with_heading([self.close_up(image) for image in images], f"{title}. Green: label. Red: detection.")

    def of_mistakes(self, boxes: Found, made: mistakes.Mistakes, heading: str) -> Rgb:
        """Draws the worst mistake of each kind from each video, then the second worst, and so on."""
        boxes, kind = boxes.take(made.rows), np.unique(made.kinds.astype(str), return_inverse=True)[1]
        turn_in_video = places_in_groups(kind * self.scoring.scored.videos + self.scoring.scored.video[boxes.image])
        order = np.argsort(turn_in_video, kind="stable")
        picks = order[np.argsort(places_in_groups(kind[order]), kind="stable")[:PANELS]]
        panels = [self.close_up(boxes.image[row], boxes.xyxy[row], made.kinds[row]) for row in np.sort(picks)]
        counts = ", ".join(f"{count:,} {name}" for name, count in made.counts().items())
        return with_heading(panels, f"{heading}: {counts or 'none'}.")

    def worst(self, title: str) -> Rgb:
        scoring = self.scoring
        misses = self.of_mistakes(scoring.labels, mistakes.misses(scoring), f"{title}. Misses (green), worst first")
        alarms = self.of_mistakes(scoring.found, mistakes.false_alarms(scoring), "False alarms (red), worst first")
        return pictures.stacked([misses, alarms])


def plot_curve_and_sample(sheets: ContactSheets, scores: Scores, title: str, folder: Path) -> None:
    plot_pr_curve(sheets.scoring, scores, title, folder / "pr_curve.png")
    pictures.save(sheets.fair_sample(title), folder / "predictions.jpg")
