"""The work that a worker does, the same under joblib, SLURM and Dask."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.cache.format.records import Record
from yolomg.cache.format.tiles import encode_image
from yolomg.cache.writer import ArrayWriter
from yolomg.core.arrays import YCbCr
from yolomg.core.errors import InputError
from yolomg.motion.alignment import Alignment
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.window import Motion, MotionWindow
from yolomg.preprocess.records.probing import Video
from yolomg.video.pixels.planes import for_maps, for_storing
from yolomg.video.source import fingerprint, read_for_cache, stamp


class Output(NamedTuple):
    writer: ArrayWriter
    recipe: MotionRecipe | None
    """None for the frames themselves."""
    shards: list[int]

    def frames(self) -> list[int]:
        return [frame for shard in self.shards for frame in self.writer.tiling.frames_of(shard)]


class Task(NamedTuple):
    """Some shards of one video's arrays, all made in one decoding pass."""

    video: Video
    outputs: list[Output]


@cache
def libraries(decoder: str) -> list[str]:
    return [f"yolomg {version('yolomg')}", f"opencv {cv2.__version__}", f"{decoder} {version(decoder)}"]


@dataclass
class ShardFiller:
    """Collects one array's images, and writes each shard as soon as its last one arrives."""

    writer: ArrayWriter
    video: Video
    tiles: list[bytes] = field(default_factory=list)
    notes: Record = field(default_factory=lambda: defaultdict(list))

    def add(self, frame: int, image: np.ndarray | YCbCr) -> None:
        tiling = self.writer.tiling
        self.tiles += encode_image(image, tiling)
        shard = frame // tiling.stride // tiling.shard_rows
        if frame == tiling.frames_of(shard)[-1]:
            path = self.video.path
            if path.is_file() and stamp(path) != self.video.stamp and fingerprint(path) != self.video.fingerprint:
                raise InputError(f"{path}: changed while it was being read. Run again once it is complete.")
            self.writer.write(
                shard, self.tiles, {"libraries": libraries("av" if path.is_file() else "pillow"), **self.notes}
            )
            self.tiles.clear()
            self.notes.clear()

    def add_motion(self, motion: Motion) -> None:
        for key, column in zip(Alignment._fields, motion.alignment, strict=True):
            self.notes[key].append(column.tolist())
        self.add(motion.frame, motion.map)


def build_shards(task: Task) -> None:
    video, jobs = task.video, []
    for output in task.outputs:
        # Another builder, or an earlier try of this task, may have got there first.
        missing = set(output.writer.missing_shards())
        wanted = set(output._replace(shards=[shard for shard in output.shards if shard in missing]).frames())
        steps = (-output.recipe.step, 0, output.recipe.step) if output.recipe else (0,)
        needed = {frame + step for frame in wanted for step in steps if 0 <= frame + step < video.timeline.frames}
        stream = MotionWindow(output.recipe) if output.recipe else None
        jobs.append((ShardFiller(output.writer, video), stream, wanted, needed))
    numbers = sorted(set().union(*(needed for *_, needed in jobs)))
    lossless = task.outputs[0].writer.layout.lossless
    for number, frame in read_for_cache(video.path, video.timeline, numbers, lossless) if numbers else ():
        for filler, stream, wanted, needed in jobs:
            if number not in needed:
                continue
            if stream is None:
                filler.add(number, for_storing(frame))
            else:
                for motion in stream.push(number, for_maps(frame), number in wanted):
                    filler.add_motion(motion)
    for filler, stream, *_ in jobs:
        for motion in stream.finish() if stream else ():
            filler.add_motion(motion)
