"""Labels and detections of many frames, as flat tables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.detections import Detections, joined

Frames = Sequence[tuple[Clip, int]]


@dataclass(frozen=True)
class Results:
    """Both tables are in the order of their images."""

    video: np.ndarray
    """(frames,) each scored frame's video, counting from 0."""
    labels: Detections
    found: Detections


def labelled_frames(clips: Sequence[Clip], stride: int) -> Frames:
    return [(clip, frame) for clip in clips for frame in clip.labelled(stride).tolist()]


def by_clip(frames: Frames) -> dict[Clip, dict[int, int]]:
    """For each clip, its frames' numbers and their positions in `frames`."""
    clips: dict[Clip, dict[int, int]] = {}
    for image, (clip, frame) in enumerate(frames):
        clips.setdefault(clip, {})[frame] = image
    return clips


def with_labels(frames: Frames, found: Detections) -> Results:
    """`frames` come clip by clip, in ascending order."""
    video, tables = np.empty(len(frames), np.int32), []
    for count, (clip, images) in enumerate(by_clip(frames).items()):
        video[list(images.values())] = count
        image_of = np.full(len(clip), -1)
        image_of[list(images)] = list(images.values())
        labels = clip.labels
        table = Detections(labels.xyxy, np.ones(len(labels.frame), np.float32), labels.class_id, image_of[labels.frame])
        tables.append(table.take((table.image >= 0) & (table.class_id >= 0)))
    return Results(video, joined(tables), found)


def pairs_in_common(keys: np.ndarray, sorted_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions of every pair of equal keys, one from each array."""
    first = sorted_keys.searchsorted(keys)
    counts = sorted_keys.searchsorted(keys, "right") - first
    left = np.repeat(np.arange(len(keys)), counts)
    return left, np.arange(len(left)) + (first - counts.cumsum() + counts)[left]
