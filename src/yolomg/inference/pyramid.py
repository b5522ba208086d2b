"""Detects at other scales: a small frame is enlarged, and every frame is also shrunk to find large targets."""

import math

import numpy as np

from yolomg.core.arrays import Map, Rgb
from yolomg.core.boxes import centres, sides
from yolomg.core.detections import NMS_IOU, Found, joined, without_duplicates
from yolomg.core.resampling import resized
from yolomg.inference.frame_detector import FrameDetector

SHRINK = 4
LEAST_LARGE_PX = 80
"""The shrunk frame answers only for targets of at least this side. The network sees smaller ones well as they are."""
LEAST_LARGE_CONFIDENCE = 0.5
"""A large box must be this confident, since near drones are rare and doubtful boxes make false tracks."""
RIM_SHARE = 0.12
"""A large box within this share of its side from the picture's edge may be on the camera's own airframe."""
WHOLE_ADVANTAGE = 2
"""A box inside a large target's is kept only if it is this many times as confident."""
SEARCH_SHARE = 1 / 8
"""In guided mode, the search for a first large target costs about this share of the tiles' pixels."""


def large_targets(detector: FrameDetector, frame: Rgb, motion: Map) -> Found:
    """Returns the large targets that the shrunk frame shows plainly and whole, in the pixels of `frame`."""
    found = detector(resized(frame, 1 / SHRINK), resized(motion, 1 / SHRINK))
    found = found.replace(xyxy=found.xyxy * SHRINK)
    longer_side = sides(found.xyxy).max(1)
    to_the_edge = np.minimum(found.xyxy[:, :2], frame.shape[1::-1] - found.xyxy[:, 2:]).min(1)
    is_whole = to_the_edge >= RIM_SHARE * longer_side
    return found.take((longer_side >= LEAST_LARGE_PX) & is_whole & (found.confidence >= LEAST_LARGE_CONFIDENCE))


def merged(found: Found, large: Found) -> Found:
    """Joins the boxes of both scales, less those that are only a part of a large target, such as its rotors."""
    if not len(large.xyxy):
        return found
    places, areas = centres(found.xyxy)[:, None], sides(found.xyxy).prod(1, keepdims=True)
    is_inside = ((places > large.xyxy[:, :2]) & (places < large.xyxy[:, 2:])).all(2)
    is_part = is_inside & (areas < NMS_IOU * sides(large.xyxy).prod(1)) & (found.class_id[:, None] == large.class_id)
    is_outranked = found.confidence[:, None] < WHOLE_ADVANTAGE * large.confidence
    return without_duplicates(joined([found.take(~(is_part & is_outranked).any(1)), large]))


class LargeTargetSearch:
    """Looks at one video's shrunk frames, in order: at each while it sees something, and otherwise now and then."""

    def __init__(self, detector: FrameDetector) -> None:
        self.detector, self.frames_to_skip = detector, 0

    def __call__(self, frame: Rgb, motion: Map) -> Found:
        if self.frames_to_skip:
            self.frames_to_skip -= 1
            return Found.empty()
        large = large_targets(self.detector, frame, motion)
        if not len(large.xyxy):
            pixels = frame.shape[0] * frame.shape[1] / SHRINK**2
            self.frames_to_skip = math.ceil(pixels / (SEARCH_SHARE * self.detector.geometry.guided_pixels)) - 1
        return large
