"""The formats that `predict` saves. Each is a context manager that gives a function to call with every frame."""

import csv
import errno
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import NO_TRACK, Detections
from yolomg.core.spreadsheets import as_text
from yolomg.motion.pairs import Pair
from yolomg.outputs.coco_json import CocoWriter
from yolomg.outputs.formats.cvat import CvatTracks
from yolomg.outputs.folder import CLASS_LISTS
from yolomg.outputs.journal import GrowingFolder, Journal, draft_of
from yolomg.outputs.formats.video import overlay
from yolomg.outputs.provenance import Provenance
from yolomg.video.writer import video_writer

CSV_HEADER = ("video", "frame", "x1", "y1", "x2", "y2", "confidence", "class", "track")
FIRST_LONE_TRACK = 1_000_001
Writer = Callable[[str, Pair, Detections], None]
"""Takes the video's name, a frame, and its detections."""


class LoneTracks:
    """For formats in which every box has a track. A detection that has none gets one that lasts a single frame."""

    def __init__(self) -> None:
        self.next = FIRST_LONE_TRACK

    def added_to(self, found: Detections) -> Detections:
        tracks = found.track_id.astype(np.int64)
        lone = np.flatnonzero(tracks == NO_TRACK)
        first = max(self.next, int(tracks.max(initial=0)) + 1)
        tracks[lone] = first + np.arange(len(lone))
        self.next = first + len(lone)
        return found.replace(track_id=tracks)


def write_class_list(journal: Journal, path: Path, classes: Sequence[str]) -> None:
    if journal.name_of(path) not in journal.digests:  # Or else an earlier video has written it.
        journal.write(path, (f"{name}\n" for name in classes))


@contextmanager
def csv_writer(journal: Journal, path: Path, classes: Sequence[str]) -> Iterator[Writer]:
    with journal.open(path) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(CSV_HEADER)

        def write(video: str, _: Pair, found: Detections) -> None:
            columns = found.xyxy, found.confidence, found.class_id, found.track_id
            for box, confidence, class_id, track in zip(*columns, strict=True):
                corners, name = (f"{value:.2f}" for value in box), as_text(classes[class_id])
                table.writerow([as_text(video), found.frame, *corners, f"{confidence:.5f}", name, track])
            file.flush()  # So that even a killed run keeps its rows.

        yield write


@contextmanager
def coco_writer(
    journal: Journal, path: Path, classes: Sequence[str], origin: Callable[[], Provenance]
) -> Iterator[Writer]:
    """`origin` is asked for at the end, when it is known whether the results are whole."""
    with journal.open(path) as file:
        coco = CocoWriter(file, classes)

        def write(video: str, pair: Pair, found: Detections) -> None:
            coco.add(video, found.frame, *pair.size, found)
            file.flush()

        yield write
        coco.finish(origin())


@contextmanager
def mot_writer(journal: Journal, path: Path, classes: Sequence[str]) -> Iterator[Writer]:
    """MOT counts frames and classes from 1. The class goes last, as TrackEval refuses any but 1 in the eighth field."""
    path.parent.mkdir(exist_ok=True)
    if has_classes := len(classes) > 1:
        write_class_list(journal, path.with_name(CLASS_LISTS["mot"]), classes)
    lone_tracks = LoneTracks()
    with journal.open(path) as file:

        def write(_: str, __: Pair, found: Detections) -> None:
            boxes = np.hstack([found.xyxy[:, :2], sides(found.xyxy)])
            columns = lone_tracks.added_to(found).track_id, boxes, found.confidence, found.class_id
            for track, box, confidence, class_id in zip(*columns, strict=True):
                xywh, last = ",".join(f"{value:.2f}" for value in box), class_id + 1 if has_classes else -1
                file.write(f"{found.frame + 1},{track},{xywh},{confidence:.5f},-1,-1,{last}\n")
            file.flush()

        yield write


@contextmanager
def cvat_writer(journal: Journal, path: Path, classes: Sequence[str], is_whole: Callable[[], bool]) -> Iterator[Writer]:
    """The file is written at the end, however that comes. `is_whole` then says whether the video ended too."""
    path.parent.mkdir(exist_ok=True)
    lone_tracks = LoneTracks()
    try:
        with closing(CvatTracks(classes)) as tracks:
            try:
                yield lambda video, pair, found: tracks.add(video, pair.size, lone_tracks.added_to(found))
            finally:
                journal.write(path, tracks.lines(is_whole()))
    except sqlite3.OperationalError as error:
        raise OSError(errno.EIO, f"its boxes could not be kept in the temporary folder ({error})", str(path)) from None


@contextmanager
def yolo_writer(journal: Journal, folder: Path, classes: Sequence[str]) -> Iterator[Writer]:
    folder.mkdir(parents=True, exist_ok=True)
    write_class_list(journal, folder.with_name(CLASS_LISTS["yolo"]), classes)
    files = GrowingFolder(folder, journal)

    def write(_: str, pair: Pair, found: Detections) -> None:
        shares = np.hstack([centres(found.xyxy), sides(found.xyxy)]) / np.tile(pair.size, 2)
        rows = (
            f"{class_id} {' '.join(f'{value:.6f}' for value in box)} {confidence:.5f}\n"
            for class_id, box, confidence in zip(found.class_id, shares, found.confidence, strict=True)
        )
        files.add(f"{found.frame:06d}.txt", "".join(rows).encode())

    yield write


@contextmanager
def overlay_writer(
    journal: Journal, path: Path, fps: float, classes: Sequence[str], with_map: bool
) -> Iterator[Writer]:
    path.parent.mkdir(exist_ok=True)
    try:
        with video_writer(draft_of(path), fps, crf="20") as encode:
            yield lambda _, pair, found: encode(overlay(pair, found, classes, with_map))
    finally:
        if draft_of(path).exists():
            journal.publish(path)
