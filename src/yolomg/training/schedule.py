"""How far along a run is."""

import math
import time

from yolomg.training.config import TrainConfig

VALIDATION_SHARE = 0.06
INFERENCE_COST = 0.27
"""Of a pixel, beside that of learning from it."""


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
