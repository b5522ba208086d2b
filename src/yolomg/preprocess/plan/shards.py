"""Decides which shards are missing, whose job they are, and how they are grouped into tasks."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from yolomg.cache.format.layout import FRAMES, Layout, motion_array
from yolomg.cache.format.tiles import Tiling
from yolomg.cache.format.writer import ArrayWriter
from yolomg.motion.recipe import MotionRecipe
from yolomg.preprocess.probe.probing import Video

SHARD_FRAMES = 64
"""A shard spans this many source frames, or fewer if they are large, since a worker holds one in memory."""
LONGEST_TASK = 16
"""Videos that can be cut are split into tasks of at most about this many shards."""


class PlannedArray(NamedTuple):
    video: Video
    writer: ArrayWriter
    recipe: MotionRecipe | None
    """The recipe of the maps, or None if the array holds the frames themselves."""


class Segment(NamedTuple):
    """One range of a video's frames, and the shards of each array that begin in it."""

    video: Video
    position: int
    shards: list[tuple[PlannedArray, int]]

    @property
    def frames(self) -> int:
        return len({frame for array, shard in self.shards for frame in array.writer.tiling.frames_of(shard)})

    @property
    def pixels(self) -> int:
        return self.frames * self.video.timeline.width * self.video.timeline.height


def shard_frames(video: Video, layout: Layout) -> int:
    pixels = video.timeline.width * video.timeline.height * (4 if layout.lossless else 1)
    return SHARD_FRAMES if pixels <= 4_000_000 else SHARD_FRAMES // 4


def plan_array(layout: Layout, video: Video, recipe: MotionRecipe | None, stride: int) -> PlannedArray:
    """Returns the array that serves `stride`: one that is there at a finer stride, or else a new one."""
    timeline, source = video.timeline, layout.source(video.name, video.source)
    name = motion_array(recipe.key) if recipe else FRAMES
    stride = next((finer for finer in source.strides(name) if stride % finer == 0), stride)
    scale = recipe.reduce if recipe else 1
    tiling = Tiling(
        name=name,
        source=video.source,
        frames=timeline.frames,
        height=math.ceil(timeline.height / scale),
        width=math.ceil(timeline.width / scale),
        channels=len(recipe.rest) if recipe else 3,
        codec="zstd" if recipe or layout.lossless else "jpeg",
        stride=stride,
        shard_rows=max(shard_frames(video, layout) // stride, 1),
        scale=scale,
    )
    return PlannedArray(video, ArrayWriter(layout, source.folder(name, stride), tiling), recipe)


def segments_of(arrays: Sequence[PlannedArray]) -> list[Segment]:
    """Returns all of the arrays' shards, built or not, as segments in order."""
    segments: dict[tuple[str, int], Segment] = {}
    for array in arrays:
        video, tiling = array.video, array.writer.tiling
        for shard in range(tiling.shards):
            position = tiling.frames_of(shard).start // shard_frames(video, array.writer.layout)
            segments.setdefault((video.name, position), Segment(video, position, [])).shards.append((array, shard))
    return [segments[key] for key in sorted(segments)]


def equal_shares(weights: list[int], count: int) -> list[int]:
    """Returns, for each weight in a row, which of `count` equal stretches of the row its middle falls in."""
    total = sum(weights)
    return [(2 * end - weight) * count // (2 * total) for weight, end in zip(weights, accumulate(weights), strict=True)]


def share_of(segments: Sequence[Segment], index: int, count: int) -> list[Segment]:
    """Returns the `index`-th of `count` runs of segments with about as many frames each.

    It depends on the videos alone, not on what is built, so jobs that start at different times agree.
    """
    shares = equal_shares([segment.frames for segment in segments], count)
    return [segment for segment, share in zip(segments, shares, strict=True) if share == index]


def still_missing(segments: Sequence[Segment]) -> list[Segment]:
    writers = {array.writer for segment in segments for array, _ in segment.shards}
    missing = {writer: set(writer.missing_shards()) for writer in writers}
    left = (p._replace(shards=[(a, shard) for a, shard in p.shards if shard in missing[a.writer]]) for p in segments)
    return [segment for segment in left if segment.shards]


def group_into_tasks(segments: Sequence[Segment], workers: int) -> list[list[Segment]]:
    """Groups the segments into runs within one video, longest first.

    Each run starts by seeking, so videos are cut only as often as it takes to give the workers equal shares.
    """
    shares = workers * math.ceil(len(segments) / (workers * LONGEST_TASK))
    runs: dict[tuple[str, int], list[Segment]] = {}
    for segment, share in zip(segments, equal_shares([segment.pixels for segment in segments], shares), strict=True):
        runs.setdefault((segment.video.name, share if segment.video.timeline.seekable else 0), []).append(segment)
    return sorted(runs.values(), key=lambda run: -sum(segment.pixels for segment in run))
