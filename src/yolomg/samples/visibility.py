"""Whether a target can be told by its looks. One that cannot must keep its motion, or it would teach false alarms."""

import cv2
import numpy as np

from yolomg.core.arrays import Gray
from yolomg.core.boxes import sides
from yolomg.samples.sample import Sample

PLAIN_CLUTTER = 2
"""Detail, in grey levels, below which a background is as plain as sky."""
DETAIL_REACH_PX = 5
SURROUND_PX = 10


def detail_of(levels: Gray) -> Gray:
    """How far each pixel is from the mean around it. The mean of this over a place is its clutter."""
    return cv2.absdiff(levels, cv2.blur(levels, (2 * DETAIL_REACH_PX + 1,) * 2))


def shows_still(side: float, clutter: float) -> bool:
    """A still speck on the ground looks like the ground."""
    return clutter < PLAIN_CLUTTER or side > min(14 + clutter, 28)


def window(box: np.ndarray, margin: int) -> tuple[slice, slice]:
    x1, y1, x2, y2 = box.round().astype(int).tolist()
    return np.s_[max(y1 - margin, 0) : y2 + margin, max(x1 - margin, 0) : x2 + margin]


def needs_its_map(sample: Sample) -> bool:
    """Whether only motion reveals one of its targets. Clutter is measured around them, clear of their own edges."""
    if not len(sample.boxes):
        return False
    detail = detail_of(cv2.cvtColor(sample.frame, cv2.COLOR_RGB2GRAY))
    background = np.ones_like(detail)
    for box in sample.boxes:
        background[window(box, DETAIL_REACH_PX + 1)] = 0
    surrounds = (window(box, DETAIL_REACH_PX + SURROUND_PX) for box in sample.boxes)
    clutters = (cv2.mean(detail[around], background[around])[0] for around in surrounds)
    return not all(map(shows_still, sides(sample.boxes).max(1).tolist(), clutters))


def blanked(sample: Sample) -> Sample:
    return sample._replace(motion=np.zeros_like(sample.motion))
