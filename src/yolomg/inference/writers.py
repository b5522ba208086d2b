"""The formats that `predict` saves. Each is a context manager that gives a function to call with every frame."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from yolomg.core.boxes import centres, sides
from yolomg.core.detections import Detections
from yolomg.core.spreadsheets import as_text
from yolomg.inference.coco_json import CocoWriter
from yolomg.inference.origin import Origin
from yolomg.inference.overlay import overlay
from yolomg.inference.stream import Pair
from yolomg.video.writer import video_writer

CSV_HEADER = ("video", "frame", "x1", "y1", "x2", "y2", "confidence", "class")
Writer = Callable[[str, Pair, Detections], None]
"""Takes the video's name, a frame, and its detections."""


@contextmanager
def csv_writer(path: Path, classes: Sequence[str]) -> Iterator[Writer]:
    with path.open("w", encoding="utf-8", newline="", errors="replace") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(CSV_HEADER)

        def write(video: str, _: Pair, found: Detections) -> None:
            for box, confidence, class_id in zip(found.xyxy, found.confidence, found.class_id, strict=True):
                corners = (f"{value:.2f}" for value in box)
                table.writerow([as_text(video), found.frame, *corners, f"{confidence:.5f}", as_text(classes[class_id])])
            file.flush()  # So that even a killed run keeps its rows.

        yield write


@contextmanager
def coco_writer(path: Path, classes: Sequence[str], origin: Callable[[], Origin]) -> Iterator[Writer]:
    """`origin` is asked for at the end, when it is known whether the results are whole."""
    with path.open("w") as file:
        coco = CocoWriter(file, classes)

        def write(video: str, pair: Pair, found: Detections) -> None:
            coco.add(video, found.frame, *pair.size, found)

        yield write
        coco.finish(origin())


@contextmanager
def mot_writer(path: Path) -> Iterator[Writer]:
    """MOT counts frames from 1."""
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as file:

        def write(_: str, __: Pair, found: Detections) -> None:
            boxes = np.hstack([found.xyxy[:, :2], sides(found.xyxy)])
            for track, box, confidence in zip(found.track_id, boxes, found.confidence, strict=True):
                xywh = ",".join(f"{value:.2f}" for value in box)
                file.write(f"{found.frame + 1},{track},{xywh},{confidence:.5f},-1,-1,-1\n")

        yield write


@contextmanager
def yolo_writer(folder: Path) -> Iterator[Writer]:
    folder.mkdir(parents=True, exist_ok=True)

    def write(_: str, pair: Pair, found: Detections) -> None:
        shares = np.hstack([centres(found.xyxy), sides(found.xyxy)]) / np.tile(pair.size, 2)
        with (folder / f"{found.frame:06d}.txt").open("w") as file:
            for class_id, box, confidence in zip(found.class_id, shares, found.confidence, strict=True):
                file.write(f"{class_id} {' '.join(f'{value:.6f}' for value in box)} {confidence:.5f}\n")

    yield write


@contextmanager
def overlay_writer(path: Path, fps: float, classes: Sequence[str], with_map: bool) -> Iterator[Writer]:
    path.parent.mkdir(exist_ok=True)
    with video_writer(path, fps, crf="20") as encode:

        def write(_: str, pair: Pair, found: Detections) -> None:
            encode(overlay(pair, found, classes, with_map))

        yield write
