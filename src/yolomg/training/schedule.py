"""How far along a run is, and how much validation it can afford."""

import math
import time
from collections.abc import Sequence

import numpy as np

from yolomg.evaluation.results import Frames
from yolomg.training.config import TrainConfig

VALIDATION_SHARE = 0.06
INFERENCE_COST = 0.27
"""Of a pixel, beside that of learning from it."""
MOST_VALIDATIONS = 10
ENOUGH_FRAMES = 150
FEWEST_FRAMES = 8


class Schedule:
    """An `epochs` run goes by its steps alone, so it repeats exactly. A `minutes` run goes by the clock."""

    def __init__(self, config: TrainConfig, frames: int, started: float) -> None:
        self.seconds = config.minutes and config.minutes * 60
        self.steps = max(math.ceil(config.epochs * frames / config.step_samples), 1)
        self.started = started
        self.reserved = 0.0
        """Seconds kept back for the last validation and the plots."""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def progress(self, steps: int) -> float:
        return min(self.elapsed / max(self.seconds - self.reserved, 1e-3) if self.seconds else steps / self.steps, 1)

    def expected_steps(self, seconds_per_step: float) -> int:
        return math.ceil(self.seconds * (1 - VALIDATION_SHARE) / seconds_per_step) if self.seconds else self.steps


def inference_pixels(frames: Frames, size: int | None) -> float:
    return sum(
        clip.width * clip.height * (size / max(clip.width, clip.height) if size else 1) ** 2 for clip, _ in frames
    )


def plan_validation(frames: Frames, training_pixels: float, config: TrainConfig) -> tuple[int, int]:
    """How many times to validate and on how many frames: rather seldom on enough frames than often on few."""
    if not frames:
        return 1, 0
    frame_pixels = inference_pixels(frames, config.size) / len(frames)
    affordable = VALIDATION_SHARE * training_pixels / (INFERENCE_COST * frame_pixels)
    if config.validations:
        return config.validations, min(max(int(affordable / config.validations), ENOUGH_FRAMES), len(frames))
    times = int(np.clip(affordable // min(ENOUGH_FRAMES, len(frames)), 1, MOST_VALIDATIONS))
    return times, min(max(int(affordable / times), FEWEST_FRAMES), len(frames))


def spread_over(groups: Sequence[Frames], count: int) -> Frames:
    """About as many frames of each group, so that a long one does not drown the others."""
    counts, left = [0] * len(groups), count
    for place, number in enumerate(sorted(range(len(groups)), key=lambda number: len(groups[number]))):
        counts[number] = min(len(groups[number]), math.ceil(left / (len(groups) - place)))
        left -= counts[number]
    return [pair for group, some in zip(groups, counts, strict=True) for pair in evenly(group, some)]


def evenly(frames: Frames, count: int) -> Frames:
    return [frames[i] for i in ((np.arange(count) + 0.5) * len(frames) / max(count, 1)).astype(int)]
