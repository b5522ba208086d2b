"""Defines what is measured of a track in each frame, and turns a few seconds of those measures into its features."""

import math
from collections.abc import Sequence

import numpy as np

from yolomg.tracking.track import LEAST_UNIT_PX, Track

CLOCK, SCORE, JUDGED, FLIES, IS_BIRD, BEAT, LOG_SIZE = range(7)
"""A track's measures begin with its own time, the first stage's confidence, whether the classifier judged it in that
frame, the classifier's two logits, the wingbeat score or NaN, and the logarithm of its side in px."""
PACE, PLACES = slice(7, 13), slice(13, 17)
"""These columns say how a track moves, and give its x and y in the picture and against the background."""
MEASURES = PLACES.stop
JUDGEMENT, MOTION = slice(JUDGED, IS_BIRD + 1), slice(LOG_SIZE, MEASURES)

SEEN, MOVING, BIRDLIKE = slice(0, 4), slice(4, 14), slice(14, 19)
"""These features say how clearly something flying is seen, how it moves, and how much it is like a bird."""
FEATURES = BIRDLIKE.stop
PRESENCE, LOOKS = 1, slice(2, 4)
"""Within `SEEN` lie the logit of the first stage's confidence over a few seconds, and the classifier's logits."""
SPREADS = slice(10, 12)
"""Within `MOVING` lie the logarithms of how many sizes a track strays, in the picture and against the background."""

MEMORY_SECONDS = 8
FADING_SECONDS = np.array([[0.4], [2], [4]])
"""Measures fade over these times: for the latest signs that something flies, for all such signs, and for what it is."""
UNJUDGED_SECONDS = 0.7
"""Without a classifier, the first stage's confidences fade over this time."""
DOUBT_SECONDS = 0.05
"""Every track counts as having been missed for this long, so that a flash has little confidence."""
NEIGHBOURHOOD = 12
"""Other tracks count as a track's neighbours within about this many of its own sizes."""
LEAST_SPREAD, YOUNG_SPREAD, YOUNG_SECONDS = 0.02, 1, 0.3
"""A track counts as having strayed by at least this many of its sizes, and by more while it is too young to tell."""
MOST_SPREAD = 3
"""Straying farther than this many sizes says only that a track is long, which planted scenes are too short to teach."""
STILL_SPREAD = -1.2
"""A track all but stands still if the logarithm of its spread is below this."""
HIGHEST_SHARE, STEADY_SCORES = 0.3, 5
"""A track's wingbeat is the score that this share of its scores exceed. It must also last, so the track counts as
having had this many more scores of 0."""
LARGE_PX = (18, 24)
"""A bird's looks come to count by themselves as a target grows through these sizes. A smaller, steady speck could as
well be a drone, whatever it looks like."""
SURE_LOGIT = 0.8
"""Without a wingbeat, a bird's looks count only as far as they exceed this, which real drones seldom do."""


def motion_of(tracks: Sequence[Track]) -> np.ndarray:
    """Returns the `MOTION` columns for the tracks of one frame. Speeds count in each target's own size.

    Each has its speed in the picture and the error in predicting its place. It also has a rate of fall and an
    agreement with its neighbours' headings, both against the background and in the picture. The mere number of
    neighbours is left out: planted scenes are crowded, so a fit would learn to doubt every drone that flies alone.
    """
    rows = [(t.unit, t.level * (1 - 1 / t.sightings), t.forecast.miss, t.now.side) for t in tracks]
    unit, standing, miss, side = np.reshape(rows, (-1, 4)).T
    places = np.array([(track.now.centre, track.now.flown) for track in tracks], complex).reshape(-1, 2)
    velocities = np.array([(t.over_ground.velocity, t.in_picture.velocity) for t in tracks], complex).reshape(-1, 2)
    centres, pace = places[:, :1], velocities / (2 * unit[:, None])
    neighbours = standing * np.exp(-((np.abs(centres - centres.T) / unit[:, None] / NEIGHBOURHOOD) ** 2) / 2)
    np.fill_diagonal(neighbours, 0)
    headings = pace / (np.abs(pace) + 1)
    agreement = (headings.conj() * (neighbours @ headings)).real
    speeds, falls, alike = np.arcsinh([np.abs(pace), pace.imag, agreement])
    swerve = np.log1p(5 * miss / unit)
    return np.column_stack([np.log(side), speeds[:, 1], falls, swerve, alike, places.view(float)])


