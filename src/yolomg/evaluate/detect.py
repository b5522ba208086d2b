"""Runs a detector over whole frames of a cache."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from yolomg.arrays import Gray, Rgb
from yolomg.cache.reader import Clip
from yolomg.evaluate.strict import FrameResult
from yolomg.model.inference import FrameDetector

Frames = Sequence[tuple[Clip, int]]
READ_AHEAD = 6


def labelled_frames(clips: Sequence[Clip], stride: int) -> Frames:
    return [(clip, frame) for clip in clips for frame in clip.labelled(stride).tolist()]


def read_ahead(frames: Frames) -> Iterator[tuple[Rgb, Gray]]:
    """Decodes on threads, since a GPU takes a frame faster than one core decodes it."""
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        reading: deque[Future[tuple[Rgb, Gray]]] = deque()
        for pair in frames:
            reading.append(pool.submit(lambda clip, frame: (clip.frame(frame), clip.motion(frame)), *pair))
            if len(reading) > READ_AHEAD:
                yield reading.popleft().result()
        yield from (future.result() for future in reading)


def detect_frames(detector: FrameDetector, frames: Frames) -> Iterator[FrameResult]:
    for (clip, frame), images in zip(frames, read_ahead(frames), strict=True):
        yield FrameResult(clip.name, frame, *clip.labels.of(frame), detector(*images))
