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
PART_SHARE = 0.75
"""A hidden track takes no detection whose side is less than this share of its own."""


def best_pairs(worth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows and the columns of the pairs that are worth most together, less those that are worth nothing."""
    rows, columns = linear_sum_assignment(worth, maximize=True)
    is_worthy = worth[rows, columns] > 0
    return rows[is_worthy], columns[is_worthy]


def are_parts_of_others(tracks: Sequence[Track], taken: Found) -> np.ndarray:
    """Says for each track whether the detection that it has taken is more likely a part of another's target.

    That is so if the track is expected inside another's surer detection, and its own is as small as a rotor.
    """
    expected = np.reshape([track.now.box for track in tracks], (-1, 4))
    could_hide = (taken.confidence > taken.confidence[:, None]) & (taken.class_id == taken.class_id[:, None])
    is_hidden = (are_centred_in(expected, taken.xyxy) & could_hide).any(1)
    return np.asarray(is_hidden & (sides(taken.xyxy).max(1) < PART_SHARE * sides(expected).max(1)))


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
    takers, rows = best_pairs(worth)
    if (is_wrong := are_parts_of_others([tracks[taker] for taker in takers], found.take(rows))).any():
        worth[takers[is_wrong]] = 0
        takers, rows = best_pairs(worth)
    return {tracks[taker]: row for taker, row in zip(takers.tolist(), rows.tolist(), strict=True)}
