"""Runs a detector over frames of a cache, shared among the job's processes."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from yolomg.core.arrays import Gray, Rgb
from yolomg.core.detections import Detections
from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.errors import InputError
from yolomg.evaluation.results import Frames, by_clip
from yolomg.inference.video_detector import InferenceConfig, VideoDetector

READ_AHEAD = 6


def read_ahead(frames: Frames) -> Iterator[tuple[Rgb, Gray]]:
    """Decodes on threads, since a GPU takes a frame faster than one core decodes it."""
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        reading: deque[Future[tuple[Rgb, Gray]]] = deque()
        for pair in frames:
            reading.append(pool.submit(lambda clip, frame: (clip.frame(frame), clip.motion(frame)), *pair))
            if len(reading) > READ_AHEAD:
                yield reading.popleft().result()
        yield from (future.result() for future in reading)


def frames_to_run(method: InferenceConfig, frames: Frames, world: World) -> Frames:
    """This process's share. A method that remembers must also see the frames between those that are scored."""
    if not method.remembers:
        return frames[world.rank :: world.size]
    clips = by_clip(frames)
    if sparse := next((clip for clip in clips if clip.stride > 1), None):
        raise InputError(
            f"--mode guided and --link need every frame, but {sparse.name} is stored at stride {sparse.stride}. "
            "Build the cache again without --stride."
        )
    return [(clip, frame) for clip in list(clips)[world.rank :: world.size] for frame in range(max(clips[clip]) + 1)]


def detect_frames(
    method: InferenceConfig,
    frames: Frames,
    world: World = SINGLE_PROCESS,
    advance: Callable[[int], None] = lambda _: None,
) -> Detections:
    """Every process gets the whole table."""
    images, mine, rows = by_clip(frames), frames_to_run(method, frames, world), [np.empty((0, 7), np.float32)]
    watchers = {clip: VideoDetector(method, clip.width, clip.height) for clip in images}
    for (clip, frame), pair in zip(mine, read_ahead(mine), strict=True):
        found = watchers[clip](*pair, clip.alignment(frame))
        if frame in images[clip]:
            rows.append(
                np.column_stack(
                    [np.full(len(found.xyxy), images[clip][frame]), found.xyxy, found.confidence, found.class_id]
                ).astype(np.float32)
            )
        advance(1)
    table = world.all_gather(np.concatenate(rows))
    table = table[np.argsort(table[:, 0], kind="stable")]
    return Detections(table[:, 1:5], table[:, 5], table[:, 6].astype(np.int32), table[:, 0].astype(np.int32))
