"""How far along a run is."""

import math
import time

from yolomg.training.config import TrainConfig

VALIDATION_SHARE = 0.06
INFERENCE_COST = 0.27
"""Of a pixel, beside that of learning from it."""


class Schedule:
    """An `epochs` run goes by its steps alone, so it repeats exactly. A `minutes` run goes by the clock.

    Setting up and compiling are paid for from its budget, but its progress starts only after them.
    """

    def __init__(self, config: TrainConfig, frames: int, started: float) -> None:
        self.seconds = config.minutes and config.minutes * 60
        self.steps = max(math.ceil(config.epochs * frames / config.step_samples), 1)
        self.started = started
        self.reserved = 0.0
        """Seconds kept back for the last validation and the plots."""
        self.resumed_at = 0.0
        """The progress with which this process began."""
        self.ready: float | None = None
        """The seconds that had elapsed when its first step ended."""

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def progress(self, steps: int) -> float:
        if not self.seconds:
            return min(steps / self.steps, 1)
        if self.ready is None:
            return self.resumed_at
        share = (self.elapsed - self.ready) / max(self.seconds - self.reserved - self.ready, 1e-3)
        return 1 if share >= 1 else self.resumed_at + (1 - self.resumed_at) * share

    def expected_steps(self, seconds_per_step: float) -> int:
        if not self.seconds:
            return self.steps
        learning = max(self.seconds - (self.ready or 0), 0) / max(1 - self.resumed_at, 1e-3)
        return max(math.ceil(learning * (1 - VALIDATION_SHARE) / seconds_per_step), 1)
