"""The detections.csv of `predict`, with a row for each detection, and the JSON lines that have the same names."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from yolomg.core.detections import Found
from yolomg.core.errors import InputError
from yolomg.core.spreadsheets import as_text, clock_time, from_text
from yolomg.formats.annotations import Annotations, Box, LabelFile
from yolomg.formats.parsing.columns import box_of, by_column, column_meanings, gives_box, is_excused
from yolomg.formats.parsing.text_files import TextRow, with_decimal_points
from yolomg.formats.parsing.values import folded, identity, whole
from yolomg.formats.summary import mark_predicted_frames, predicted_videos

HEADER = ("video", "frame", "x1", "y1", "x2", "y2", "confidence", "class", "track", "seconds", "filled")
TEXT_COLUMNS = ("video", "class", "name")
"""The columns that hold text, which may have any separator in it."""


def columns_in(fields: list[str]) -> list[str]:
    """Returns the meaning of each column if these fields are a header, or else an empty list."""
    columns = [
        "video" if folded(field) == "video" else meaning
        for field, meaning in zip(fields, column_meanings(fields), strict=True)
    ]
    return columns if {"video", "frame"}.issubset(columns) and gives_box(columns) else []


def rows_under_header(file: LabelFile) -> tuple[list[str], list[TextRow]]:
    """Returns the columns and rows, split by the separator that gives a header. A repeated header is skipped."""
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(file.text(), newline=""), delimiter=separator, skipinitialspace=True)
        header, rows = list[str](), list[TextRow]()
        try:
            for fields in reader:
                if not header:
                    header = fields if columns_in(fields) else []
                elif fields != header and any(field.strip() for field in fields):
                    rows.append(
                        TextRow(f"{file}, line {reader.line_num}", list(map(str.strip, fields)), reader.line_num)
                    )
        except csv.Error as error:
            raise InputError(f"{file}, line {reader.line_num}: not valid CSV ({error}).") from None
        if header:
            return columns_in(header), rows
    raise InputError(f"{file}: has no header that names a video, a frame and a box, as `video,frame,x1,y1,x2,y2` does.")


@lru_cache(maxsize=1)
def load(file: LabelFile) -> dict[str, list[Box]]:
    """Returns each video's boxes. The result is cached, since the next video may be in the same file."""
    columns, rows = rows_under_header(file)
    records = [by_column(columns, row.fields, row.where) for row in rows]
    numeric = [column for column in columns if column and column not in TEXT_COLUMNS]
    numbers = [row._replace(fields=[record[key] for key in numeric]) for row, record in zip(rows, records, strict=True)]
    boxes = defaultdict(list)
    for (where, fields, _), record in zip(with_decimal_points(numbers), records, strict=True):
        values = dict(zip(numeric, fields, strict=True))
        frame, name = whole(values["frame"], where), from_text(record.get("name") or record.get("class", "")) or None
        if not record["video"]:
            raise InputError(f"{where}: the row names no video.")
        track = identity(whole(values.get("track") or -1, where))
        box = Box(frame, box_of(values, where), name, where, is_excused(values, where), track)
        boxes[folded(from_text(record["video"]))].append(box)
    return dict(boxes)


def read(file: LabelFile, found: Annotations) -> None:
    boxes, video = load(file), folded(found.video)
    predicted = {folded(name): processed for name, processed in predicted_videos(file, 0).items()}
    for stray in sorted(boxes.keys() - predicted.keys()) if predicted else ():
        raise InputError(
            f"{boxes[stray][0].where}: the video '{stray[:80]}' is not in the summary.json beside this file. If a "
            "spreadsheet changed its name, change it back. If the summary is of other results, move this file."
        )
    found.concerns_video |= video in boxes or video in predicted
    if video in predicted:
        mark_predicted_frames(predicted[video], len(boxes.get(video, ())), found, first_frame=0)
    for box in boxes.get(video, ()):
        found.add(box)


def rows_of(video: str, found: Found, classes: Sequence[str]) -> Iterator[list[object]]:
    """Yields one frame's rows. Those of a live source end with the time."""
    time = [] if found.time is None else [clock_time(found.time)]
    columns = found.xyxy, found.confidence, found.class_id, found.track_id, found.filled
    for box, confidence, class_id, track, filled in zip(*columns, strict=True):
        row = [as_text(video), found.frame, *(f"{value:.2f}" for value in box), f"{confidence:.5f}"]
        yield [*row, as_text(classes[class_id]), track, f"{found.seconds:.3f}", int(filled), *time]


def json_line(video: str, found: Found, classes: Sequence[str]) -> str:
    """Returns the line that `--out -` writes for one frame."""
    columns = (
        column.tolist() for column in (found.xyxy, found.confidence, found.class_id, found.track_id, found.filled)
    )
    detections = [
        {name: round(value, 2) for name, value in zip(("x1", "y1", "x2", "y2"), box, strict=True)}
        | {"confidence": round(confidence, 5), "class": classes[class_id], "track": track, "filled": filled}
        for box, confidence, class_id, track, filled in zip(*columns, strict=True)
    ]
    when = {"seconds": round(found.seconds, 3)} | ({} if found.time is None else {"time": clock_time(found.time)})
    return json.dumps({"video": video, "frame": found.frame, **when, "detections": detections}) + "\n"
