"""YOLO text: one file a frame, with rows of `class x y width height` as shares of the frame, x and y central."""

import hashlib
from array import array
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from yolomg.core.arrays import Boxes
from yolomg.core.boxes import centres, sides
from yolomg.core.detections import NO_TRACK, Found
from yolomg.core.errors import InputError
from yolomg.core.version import digest_of_files
from yolomg.formats.annotations import (
    MAX_FRAME_BYTES,
    Annotations,
    Box,
    Corners,
    LabelFile,
    corners,
    enclosing_box,
    read_file,
)
from yolomg.formats.image_names import ExportedNames
from yolomg.formats.parsing.text_files import TextRow, TextTable, table
from yolomg.formats.parsing.values import identity, is_number, number, whole
from yolomg.formats.predictions import SavedPredictions, without_negative_sides
from yolomg.formats.summary import predicted_in


def is_triangle(values: list[float], shapes: str | None, where: str) -> bool:
    """Tells a triangle whose last corner is on the frame's edge from a box with a confidence and a track."""
    if len(values) != 6 or not {0, 1} & set(values[4:]) or max(values[4:]) > 1.5:
        return False
    if shapes:
        return shapes == "polygons"
    x1, y1, x2, y2 = enclosing_box(values)
    as_triangle, as_box = max(x2 - x1, y2 - y1), max(values[2:4])
    if as_box / 2 <= as_triangle <= as_box * 2:
        raise InputError(
            f"{where}: the row may be a triangle, or a box with a confidence and a track. "
            "Under labels in the descriptor, say `shapes: polygons` or `shapes: boxes`."
        )
    return as_triangle < as_box


