"""How the first stage's confidences and the classifier's judgements along a track add up to a belief.

The weights and offsets are in logits. They were chosen on the sets of `benchmarks/tracking.py`, except `fl-drones`.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from yolomg.core.detections import BIRD, DRONE, NOTHING, UNJUDGED
from yolomg.tracking.track import LEAST_UNIT_PX, Step

FLYING_THRESHOLD = 0.5
"""The confidence from which the first stage is usually right that something flies."""
JUDGED_CONFIDENCE = 0.5
UNJUDGED_SHARE = 0.6
"""The default threshold for judged tracks, and for others its share of the threshold for single frames."""

MEMORY_SECONDS = 8
UNJUDGED_SECONDS, FLYING_SECONDS, BIRD_SECONDS = 0.7, 2, 4
"""How fast evidence fades: without a classifier, for whether something flies there, and for what it is."""
DOUBT_SECONDS, DOUBT_JUDGEMENTS = 0.05, 3
"""Every track counts as having been missed for so long, and as having had so many undecided judgements."""

PRESENCE_WEIGHT, JUDGEMENT_WEIGHT, FLYING_OFFSET = 2, 0.6, -1.8
FIRM_NOTHING, FIRM_SECONDS, FIRM_WEIGHT = -1.8, 0.4, 4
"""Over clutter the classifier doubts real drones too, for it sees no map. Only a firm doubt overrules, and at once."""
LARGE_PX, LARGE_COST = 25, 1.5
"""A target of twice this size or more pays in full: a drone so large is plain to both stages, and a shadow is not."""
STILL_SECONDS, STILL_COST = 2, 3
"""What has kept one place for so long, on the ground or on the screen, is more likely a lamp or dust."""
BIRD_WEIGHT, BIRD_OFFSET = 0.7, -0.2
"""The offset leaves a track that cannot be decided just on the side of a drone."""
BIRD_POWER = 0.75
"""Judgements are divided by this power of their number. They overlap, so they add up, but slowly."""


class Belief(NamedTuple):
    drone: float
    bird: float = 0
    verdict: int = UNJUDGED


def fading(times: np.ndarray, now: float, seconds: float) -> np.ndarray:
    """After the last of these times nothing fades, so a verdict stands for as long as its target is held."""
    return np.exp(-np.abs(times - min(now, times.max(initial=-np.inf))) / seconds)


class Evidence:
    """Of one track, over its last `MEMORY_SECONDS`."""

    def __init__(self, first: Step) -> None:
        self.first = first
        self.steps, self.judgements = np.empty((0, 2)), np.empty((0, 3))
        """Rows of a time and a confidence, and of a time and the classifier's two logits."""
        self.missed = deque[float]()
        self.moved = np.zeros(2)
        """Its farthest from its start, in its own sizes: against the background, and in the picture."""

    def add_step(self, step: Step) -> None:
        """Misses count only once the target is found again, since until then it may simply have gone."""
        if not step.score:
            self.missed.append(step.seconds)
            return
        rows = [*((seconds, 0) for seconds in self.missed), (step.seconds, step.score)]
        self.steps = np.vstack([self.steps[self.steps[:, 0] > step.seconds - MEMORY_SECONDS], rows])
        self.missed.clear()
        distances = np.array([math.hypot(*step.flown), math.dist(step.centre, self.first.centre)])
        self.moved = np.maximum(self.moved, distances / max(*step.size, LEAST_UNIT_PX))

    def add_judgement(self, seconds: float, logits: np.ndarray) -> None:
        recent = self.judgements[self.judgements[:, 0] > seconds - MEMORY_SECONDS]
        self.judgements = np.vstack([recent, [seconds, *logits]])

    def presence(self, now: float, seconds: float) -> float:
        """The first stage's mean confidence around that time."""
        times, scores = self.steps.T
        weights = fading(times, now, seconds)
        interval = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else DOUBT_SECONDS
        return float(weights @ scores / (weights.sum() + DOUBT_SECONDS / interval))

    def judged_to_fly(self, now: float, seconds: float, undecided: float) -> float:
        """The classifier's mean logit around that time, with so many judgements of 0."""
        weights = fading(self.judgements[:, 0], now, seconds)
        return float(weights @ self.judgements[:, 1] / (weights.sum() + undecided))

    def flying(self, step: Step) -> float:
        """The belief that it follows something that flies."""
        judged = self.judged_to_fly(step.seconds, FLYING_SECONDS, DOUBT_JUDGEMENTS)
        firm_doubt = 0 if step.is_held else max(FIRM_NOTHING - self.judged_to_fly(step.seconds, FIRM_SECONDS, 0.5), 0)
        seen = PRESENCE_WEIGHT * logit(self.presence(step.seconds, FLYING_SECONDS))
        largeness = min(math.log2(max(*step.size, LARGE_PX) / LARGE_PX), 1)
        stillness = math.exp(-2 * self.moved.min()) * min((self.steps[-1, 0] - self.first.seconds) / STILL_SECONDS, 1)
        against = LARGE_COST * largeness + STILL_COST * stillness + FIRM_WEIGHT * firm_doubt
        return float(expit(FLYING_OFFSET + seen + JUDGEMENT_WEIGHT * judged - against))

    def bird(self, step: Step) -> float:
        """The belief that it is a bird, if it flies."""
        weights = fading(self.judgements[:, 0], step.seconds, BIRD_SECONDS)
        judged = weights @ self.judgements[:, 2] / (weights.sum() + DOUBT_JUDGEMENTS) ** BIRD_POWER
        return float(expit(BIRD_OFFSET + BIRD_WEIGHT * judged))

    def belief(self, step: Step, is_judged: bool) -> Belief:
        """The weaker of the two beliefs decides, so that two mild doubts do not add up to a missed drone."""
        if not is_judged:
            return Belief(self.presence(step.seconds, UNJUDGED_SECONDS))
        flying, bird = self.flying(step), self.bird(step)
        verdict = NOTHING if flying < JUDGED_CONFIDENCE else BIRD if bird > JUDGED_CONFIDENCE else DRONE
        return Belief(min(flying, 1 - bird), min(flying, bird), verdict)
