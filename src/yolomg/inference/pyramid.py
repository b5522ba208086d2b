"""Detects at other scales: a small frame is enlarged, and every frame is also shrunk to find large targets."""

import math

import numpy as np

from yolomg.core.arrays import Map, Rgb
from yolomg.core.boxes import are_centred_in, iou, sides
from yolomg.core.detections import NMS_IOU, Found, joined, without_duplicates
from yolomg.core.resampling import resized
from yolomg.inference.frame_detector import FrameDetector

SHRINK = 4
LEAST_LARGE_PX = 80
"""The shrunk frame answers only for targets of at least this side. The network sees smaller ones well as they are."""
LEAST_LARGE_CONFIDENCE = 0.5
"""A new large target must be this confident, since near drones are rare and doubtful boxes make false tracks."""
RIM_SHARE = 0.12
"""A large box within this share of its side from the picture's edge may be on the camera's own airframe."""
TRUSTED_LEVEL, LEAST_OVERLAP = 0.25, 0.25
"""While a large track's usual confidence reaches this level, any box with this IoU may continue it."""
WHOLE_ADVANTAGE = 2
"""A box inside a confident large target's is kept only if it is this many times as confident."""
SEARCH_SHARE = 1 / 8
"""In guided mode, the search for a first large target costs about this share of the tiles' pixels."""


def large_ones(found: Found, least_confidence: float = 0) -> Found:
    return found.take((sides(found.xyxy).max(1) >= LEAST_LARGE_PX) & (found.confidence >= least_confidence))


def large_targets(detector: FrameDetector, frame: Rgb, motion: Map, expected: Found) -> Found:
    """Returns the large targets in the shrunk frame, in the pixels of `frame`.

    One must show plainly and whole, unless it fits the `expected` box of a large, trusted track.
    """
    found = detector(resized(frame, 1 / SHRINK), resized(motion, 1 / SHRINK))
    found = large_ones(found.replace(xyxy=found.xyxy * SHRINK))
    to_the_edge = np.minimum(found.xyxy[:, :2], frame.shape[1::-1] - found.xyxy[:, 2:]).min(1)
    is_plain = (to_the_edge >= RIM_SHARE * sides(found.xyxy).max(1)) & (found.confidence >= LEAST_LARGE_CONFIDENCE)
    overlaps = iou(found.xyxy[:, None], large_ones(expected, TRUSTED_LEVEL).xyxy)
    return found.take(is_plain | (overlaps >= LEAST_OVERLAP).any(1))


def merged(found: Found, large: Found) -> Found:
    """Joins the boxes of both scales, less those that are only a part of a large target, such as its rotors."""
    if not len(large.xyxy):
        return found
    is_inside, areas = are_centred_in(found.xyxy, large.xyxy), sides(found.xyxy).prod(1, keepdims=True)
    is_part = is_inside & (areas < NMS_IOU * sides(large.xyxy).prod(1)) & (found.class_id[:, None] == large.class_id)
    advantage = np.where(large.confidence >= LEAST_LARGE_CONFIDENCE, WHOLE_ADVANTAGE, 1)
    is_outranked = found.confidence[:, None] < advantage * large.confidence
    return without_duplicates(joined([found.take(~(is_part & is_outranked).any(1)), large]))


class LargeTargetSearch:
    """Looks at one video's shrunk frames, in order: at each while a large target is tracked, or now and then."""

    def __init__(self, detector: FrameDetector) -> None:
        self.detector, self.frames_to_skip = detector, 0

    def __call__(self, frame: Rgb, motion: Map, expected: Found) -> Found:
        """Returns the large targets in one frame. `expected` holds the tracks' predicted boxes."""
        if self.frames_to_skip and not len(large_ones(expected, TRUSTED_LEVEL).xyxy):
            self.frames_to_skip -= 1
            return Found.empty()
        large = large_targets(self.detector, frame, motion, expected)
        if not len(large.xyxy):
            pixels = frame.shape[0] * frame.shape[1] / SHRINK**2
            self.frames_to_skip = math.ceil(pixels / (SEARCH_SHARE * self.detector.geometry.guided_pixels)) - 1
        return large