class History:
    """Keeps the measures of one track over its last `MEMORY_SECONDS`."""

    def __init__(self) -> None:
        self.measures = np.empty((0, MEASURES))

    def add(self, row: np.ndarray) -> None:
        first = self.measures[:, CLOCK].searchsorted(row[CLOCK] - MEMORY_SECONDS)
        self.measures = np.concatenate([self.measures[first:], row[None]])


def faded_weights(measures: np.ndarray, now: float, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns, for each fading time, the rows' weights, their sum in seconds, and the presence.

    The presence is the first stage's mean confidence around `now`, with misses as 0. They count only once the target
    is found again, since until then it may simply have gone.
    """
    trailing_misses = int(np.argmax(measures[::-1, SCORE] > 0))
    measures = measures[: len(measures) - trailing_misses]
    clocks = measures[:, CLOCK]
    interval = (clocks[-1] - clocks[0]) / (len(clocks) - 1) if len(clocks) > 1 else DOUBT_SECONDS
    weights = np.exp(np.abs(clocks - min(now, clocks[-1])) / -seconds)
    watched = weights.sum(1) * interval
    return weights, watched, weights @ measures[:, SCORE] * interval / (watched + DOUBT_SECONDS)


def presence_of(measures: np.ndarray, now: float) -> float:
    """Returns the confidence in a track at the time `now` on its own clock, for use without a classifier."""
    _, _, presence = faded_weights(measures, now, np.array([[UNJUDGED_SECONDS]]))
    return float(presence.item())


def birdlike(looks: float, beats: np.ndarray, side: float) -> list[float]:
    """Returns the `BIRDLIKE` features: wingbeat, drone looks, and bird looks with a wingbeat, when large, and alone."""
    falling = [*sorted(beats.tolist(), reverse=True), *[0] * STEADY_SCORES]
    beat, for_bird, for_drone = falling[int(HIGHEST_SHARE * len(falling))], max(looks, 0), min(looks, 0)
    largeness = min(max((side - LARGE_PX[0]) / (LARGE_PX[1] - LARGE_PX[0]), 0), 1)
    sure = max(looks - SURE_LOGIT, 0)
    return [beat, for_drone, for_bird * beat, sure * largeness, sure]


def features_of(measures: np.ndarray, now: float) -> list[float]:
    """Returns the `FEATURES` of a track at the time `now` on its own clock."""
    weights, watched, presence = faded_weights(measures, now, FADING_SECONDS)
    until_last_seen = weights.shape[1]
    lost_seconds = measures[-1, CLOCK] - measures[until_last_seen - 1, CLOCK]
    measures = measures[:until_last_seen]
    judgements, flies, is_bird = (weights @ measures[:, JUDGEMENT]).T
    flies, is_bird = flies / (judgements + 1), is_bird / (judgements + 1)  # As if one more had been undecided.
    seen = [math.log(share / (1 - share)) for share in presence[:2].clip(0.01, 0.99).tolist()] + flies[:2].tolist()

    sightings = weights[1] * (measures[:, SCORE] + 1e-6)
    means = sightings @ measures / sightings.sum()
    side = math.exp(means[LOG_SIZE])
    x, y, *over_the_ground = (sightings @ (measures[:, PLACES] - means[PLACES]) ** 2 / sightings.sum()).tolist()
    youth = math.exp(-watched[1] / YOUNG_SECONDS)
    least = LEAST_SPREAD + YOUNG_SPREAD * youth
    variances = max(x, y), sum(over_the_ground)
    strayed = (math.sqrt(variance) / max(side, LEAST_UNIT_PX) + least for variance in variances)
    spreads = [math.log(min(sizes, MOST_SPREAD)) for sizes in strayed]

    # A large box that stands still is usually on a wall or a roof.
    large_and_still = max(math.log(side / LARGE_PX[1]), 0) * max(STILL_SPREAD - min(spreads), 0)
    # A false track is often lost as soon as it is found. An older track may simply have flown out of sight.
    lost_young = lost_seconds * youth
    like_a_bird = birdlike(float(is_bird[2]), measures[measures[:, BEAT] >= 0, BEAT], side)
    return [*seen, *means[PACE].tolist(), *spreads, large_and_still, lost_young, *like_a_bird]
