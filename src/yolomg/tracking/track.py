"""Models one target over time. Distances count in its own size and time in seconds, so that any camera will do."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

LEAST_UNIT_PX = 10
"""A smaller target counts as this large, since the jitter of boxes and cameras does not shrink with it."""
REACH = 0.8
"""A detection may lie this many target sizes from where its track is expected."""
SWERVE = 5
FIRST_SPEED = 90
"""An unseen track's reach grows by `SWERVE` target sizes a second, or by `FIRST_SPEED` until its speed is known."""
VELOCITY_SECONDS, SIZE_SECONDS = 0.12, 0.25
"""The running means of velocity and of size remember for this long."""
PATIENCE_SECONDS = 0.8
"""A track may go unseen for at most this long. A young one may do so for only twice as long as it was seen."""
STOP_UNITS, STOP_SECONDS = 0.15, 0.3
"""A target has stopped if it has moved by less than this many of its sizes in this time."""


Point = complex
"""A point, a velocity or a size is x + yj, since Python reckons with these many times faster than with arrays."""


def as_points(xy: np.ndarray) -> list[Point]:
    """Returns the rows of an (N, 2) array as points."""
    return [complex(x, y) for x, y in xy.tolist()]


def as_xy(points: Point | Sequence[Point]) -> np.ndarray:
    """Returns a point as a (2,) array, or several as an (N, 2) array."""
    return np.array(points, complex)[..., None].view(float)


@dataclass
class Step:
    """A step is the state of a track in one frame."""

    number: int
    seconds: float
    centre: Point
    size: Point
    flown: Point
    """The target has moved by this much in pixels against the background since the track began."""
    score: float = 0
    """The score is the detection's confidence, or 0 if the target was not found."""
    filled: bool = True
    is_held: bool = False
    """If true, the target was recognised by its template, and what was believed of it before still stands."""
    shift: Point = 0
    """This offset is added to the centre when a later centre is predicted from it."""

    @property
    def side(self) -> float:
        """Returns the target's longer side."""
        return max(self.size.real, self.size.imag)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Returns the target's x1, y1, x2, y2 in pixels."""
        first, last = self.centre - self.size / 2, self.centre + self.size / 2
        return first.real, first.imag, last.real, last.imag


@dataclass
class Forecast:
    """Predicts where a target will be if it keeps its velocity, which is in pixels a second."""

    place: Point
    velocity: Point = 0
    miss: float = 0
    """The forecast has lately been wrong by this many pixels."""
    span: float = 1
    """The forecast reaches over this many seconds."""

    def move_on(self, start: Point, span: float) -> None:
        self.place, self.span = start + self.velocity * span, span

    def correct(self, centre: Point, unseen: float, weight: float, trust: float) -> Point:
        """Learns from where the target was found after `unseen` seconds, and returns the change of velocity."""
        change = trust * weight * (centre - self.place) / max(self.span, unseen)
        self.velocity += change
        self.miss += weight * (abs(centre - self.place) - self.miss)
        return change


def gain(seconds: float, memory: float, sightings: int) -> float:
    """Returns the weight of a new value in a running mean, which is a plain mean at first."""
    return max(1 - math.exp(-seconds / memory), 1 / sightings)


class Track:
    """A track predicts two places for its target: at a steady pace against the background, and in the picture.

    The second suits a camera that follows the target. `level` is the running mean of the detections' confidences.
    """

    def __init__(self, first: Step, class_id: int) -> None:
        self.steps, self.class_id = deque([first]), class_id
        self.born, self.last_found, self.sightings, self.level = first.seconds, first, 1, first.score
        self.over_ground, self.in_picture = Forecast(first.centre), Forecast(first.centre)
        self.has_ended = False

    @property
    def now(self) -> Step:
        return self.steps[-1]

    @property
    def forecast(self) -> Forecast:
        """Returns the forecast that has lately been the better one."""
        return self.in_picture if self.in_picture.miss < self.over_ground.miss else self.over_ground

    @property
    def unit(self) -> float:
        """Returns the target's longer side, or `LEAST_UNIT_PX` if that is more."""
        return max(self.now.side, LEAST_UNIT_PX)

    @property
    def unseen(self) -> float:
        return self.now.seconds - self.last_found.seconds

    @property
    def age(self) -> float:
        """Returns the seconds from the first sighting to the latest."""
        return self.last_found.seconds - self.born

    @property
    def reach(self) -> float:
        """Returns the radius in pixels around a prediction within which a detection is sought."""
        if self.sightings == 1:
            return self.unit * (REACH + FIRST_SPEED * min(self.unseen, VELOCITY_SECONDS))
        return self.unit * (REACH + SWERVE * self.unseen) + abs(self.forecast.velocity) * self.unseen / 2

    @property
    def is_lost(self) -> bool:
        return self.unseen > min(2 * self.age + VELOCITY_SECONDS / 2, PATIENCE_SECONDS)

    @property
    def has_stopped(self) -> bool:
        """Says whether the target stood still against the background just before its latest sighting."""
        last = self.last_found
        before = next((step for step in reversed(self.steps) if step.seconds <= last.seconds - STOP_SECONDS), None)
        return before is not None and abs(before.flown - last.flown) < STOP_UNITS * self.unit

    def step_of(self, number: int) -> Step | None:
        recent = takewhile(lambda step: step.number >= number, reversed(self.steps))
        return next((step for step in recent if step.number == number), None)

    def move_on(self, number: int, seconds: float, resting: Point, since: float) -> None:
        """Adds a predicted step. The target would be at `resting` if it had stood still from the time `since`."""
        last = self.now
        self.over_ground.move_on(resting, seconds - since)
        self.in_picture.move_on(last.centre, seconds - last.seconds)
        flown = last.flown + self.over_ground.velocity * (seconds - last.seconds)
        self.steps.append(Step(number, seconds, self.forecast.place, last.size, flown))

    def found_at(self, centre: Point, size: Point, score: float, filled: bool = False) -> None:
        """Corrects the latest step by a detection. One that is much weaker than usual changes pace and size little."""
        now, unseen = self.now, self.unseen
        trust = min(2 * score / self.level, 1)
        weight = gain(unseen, VELOCITY_SECONDS, self.sightings)
        change = self.over_ground.correct(centre, unseen, weight, trust)
        self.in_picture.correct(centre, unseen, weight, trust)
        self.sightings += 1
        weight = gain(unseen, SIZE_SECONDS, self.sightings)
        self.level += weight * (score - self.level)
        if self.over_ground.span > self.in_picture.span and len(self.steps) > 1:
            # Or else odd and even frames could follow two different targets.
            self.steps[-2].shift = (centre - self.over_ground.place) / 2
        correction = centre - now.centre
        for step in takewhile(lambda step: step is not self.last_found, reversed(self.steps)):
            step.centre += correction * (step.seconds - self.last_found.seconds) / unseen
        now.size, now.flown = now.size + trust * weight * (size - now.size), now.flown + change * unseen
        now.score, now.filled, self.last_found = score, filled, now

    def forget_before(self, seconds: float) -> None:
        while len(self.steps) > 1 and self.steps[0].seconds < seconds:
            self.steps.popleft()
