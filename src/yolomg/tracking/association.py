"""Which detection continues which track."""

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import Detections
from yolomg.tracking.tracks import Tracks

STRONG_SHARE = 0.5
"""Of the threshold. A weaker detection must lie nearer to where a track is expected."""
SIZE_RATIO = 1.4
NONE = -1


def assign(found: Detections, tracks: Tracks, threshold: float, among: np.ndarray | bool = True) -> np.ndarray:
    """The row that each track takes, or `NONE`. Near, confident and well-established pairs are settled first."""
    places, expected, far = centres(found.xyxy), tracks.expected, tracks.reach(True) * among
    track, row = np.nonzero(np.abs(expected[:, :1] - places[:, 0]) < far[:, None])
    confidence = np.minimum(found.confidence[row] / threshold, 1)
    is_strong = confidence >= STRONG_SHARE
    reach = np.where(is_strong, far[track], tracks.reach(False)[track])
    distance = np.hypot(*(expected[track] - places[row]).T) / reach

    # A weak detection of another size is a fragment of something, which would lead a proven track astray.
    mismatch = np.abs(np.log(sides(found.xyxy).max(1)[row] / tracks.side[track]))
    fragment = (mismatch > np.log(SIZE_RATIO)) & ~is_strong & tracks.proven[track]
    allowed = np.flatnonzero((distance < 1) & (found.class_id[row] == tracks.class_id[track]) & ~fragment)

    standing = np.minimum(tracks.confidence / threshold, 1) + 0.5 * tracks.proven - 0.5 * (tracks.sightings == 1)
    cost = distance + 0.5 * mismatch - confidence - 0.5 * standing[track]
    order = allowed[np.argsort(cost[allowed], kind="stable")]
    rows, taken = [NONE] * len(tracks), set()
    for one_track, one_row in zip(track[order].tolist(), row[order].tolist(), strict=True):
        if rows[one_track] == NONE and one_row not in taken:
            rows[one_track] = one_row
            taken.add(one_row)
    return np.array(rows, int)