def shape_and_track(fields: list[str], shapes: str | None, where: str) -> tuple[list[float], float | None]:
    """Splits the fields after the class into a box or polygon and a track, and drops any confidence."""
    values = [number(field, where) for field in fields]
    if len(values) < 4:
        raise InputError(f"{where}: a box needs 4 numbers, not {len(values)}.")
    if len(values) == 5 and fields[0].isdigit() and not fields[4].isdigit():  # JDE and FairMOT put the track first.
        return values[1:], values[0]
    if is_triangle(values, shapes, where):
        return values, None
    tracks = [value for value in values[4:] if value.is_integer()]
    if len(values) <= 6 and tracks:
        return values[:4], None if values[4:] == [1] and "." in fields[4] else tracks[-1]  # 1.0 is a confidence.
    if len(values) % 3 == 1 and 2 in values[6::3] and set(values[6::3]) <= {0, 1, 2}:
        raise InputError(f"{where}: the row seems to hold keypoints. Export boxes or polygons.")
    if len(values) > 6 and values[-1].is_integer():
        ys = values[1:-2:2]
        if len(values) % 2 or values[-1] > min(max(ys) + 2 * (max(ys) - min(ys)), 1.5):  # Too far off for a corner.
            return values[: (len(values) - 1) // 2 * 2], values[-1]
    return values[: len(values) // 2 * 2], None


def is_from_predict(file: LabelFile) -> bool:
    """Tells whether `predict` wrote this file, as yolo/VIDEO/000000.txt."""
    is_named_so = len(file.stem) >= 6 and file.stem.isdecimal()
    return is_named_so and predicted_in(file, "yolo", str(file).rpartition("/")[0]) is not None


def read(file: LabelFile, found: Annotations) -> None:
    frame = int(file.stem) if is_from_predict(file) else file.stem
    found.relative, found.by_position = True, isinstance(frame, int)
    found.list_frame(frame, str(file))
    content = table(file)
    for where, (kind, *fields), _ in content.rows:
        values, track = shape_and_track(fields, found.shapes, where)
        name = whole(kind, where) if is_number(kind) else kind
        found.add(Box(frame, outline_of(values, content, where), name, where, track=identity(track)))


def text_files(folder: Path) -> list[Path]:
    """Returns the frames' files in the folder, or else in its labels/, where Ultralytics puts them."""
    for place in (folder, folder / "labels"):
        if files := [path for path in place.glob("[!.]*.[tT][xX][tT]") if any(map(str.isdigit, path.name))]:
            return sorted(files)
    return []


def digest_of_folder(folder: Path) -> str:
    files = text_files(folder)
    return hashlib.sha256(repr(([path.name for path in files], digest_of_files(files))).encode()).hexdigest()[:16]


def outline_of(values: Sequence[float], content: TextTable, where: str) -> Corners:
    """Returns the upright box, from a row's `cx cy w h` or from the points of its polygon."""
    if max(values) > 1.5:
        raise InputError(f"{where}: YOLO coordinates are shares of the frame from 0 to 1, not pixels.")
    if len(values) > 4:
        return enclosing_box(values)
    if "x2" in content.columns:
        raise InputError(f"{where}: the header gives corners, but YOLO rows are `class cx cy w h`. Convert them.")
    x, y, width, height = values
    return corners(x - width / 2, y - height / 2, width, height)


def detection_in(row: TextRow, content: TextTable) -> tuple[list[float], int, int]:
    """Returns the box with its confidence, the class and the track, from `class cx cy w h confidence [track]`."""
    where, (kind, *fields) = row.where, row.fields
    if len(fields) not in (5, 6):
        raise InputError(f"{where}: expected `class cx cy w h confidence`, as written with save_conf=True.")
    *values, confidence = (number(field, where) for field in fields[:5])
    box = outline_of(values, content, where)
    if not 0 <= confidence <= 1:
        raise InputError(f"{where}: {fields[4]} is no confidence. Ultralytics writes one with save_conf=True.")
    track = max(whole(fields[5], where), NO_TRACK) if fields[5:] else NO_TRACK
    return [*box, confidence], whole(kind, where), track


def read_yolo(folder: Path) -> SavedPredictions:
    """Reads predictions as Ultralytics' `save_txt` and `save_conf` write them, for the frames of an export."""
    frames, values, numbers, by_name = [], array("f"), array("i"), ExportedNames([])
    for image, path in enumerate(text_files(folder)):
        if not (frame := by_name.frame_of(path.stem)):
            raise InputError(f"{path}: not named as `yolomg cache export` names a frame, such as phantom02_000000.txt.")
        frames.append(frame)
        file = LabelFile(str(path.parent), path.name, partial(read_file, path.parent, MAX_FRAME_BYTES))
        content = table(file)
        for box, class_id, track in (detection_in(row, content) for row in content.rows):
            values.extend(box)
            numbers.extend((class_id, image, track))
    rows = np.frombuffer(values, np.float32).reshape(-1, 5)
    found = Found(rows[:, :4], rows[:, 4], *np.frombuffer(numbers, np.int32).reshape(-1, 3).T)
    return SavedPredictions(frames, without_negative_sides(found), of_export=True, first_category=0, relative=True)


def rows_of(xyxy: Boxes, class_ids: np.ndarray, size: tuple[int, int], confidence: np.ndarray | None = None) -> bytes:
    """Returns the file of one frame, whose width and height are `size`. Labels have no confidence."""
    shares = np.hstack([centres(xyxy), sides(xyxy)]) / np.tile(size, 2)
    endings = [""] * len(xyxy) if confidence is None else [f" {value:.5f}" for value in confidence]
    rows = zip(class_ids, shares, endings, strict=True)
    return "".join(f"{kind} {x:.6f} {y:.6f} {w:.6f} {h:.6f}{end}\n" for kind, (x, y, w, h), end in rows).encode()


def data_yaml(splits: Sequence[str], classes: Sequence[str]) -> bytes:
    """Returns a data.yaml with no `path`, so that it can be moved. Ultralytics always needs `train` and `val`."""
    folders: dict[str, Any] = dict.fromkeys(["train", "val"]) | {split: f"images/{split}" for split in splits}
    return yaml.safe_dump(folders | {"names": dict(enumerate(classes))}, sort_keys=False).encode()
