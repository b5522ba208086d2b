"""Scores the averaged weights on the same validation frames in every run, so that runs can be ranked."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolomg.core.arrays import evenly_spaced
from yolomg.core.detections import DEFAULT_CONFIDENCE
from yolomg.core.distributed import World
from yolomg.evaluation.detect import detect_frames
from yolomg.evaluation.metrics.matching import CENTRE, IOU_50
from yolomg.evaluation.metrics.scored_frames import by_clip, labelled_frames, with_labels
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.reports.plots import ContactSheets, plot_curve_and_sample
from yolomg.evaluation.validation import LEAST_THRESHOLD, THRESHOLDS, ValidationCounts, stable_threshold
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.video_detector import InferenceConfig
from yolomg.training.config import TrainConfig
from yolomg.training.data import TrainingData
from yolomg.training.schedule import INFERENCE_COST, VALIDATION_SHARE

MOST_VALIDATIONS = 10
FEWEST_WITH_TARGETS = 8


@dataclass(frozen=True)
class ValidationResult:
    """Holds the scores of one validation, and what is needed to plot it."""

    counts: ValidationCounts
    scores: dict[str, float]
    sheets: ContactSheets
    title: str
    chose_threshold: bool

    def plot(self, folder: Path) -> None:
        plot_curve_and_sample(self.sheets, self.sheets.scoring.scores(), self.title, folder)


def spread_over(sizes: list[int], count: int) -> np.ndarray:
    """Picks `count` positions from groups that lie end to end, about as many from each however long it is."""
    starts, chosen = np.cumsum([0, *sizes]), [np.empty(0, int)]
    for place, group in enumerate(np.argsort(sizes, kind="stable")):
        chosen.append(starts[group] + evenly_spaced(np.arange(sizes[group]), math.ceil(count / (len(sizes) - place))))
        count -= len(chosen[-1])
    return np.sort(np.concatenate(chosen))


class Validator:
    def __init__(self, data: TrainingData, config: TrainConfig, start_confidence: float = DEFAULT_CONFIDENCE) -> None:
        """`start_confidence` is the threshold until a validation earns another."""
        self.data, self.config, self.start_confidence = data, config, start_confidence
        caches = data.caches if data.can_validate(config) else []
        groups = [labelled_frames(part.val.clips, 1) for part in caches]
        every = [pair for group in groups for pair in group]
        with_target = np.flatnonzero([len(clip.labels.of(frame)[0]) for clip, frame in every])
        positions = spread_over([len(group) for group in groups], config.val_frames)
        if not np.isin(positions, with_target).any():
            positions = np.union1d(positions, evenly_spaced(with_target, FEWEST_WITH_TARGETS))
        self.frames = [every[position] for position in positions]
        sizes = [(clip.width, clip.height) for clip, _ in self.frames]
        zooms = [config.size / max(size) if config.size else 1 for size in sizes]
        self.cost = INFERENCE_COST * sum(w * h * zoom**2 for (w, h), zoom in zip(sizes, zooms, strict=True))
        """One validation takes as long as training on this many pixels."""

    def affordable(self, training_pixels: float) -> int:
        """Returns how often a run of this length validates."""
        times = VALIDATION_SHARE * training_pixels // self.cost if self.frames else 1
        return self.config.validations or int(np.clip(times, 1, MOST_VALIDATIONS))

    def threshold(self, counts: ValidationCounts) -> float | None:
        """Returns the threshold that a validation chooses, or None if too little was found to choose one."""
        if self.config.false_alarms is None:
            return stable_threshold(counts)
        clips = by_clip(self.frames)
        false_alarms = counts.by_centre.detections - counts.by_centre.hits
        lengths = np.array([len(numbers) for numbers in clips.values()])
        allowed = np.ones(len(THRESHOLDS), bool)
        for part in self.data.caches:
            own = np.array([any(clip is other for other in part.val.clips) for clip in clips])
            allowed &= false_alarms[own].sum(0) <= self.config.false_alarms * lengths[own].sum()
        lowest = float(THRESHOLDS[allowed].min(initial=1))
        # Weights that find nothing meet any limit, which is no reason to lower the threshold.
        is_idle = stable_threshold(counts) is None if counts.videos_with_targets else lowest < LEAST_THRESHOLD
        return None if is_idle and lowest <= self.start_confidence else max(lowest, LEAST_THRESHOLD)

    def score(self, detector: FrameDetector, world: World) -> ValidationResult:
        frames, val = self.frames, self.data.val
        scored = with_labels(frames, detect_frames(InferenceConfig(detector), frames, world))
        counts = ValidationCounts.of(Scoring(scored, "strict", None))
        criterion = CENTRE if any(part.loose for part in self.data.caches) else IOU_50
        threshold = self.threshold(counts)
        scoring = Scoring(scored, "strict", threshold or self.start_confidence, criterion)
        scores = scoring.scores()._asdict() | {"missing_videos": len(val.missing)}
        title = f"{self.data.name}, {val.title}"
        return ValidationResult(counts, scores, ContactSheets(frames, scoring), title, threshold is not None)
