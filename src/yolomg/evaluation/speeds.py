"""How fast each labelled target moves against the background."""

import numpy as np

from yolomg.core.boxes import centres
from yolomg.core.detections import Detections
from yolomg.evaluation.results import Frames, by_clip, pairs_in_common
from yolomg.motion.alignment import Status
from yolomg.motion.camera import project


def target_speeds(frames: Frames, labels: Detections, step: int) -> np.ndarray:
    """In px a frame: the mean distance to the nearest label of its class in the two aligned frames `step` away.

    NaN where neither of those is both aligned and labelled.
    """
    distances, numbers = np.full((2, len(labels.image)), np.inf), np.array([frame for _, frame in frames])
    for clip, images in by_clip(frames).items():
        first, stop = labels.image.searchsorted([min(images.values()), max(images.values()) + 1])
        frame, alignment = numbers[labels.image[first:stop]], clip.maps.alignment
        for side, offset in enumerate((-step, step)):
            own, other = pairs_in_common(frame + offset, clip.labels.frame)
            row = frame[own] // clip.maps.tiling.stride
            moved = project(centres(clip.labels.xyxy[other]), alignment.homographies[row, side])
            usable = (alignment.status[row, side] < Status.FAILED) & (
                clip.labels.class_id[other] == labels.class_id[first + own]
            )
            apart = np.linalg.norm(moved - centres(labels.xyxy[first + own]), axis=1)
            np.minimum.at(distances[side], first + own[usable], apart[usable])
    known = np.isfinite(distances)
    return np.where(known.any(0), distances.sum(0, where=known) / np.maximum(known.sum(0), 1) / step, np.nan)
