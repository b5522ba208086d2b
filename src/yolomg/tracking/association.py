"""Decides which detection continues which track."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import Found
from yolomg.tracking.track import Track, as_points

MOST_GROWTH = 2.5
"""A detection may be larger or smaller than its track by up to this factor."""
LEAST_SIDE_PX = 5
"""Sizes below this count as equal, since the box of a speck is mostly blur."""


def assign(tracks: Sequence[Track], found: Found, threshold: float) -> dict[Track, int]:
    """Returns the row of `found` that each track takes, by the Hungarian method.

    A detection must lie the nearer the weaker it is, and the more it differs in size.
    """
    if not tracks or not len(found.xyxy):
        return {}
    # Arrays have a row for each track and a column for each detection.
    expected = np.array([(track.over_ground.place, track.in_picture.place) for track in tracks])[..., None]
    reach, side, level, sightings, class_id = np.array(
        [(track.reach, track.now.side, track.level, track.sightings, track.class_id) for track in tracks]
    ).T[..., None]
    strength = np.minimum(found.confidence / threshold, 1)
    gap = np.abs(expected - as_points(centres(found.xyxy))).min(1)
    distance = gap / (reach * (1 + strength))
    growth = np.abs(np.log(sides(found.xyxy).max(1).clip(LEAST_SIDE_PX) / side.clip(LEAST_SIDE_PX)))
    standing = np.minimum(level / threshold, 1) * (1 - 1 / sightings)
    worth = (1 - distance) * (1 - growth / np.log(MOST_GROWTH) / 2) * (0.2 + strength) * (0.5 + standing)
    is_within_gate = np.hypot(distance, growth / np.log(MOST_GROWTH)) < 1
    worth *= is_within_gate & (class_id == found.class_id)
    pairs = zip(*linear_sum_assignment(worth, maximize=True), strict=True)
    return {tracks[track]: int(row) for track, row in pairs if worth[track, row] > 0}
