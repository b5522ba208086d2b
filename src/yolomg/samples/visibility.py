"""Decides whether a target shows by its looks. Without its motion, one that does not would teach false alarms."""

import cv2
import numpy as np

from yolomg.core.arrays import Gray
from yolomg.core.boxes import sides
from yolomg.samples.sample import Sample, covered

PLAIN_CLUTTER = 2
"""A background whose detail is below this many grey levels is as plain as sky."""
DETAIL_REACH_PX = 5
SURROUND_PX = 10
STANDING_OUT = 1.5
"""A real target shows on any ground if it has this many times the contrast of everything around it."""


def detail_of(levels: Gray) -> Gray:
    """Returns how far each pixel is from the mean around it. The mean of this over a place is called its clutter."""
    return cv2.absdiff(levels, cv2.blur(levels, (2 * DETAIL_REACH_PX + 1,) * 2))


def shows_still(side: float, clutter: float) -> bool:
    """Says whether a target of that side shows without moving. A still speck on the ground looks like the ground."""
    return clutter < PLAIN_CLUTTER or side > min(14 + clutter, 28)


def slices_around(box: np.ndarray, margin: int) -> tuple[slice, slice]:
    """Returns the rows and columns of a box that is grown by `margin` px."""
    x1, y1, x2, y2 = box.round().astype(int).tolist()
    return np.s_[max(y1 - margin, 0) : y2 + margin, max(x1 - margin, 0) : x2 + margin]


def hidden_targets(sample: Sample) -> np.ndarray:
    """Returns (N,) bool for the targets that only motion reveals. Their surroundings are measured clear of edges."""
    hidden = np.zeros(len(sample.boxes), bool)
    if not len(hidden):
        return hidden
    detail = detail_of(cv2.cvtColor(sample.frame, cv2.COLOR_RGB2GRAY))
    background = np.ones(detail.shape, bool)
    for box in sample.boxes:
        background[slices_around(box, DETAIL_REACH_PX + 1)] = False
    for row, box in enumerate(sample.boxes):
        around = slices_around(box, DETAIL_REACH_PX + SURROUND_PX)
        surround = detail[around][background[around]]
        stands_out = detail[slices_around(box, 0)].max(initial=0) >= STANDING_OUT * surround.max(initial=0)
        hidden[row] = not stands_out and not shows_still(sides(box).max(), surround.mean())
    return hidden


def without_hidden_targets(sample: Sample) -> Sample:
    """Paints over targets that only motion reveals, so that they are learnt neither as targets nor as background."""
    if not (hidden := hidden_targets(sample)).any():
        return sample
    mask = covered(sample.boxes[hidden], (0, 0, len(sample.frame), len(sample.frame)))
    frame = cv2.inpaint(sample.frame, mask.view(np.uint8), 2, cv2.INPAINT_TELEA)
    return Sample(frame, sample.motion, sample.boxes[~hidden], sample.class_id[~hidden], sample.loose[~hidden])


def blanked(sample: Sample) -> Sample:
    """Returns the sample as if no neighbour could be aligned, so that nothing seems to move."""
    return sample._replace(motion=np.zeros_like(sample.motion), neighbours={})
