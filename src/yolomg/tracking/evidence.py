"""How the first stage's confidences and the classifier's judgements along a track add up to a belief."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from yolomg.core.detections import BIRD, DRONE, NOTHING, UNJUDGED
from yolomg.tracking.track import Step

FLYING_THRESHOLD = 0.5
"""The confidence from which the first stage is usually right that something flies."""
JUDGED_CONFIDENCE = 0.5
UNJUDGED_SHARE = 0.6
"""The default threshold for judged tracks, and for others its share of the threshold for single frames."""
MEMORY_SECONDS = 8
NEAR_SECONDS, LONG_SECONDS = 0.7, 4
"""Evidence fades over the first for whether something flies there, and over the second for what it is."""
DOUBT_SECONDS = 0.05
"""Every track counts as having been missed for so long, which costs a blip most of its confidence."""
PRIOR_JUDGEMENTS = 0.5
P = dict(presence=1.0, flies=1.0, bias=0.0, bird=1.0, birdbias=0.0, power=0.75, clip=4.0, still=0.0)


class Belief(NamedTuple):
    drone: float
    bird: float = 0
    verdict: int = UNJUDGED


def sigmoid(logit: float) -> float:
    return (1 + math.tanh(logit / 2)) / 2


class Evidence:
    """Of one track, over its last `MEMORY_SECONDS`."""

    def __init__(self) -> None:
        self.steps, self.judgements = np.empty((0, 2)), np.empty((0, 3))
        self.missed = deque[float]()
        self.interval = 0.0
        self.first: Step | None = None
        self.moved = np.zeros(2)

    def add_step(self, step: Step) -> None:
        """Misses count only once the target is found again, since until then it may simply have gone."""
        self.first = self.first or step
        if not step.score:
            self.missed.append(step.seconds)
            return
        rows = [*((seconds, 0) for seconds in self.missed), (step.seconds, step.score)]
        self.steps = np.vstack([self.steps[self.steps[:, 0] > step.seconds - MEMORY_SECONDS], rows])
        self.missed.clear()
        self.moved = np.maximum(self.moved, [math.hypot(*step.flown), math.dist(step.centre, self.first.centre)])

    def add_judgement(self, seconds: float, logits: np.ndarray) -> None:
        self.judgements = np.vstack(
            [self.judgements[self.judgements[:, 0] > seconds - MEMORY_SECONDS], [seconds, *logits]]
        )

    def presence(self, seconds: float) -> float:
        """The first stage's mean confidence around that time."""
        times, scores = self.steps.T
        weights = np.exp(-np.abs(times - seconds) / NEAR_SECONDS)
        interval = (times[-1] - times[0]) / (len(times) - 1) if len(times) > 1 else DOUBT_SECONDS
        return float(weights @ scores / (weights.sum() + DOUBT_SECONDS / interval))

    def belief(self, seconds: float, is_judged: bool) -> Belief:
        presence = self.presence(seconds)
        if not is_judged:
            return Belief(presence)
        times, flies, is_bird = self.judgements.T
        near, long = (np.exp(-np.abs(times - seconds) / fading) for fading in (NEAR_SECONDS, LONG_SECONDS))
        judged = near @ flies / (near.sum() + PRIOR_JUDGEMENTS)
        flying = sigmoid(P["presence"] * math.log(presence / (1 - presence)) + P["flies"] * judged + P["bias"])
        bird = sigmoid(P["bird"] * long @ is_bird / (long.sum() + PRIOR_JUDGEMENTS) ** P["power"] + P["birdbias"])
        beliefs = {DRONE: flying * (1 - bird), BIRD: flying * bird, NOTHING: 1 - flying}
        return Belief(beliefs[DRONE], beliefs[BIRD], max(beliefs, key=beliefs.__getitem__))
