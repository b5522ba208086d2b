"""One target over time. Distances count in its own size and time in seconds, so that any camera will do."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

LEAST_UNIT_PX = 10
"""A smaller target counts as this large, since the jitter of boxes and cameras does not shrink with it."""
REACH = 0.8
"""In units: how far a detection may be from where the track is expected."""
SWERVE = 5
FIRST_SPEED = 90
"""In units a second: how fast the reach grows while it goes unseen, and how fast it may be at first."""
VELOCITY_SECONDS, SIZE_SECONDS = 0.12, 0.25
"""How long the running means remember."""
PATIENCE_SECONDS = 0.8
"""The longest that a track may go unseen. A young one may do so for only twice as long as it was seen."""
STOP_UNITS, STOP_SECONDS = 0.15, 0.3
"""A target has stopped if it has moved less than so far in so long."""


@dataclass
class Step:
    """A track in one frame."""

    number: int
    seconds: float
    centre: np.ndarray
    size: np.ndarray
    flown: np.ndarray
    """x, y in pixels against the background, since the track began."""
    score: float = 0
    """The detection's confidence, or 0 if the target was not found."""
    filled: bool = True
    is_held: bool = False
    """Whether it was recognised as the target of before. What was believed of that then stands."""
    shift: np.ndarray | float = 0
    """Is added to its centre where that foretells a later one."""

    @property
    def box(self) -> np.ndarray:
        return np.concatenate([self.centre - self.size / 2, self.centre + self.size / 2])


def gain(seconds: float, memory: float, sightings: int) -> float:
    """The weight of a new value in a running mean, which is a plain mean at first."""
    return max(1 - math.exp(-seconds / memory), 1 / sightings)


class Track:
    """It is expected in two places: at a steady pace against the background, or in the picture, as if followed."""

    def __init__(self, first: Step, class_id: int) -> None:
        self.steps, self.class_id = deque([first]), class_id
        self.born, self.last_found, self.sightings, self.level = first.seconds, first, 1, first.score
        self.velocities = np.zeros((2, 2))
        """In px a second, against the background and in the picture."""
        self.expected = np.stack([first.centre, first.centre])
        self.misses = np.zeros(2)
        """By how much each of the two has lately been wrong."""
        self.spans = np.ones(2)
        """The seconds over which each was foretold."""
        self.has_ended = False

    @property
    def now(self) -> Step:
        return self.steps[-1]

    @property
    def unit(self) -> float:
        return max(float(max(self.now.size)), LEAST_UNIT_PX)

    @property
    def unseen(self) -> float:
        return self.now.seconds - self.last_found.seconds

    @property
    def age(self) -> float:
        """From its first sighting to its latest."""
        return self.last_found.seconds - self.born

    @property
    def reach(self) -> float:
        if self.sightings == 1:
            return self.unit * (REACH + FIRST_SPEED * min(self.unseen, VELOCITY_SECONDS))
        speed = math.hypot(*self.velocities[self.misses.argmin()])
        return self.unit * (REACH + SWERVE * self.unseen) + speed * self.unseen / 2

    @property
    def is_lost(self) -> bool:
        return self.unseen > min(2 * self.age + VELOCITY_SECONDS / 2, PATIENCE_SECONDS)

    @property
    def has_stopped(self) -> bool:
        """Against the background, up to its latest sighting."""
        last = self.last_found
        before = next((step for step in reversed(self.steps) if step.seconds <= last.seconds - STOP_SECONDS), None)
        return before is not None and math.dist(before.flown, last.flown) < STOP_UNITS * self.unit

    def step_of(self, number: int) -> Step | None:
        recent = takewhile(lambda step: step.number >= number, reversed(self.steps))
        return next((step for step in recent if step.number == number), None)

    def move_on(self, number: int, seconds: float, resting: np.ndarray, since: float) -> None:
        """It would be at `resting` if it had stood still against the background `since` that time."""
        last = self.now
        self.spans = np.array([seconds - since, seconds - last.seconds])
        self.expected = np.stack([resting, last.centre]) + self.velocities * self.spans[:, None]
        flown = last.flown + self.velocities[0] * self.spans[1]
        self.steps.append(Step(number, seconds, self.expected[self.misses.argmin()], last.size, flown))

    def found_at(self, centre: np.ndarray, size: np.ndarray, score: float, filled: bool = False) -> None:
        """A detection that is much weaker than the track's usual ones changes its pace and size little."""
        now, unseen, errors = self.now, self.unseen, centre - self.expected
        trust = min(2 * score / self.level, 1)
        weight = gain(unseen, VELOCITY_SECONDS, self.sightings)
        change = trust * weight * errors / np.maximum(self.spans, unseen)[:, None]
        self.velocities += change
        self.misses += weight * (np.hypot(*errors.T) - self.misses)
        self.sightings += 1
        weight = gain(unseen, SIZE_SECONDS, self.sightings)
        self.level += weight * (score - self.level)
        if self.spans[0] > self.spans[1] and len(self.steps) > 1:
            self.steps[-2].shift = errors[0] / 2  # Or else odd and even frames could follow two different targets.
        correction = centre - now.centre
        for step in takewhile(lambda step: step is not self.last_found, reversed(self.steps)):
            step.centre = step.centre + correction * (step.seconds - self.last_found.seconds) / unseen
        now.size, now.flown = now.size + trust * weight * (size - now.size), now.flown + change[0] * unseen
        now.score, now.filled, self.last_found = score, filled, now

    def forget_before(self, seconds: float) -> None:
        while len(self.steps) > 1 and self.steps[0].seconds < seconds:
            self.steps.popleft()
