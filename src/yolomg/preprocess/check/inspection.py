"""Looks at one video's labels: from the cache if it has three-frame maps of that video, else by decoding."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core import pictures
from yolomg.core.arrays import Rgb, evenly_spaced
from yolomg.core.boxes import centres, sides, window
from yolomg.core.labels import Labels
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.scale import enlarge
from yolomg.motion.window import MotionWindow
from yolomg.preprocess.check.timing import (
    MapReader,
    OffsetVerdict,
    frames_to_test,
    judge_clip,
    judge_labels,
)
from yolomg.preprocess.probe.probing import Video, scan_video
from yolomg.video.source import read_frames
from yolomg.video.stretches import Places, mask_of
from yolomg.video.timeline import NeedsFullScan

THUMBNAIL = 176


class Inspection(NamedTuple):
    verdict: OffsetVerdict
    thumbnails: list[Rgb]


def thumbnail(frame: Rgb, labels: Labels, video: str, number: int) -> Rgb:
    boxes = labels.of(number)[0]
    x1, y1, x2, y2 = window(centres(boxes[0]), max(int(2.5 * sides(boxes[0]).max()), 44), *frame.shape[1::-1])
    picture = pictures.magnified(frame[y1:y2, x1:x2], THUMBNAIL)
    pictures.outline(picture, (boxes - [x1, y1, x1, y1]) * THUMBNAIL / (x2 - x1), pictures.LABEL)
    return pictures.write(picture, f"{video[-15:]}/{number}")


def frames_to_show(labels: Labels, stride: int, count: int) -> list[int]:
    frames = np.unique(labels.frame[labels.class_id >= 0])
    frames = frames[frames % stride == 0]
    return evenly_spaced(frames, count).tolist()


def inspect_clip(clip: Clip, labels: Labels, step: int, thumbnails: int) -> Inspection:
    shown = [thumbnail(clip.frame(i), labels, clip.name, i) for i in frames_to_show(labels, clip.stride, thumbnails)]
    return Inspection(judge_clip(clip, labels, step), shown)


def inspect_video(video: Video, labels: Labels, thumbnails: int) -> Inspection:
    try:
        return inspect_frames(video, labels, thumbnails)
    except NeedsFullScan:
        video = scan_video(video)
        is_lost = mask_of(video.timeline.reading.get("lost", []), len(labels.labelled))
        return inspect_frames(video, labels.without(is_lost), thumbnails)


def inspect_frames(video: Video, labels: Labels, thumbnails: int) -> Inspection:
    recipe, shown = MotionRecipe(), []
    tested, to_show = frames_to_test(labels, 1, recipe.step), frames_to_show(labels, 1, thumbnails)
    places = Places(video.timeline.reading, video.timeline.frames, recipe.step)
    first_tested = {place: frames[0] for place, frames in places.grouped(tested).items()}
    for_maps = places.needed_for(first_tested, recipe.needed)
    needed = sorted({*for_maps, *to_show})

    def maps() -> Iterator[tuple[int, MapReader]]:
        motion_window = MotionWindow(recipe)
        for number, frame in read_frames(video.path, video.timeline, needed) if needed else ():
            if number in to_show:
                shown.append(thumbnail(frame, labels, video.name, number))
            for place in for_maps.get(number, ()):
                for motion in motion_window.push(place, frame, place in first_tested):
                    yield first_tested[motion.frame], partial(enlarge, motion.map, recipe.reduce)

    return Inspection(judge_labels(labels, maps(), video.timeline.width, video.timeline.height), shown)
