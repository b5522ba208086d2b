"""The work that a worker does, the same under joblib, SLURM and Dask."""

from collections import defaultdict
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.cache.format.records import Record
from yolomg.cache.format.tiles import encode_image
from yolomg.cache.writer import ArrayWriter
from yolomg.core.arrays import Rgb, YCbCr
from yolomg.core.errors import InputError
from yolomg.motion.alignment import Alignment
from yolomg.motion.recipe import MotionRecipe
from yolomg.motion.window import Motion, MotionWindow
from yolomg.preprocess.records.probing import Video
from yolomg.video.pixels.planes import Planes, for_maps, for_storing
from yolomg.video.source import fingerprint, read_for_cache, stamp


class ArrayShards(NamedTuple):
    writer: ArrayWriter
    recipe: MotionRecipe | None
    """None for the frames themselves."""
    shards: list[int]


class Task(NamedTuple):
    """Some shards of one video's arrays, all made in one decoding pass."""

    video: Video
    outputs: list[ArrayShards]


@cache
def libraries(decoder: str) -> list[str]:
    return [f"yolomg {version('yolomg')}", f"opencv {cv2.__version__}", f"{decoder} {version(decoder)}"]


class ArrayFiller:
    """Turns decoded frames into one array's images, and writes each shard as soon as its last one arrives."""

    def __init__(self, video: Video, output: ArrayShards) -> None:
        self.video, self.writer, recipe = video, output.writer, output.recipe
        # Another builder, or an earlier try of this task, may have got there first.
        shards = set(output.shards).intersection(self.writer.missing_shards())
        self.to_store = {frame for shard in shards for frame in self.writer.tiling.frames_of(shard)}
        steps = (-recipe.step, 0, recipe.step) if recipe else (0,)
        with_neighbours = {frame + step for frame in self.to_store for step in steps}
        self.to_decode = {frame for frame in with_neighbours if 0 <= frame < video.timeline.frames}
        self.window = MotionWindow(recipe) if recipe else None
        self.tiles: list[bytes] = []
        self.notes: Record = defaultdict(list)

    def push(self, number: int, frame: Rgb | Planes) -> None:
        if self.window is None:
            self.add(number, for_storing(frame))
        else:
            for motion in self.window.push(number, for_maps(frame), number in self.to_store):
                self.add_motion(motion)

    def finish(self) -> None:
        for motion in self.window.finish() if self.window else ():
            self.add_motion(motion)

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
    video = task.video
    fillers = [ArrayFiller(video, output) for output in task.outputs]
    numbers = sorted({number for filler in fillers for number in filler.to_decode})
    lossless = task.outputs[0].writer.layout.lossless
    for number, frame in read_for_cache(video.path, video.timeline, numbers, lossless) if numbers else ():
        for filler in fillers:
            if number in filler.to_decode:
                filler.push(number, frame)
    for filler in fillers:
        filler.finish()
