"""Decides which detection continues which track."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from yolomg.core.boxes import are_centred_in, centres, sides
from yolomg.core.detections import Found
from yolomg.tracking.track import Track, as_points

MOST_GROWTH = 2.5
"""A detection may be larger or smaller than its track by up to this factor."""
LEAST_SIDE_PX = 5
"""Sizes below this count as equal, since the box of a speck is mostly blur."""


def best_pairs(worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and the columns of the pairs that are worth most together, less those that are worth nothing."""
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_worthy = worth[rows, columns] > 0
    return rows[is_worthy], columns[is_worthy]


def assign(tracks: Sequence[Track], found: Found, threshold: float) -> dict[Track, int]:
    """Returns the row of `found` that each track takes, by the Hungarian method.

    A detection must lie the nearer the weaker it is, and the more it differs in size. A track that is expected inside
    another's larger, more confident detection is hidden there and takes none, or it would take that drone's rotor.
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
    longer_sides = sides(found.xyxy).max(1)
    growth = np.abs(np.log(longer_sides.clip(LEAST_SIDE_PX) / side.clip(LEAST_SIDE_PX)))
    standing = np.minimum(level / threshold, 1) * (1 - 1 / sightings)
    worth = (1 - distance) * (1 - growth / np.log(MOST_GROWTH) / 2) * (0.2 + strength) * (0.5 + standing)
    is_within_gate = np.hypot(distance, growth / np.log(MOST_GROWTH)) < 1
    worth *= is_within_gate & (class_id == found.class_id)
    takers, rows = best_pairs(worth)
    is_inside = are_centred_in(np.array([track.now.box for track in tracks])[takers], found.xyxy[rows])
    is_surer = found.confidence[rows] > found.confidence[rows, None]
    if (is_hidden := (is_inside & is_surer & (longer_sides[rows] > side[takers])).any(1)).any():
        worth[takers[is_hidden]] = 0
        takers, rows = best_pairs(worth)
    return {tracks[taker]: row for taker, row in zip(takers.tolist(), rows.tolist(), strict=True)}
