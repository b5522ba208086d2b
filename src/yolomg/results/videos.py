"""Videos and clips of the detections, with magnified insets, since a 10 px drone is invisible otherwise."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolomg.core import pictures
from yolomg.core.arrays import Rgb
from yolomg.core.boxes import centres, sides, window
from yolomg.core.detections import ALWAYS_KEPT, BIRD, NO_TRACK, VERDICTS, Found
from yolomg.core.errors import InputError
from yolomg.results.records import ROW, VideoRecord, as_rows, from_rows
from yolomg.results.writing import FrameResult, Output, Write
from yolomg.video.source import frames_at
from yolomg.video.writer import video_writer

INSETS = 4
MOST_FAINT_BOXES = 30
MARGIN_PX = 4
MARGIN_SECONDS = 2
"""A clip shows this many seconds before and after its track."""
LEAST_HEIGHT = 480
LONGEST_SIDE = 1920
"""Larger frames are shrunk to this. The insets are still cut from the source."""


def inset(frame: Rgb, box: np.ndarray, side: int, note: str, colour: pictures.Colour) -> Rgb:
    x1, y1, x2, y2 = window(centres(box), max(int(2 * sides(box).max()), 32), *frame.shape[1::-1])
    zoom = side / max(x2 - x1, y2 - y1)
    panel = pictures.magnified(frame[y1:y2, x1:x2], max(int(zoom * (x2 - x1)), 1))[:side]
    pictures.outline(panel, (box[None] - [x1, y1, x1, y1]) * zoom, colour)
    return pictures.write(panel, note)


def fitted(image: np.ndarray, width: int, height: int) -> np.ndarray:
    if image.shape[1::-1] == (width, height):
        return image
    shrinks = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def overlay(view: FrameResult, found: Found, classes: Sequence[str], with_map: bool) -> Rgb:
    """Draws a frame with its boxes. The insets stand in a column beside it, so that they cover nothing."""
    assert view.frame is not None
    zoom = min(math.ceil(LEAST_HEIGHT / view.size[1]), 4, LONGEST_SIDE / max(view.size))
    width, height = (max(round(zoom * side), 4 * INSETS) for side in view.size)
    found = found.take(slice(max(MOST_FAINT_BOXES, np.count_nonzero(found.confidence >= ALWAYS_KEPT))))
    names = [
        f"#{track}" if track > 0 else str(count) if count <= INSETS else ""
        for count, track in enumerate(found.track_id, 1)
    ]
    images, side = [fitted(view.frame, width, height)], height // INSETS
    if with_map and view.motion is not None:
        images.append(pictures.heat(fitted(view.motion, width, height)))
    page = np.hstack([*images, np.full((height, side, 3), 32, np.uint8)])
    *panels, column = np.hsplit(page, [width * count for count in range(1, len(images) + 1)])
    thickness = 1 + height // 720
    around = found.xyxy * zoom + MARGIN_PX * thickness * np.array([-1, -1, 1, 1])
    colours = [
        pictures.BIRD if classes[class_id] == VERDICTS[BIRD] else pictures.FILLED if filled else pictures.DETECTION
        for class_id, filled in zip(found.class_id, found.filled, strict=True)
    ]
    for panel in panels:
        for colour in sorted({*colours}):
            rows = [own == colour for own in colours]
            pictures.outline(panel, around[rows], colour, list(compress(names, rows)), thickness)
    pictures.write(panels[0], f"frame {found.frame}")

    # In the order of their tracks, so that an inset stays in its place as confidences change.
    for place, row in enumerate(np.argsort(found.track_id[:INSETS], kind="stable").tolist()):
        note = f"{names[row]} {classes[found.class_id[row]]} {found.confidence[row]:.2f}"
        panel = inset(view.frame, found.xyxy[row], side - 2, note, colours[row])
        column[place * side : place * side + len(panel), 2 : 2 + panel.shape[1]] = panel
    return page


@contextmanager
def writer(output: Output, record: VideoRecord, with_map: bool = False) -> Iterator[Write]:
    draft = output.draft(".mp4")
    try:
        with encoder(draft, record) as encode:
            yield lambda _, view, found: encode(overlay(view, found, output.classes, with_map))
    finally:
        if draft.exists():
            output.publish(draft)


writer_with_map = partial(writer, with_map=True)


def encoder(path: Path, record: VideoRecord) -> AbstractContextManager[Callable[[Rgb], None]]:
    return video_writer(path, record.fps, quick=True, aspect=record.summary.reading.get("aspect", 1))


class TrackClip(NamedTuple):
    track: int
    frames: range


def passes_for(clips: list[TrackClip]) -> list[list[TrackClip]]:
    """Groups clips that follow one another in the video, so that each group can be cut in one reading."""
    passes: list[list[TrackClip]] = []
    for clip in clips:
        if not passes or clip.frames.start < passes[-1][-1].frames.stop:
            passes.append([])
        passes[-1].append(clip)
    return passes


def cut(output: Output, record: VideoRecord, clips: list[TrackClip], rows: np.ndarray) -> None:
    draft, numbers = output.draft(".mp4"), np.array(rows["frame"])
    for some in passes_for(clips):
        coming, current = iter(some), None
        with ExitStack() as stack:
            for number, frame in frames_at(record.recording, [number for clip in some for number in clip.frames]):
                if not current or number not in current.frames:
                    stack.close()
                    current = next(clip for clip in coming if number in clip.frames)
                    stack.callback(output.publish, draft, current.track)
                    encode = stack.enter_context(encoder(draft, record))
                own = rows[slice(*numbers.searchsorted([number, number + 1]))]
                found = from_rows(own) if len(own) else Found.empty().replace(frame=number)
                encode(overlay(FrameResult(found, frame.shape[1::-1], frame), found, output.classes, with_map=False))


@contextmanager
def clips_writer(output: Output, record: VideoRecord) -> Iterator[Write]:
    """Cuts a short video of each track from the video itself, once all of its results have come."""
    boxes, ends, frames = bytearray(), dict[int, tuple[int, int]](), 0

    def write(_: str, __: FrameResult, found: Found) -> None:
        nonlocal frames
        frames = found.frame + 1
        if len(found.xyxy):
            boxes.extend(as_rows(found).tobytes())
        for track in found.track_id[found.track_id != NO_TRACK].tolist():
            ends[track] = ends.get(track, [found.frame])[0], found.frame

    yield write
    margin = round(MARGIN_SECONDS * record.fps)
    clips = [TrackClip(track, range(max(a - margin, 0), min(b + margin + 1, frames))) for track, (a, b) in ends.items()]
    with suppress(InputError):  # What is wrong with the video has been met and told before.
        if clips:
            cut(output, record, sorted(clips), np.frombuffer(boxes, ROW))
