"""MOTChallenge and its kin: rows of `frame,track,x,y,width,height[,counts[,class,visibility]]`.

Its instructions (https://motchallenge.net/instructions/) say: "All frame numbers, target IDs and bounding boxes are
1-based." So the frame's corner, which is (0, 0) here, is (1, 1) there.
"""

import numpy as np

from yolomg.core.boxes import sides
from yolomg.core.detections import Found
from yolomg.core.errors import InputError
from yolomg.formats.annotations import Annotations, Box, LabelFile
from yolomg.formats.parsing.columns import box_of, by_column, class_of, gives_box, is_excused
from yolomg.formats.parsing.text_files import TextRow, table
from yolomg.formats.parsing.values import identity, is_number, number, whole
from yolomg.formats.summary import mark_predicted_frames, predicted_in

FIRST_PIXEL = 1
DEFAULT_COLUMNS = ["frame", "track", "x", "y", "w", "h", "counts", "class", "", ""]


def holds_position(row: TextRow) -> bool:
    """Tells whether a row of ten fields ends with MOT15's world position, and not with VisDrone's class and flags."""
    if len(row.fields) != 10 or not is_number(row.fields[7]):
        return False
    x, y, z = (number(field, row.where) for field in row.fields[7:])
    return not x.is_integer() or not (-1 <= y <= 2 and -1 <= z <= 2)


def ends_with_class(row: TextRow) -> bool:
    """Tells whether a row ends with -1, -1 and a class, as `predict` writes it if there are several classes."""
    if len(row.fields) != 10 or not all(map(is_number, row.fields[7:])):
        return False
    x, y, last = map(float, row.fields[7:])
    return x == y == -1 and last >= 1 and last.is_integer()


def columns_in(header: list[str], file: LabelFile) -> list[str]:
    """Returns the columns that a header names, or an empty list if MOT's usual order says as much."""
    is_whole = "frame" in header and gives_box(header)
    if all(name in (usual, "") for name, usual in zip(header, DEFAULT_COLUMNS, strict=False)):
        return header if is_whole and "class" in header else []
    if not is_whole:
        raise InputError(f"{file}: the header is not in MOT's order. Give labels.columns in the descriptor.")
    return header


def usual_row(row: TextRow, has_class: bool) -> dict[str, str]:
    if not 6 <= len(row.fields) <= 10:
        raise InputError(f"{row.where}: a MOT row has 6 to 10 fields, not {len(row.fields)}.")
    if len(row.fields) == 9 and number(row.fields[8], row.where) > 1:
        raise InputError(
            f"{row.where}: MOT's ninth field is a visibility from 0 to 1, not {row.fields[8]}. Name the columns under "
            "labels in the descriptor. For UAVDT's gt_whole files, "
            "that is `columns: [frame, track, x, y, w, h, skip, skip, class]`."
        )
    if ends_with_class(row):
        return dict(zip([*DEFAULT_COLUMNS[:7], "", "", "class"], row.fields, strict=True))
    return dict(zip(DEFAULT_COLUMNS if has_class else DEFAULT_COLUMNS[:7], row.fields, strict=False))


def read(file: LabelFile, found: Annotations) -> None:
    content = table(file)
    if processed := predicted_in(file, "mot", str(file).rpartition(".")[0]):
        mark_predicted_frames(processed, len(content.rows), found, first_frame=1)
    stated = found.first_pixel, processed.listed.mot_first_pixel if processed else None, FIRST_PIXEL
    first_pixel = next(pixel for pixel in stated if pixel is not None)
    columns = found.columns or columns_in(content.columns, file)
    has_class = not columns and not any(map(holds_position, content.rows))
    for row in content.rows:
        where = row.where
        values = by_column(columns, row.fields, where) if columns else usual_row(row, has_class)
        frame, name, excused = whole(values["frame"], where), class_of(values, where), is_excused(values, where)
        if excused and not columns and content.columns[6:7] == [""]:
            raise InputError(
                f"{where}: a 0 in MOT's seventh field excuses the object, but the header calls that field something "
                "else. Give labels.columns in the descriptor, with `counts` for it if it does, or `skip`."
            )
        x1, y1, x2, y2 = (side - first_pixel for side in box_of(values, where))
        found.add(Box(frame, (x1, y1, x2, y2), name, where, excused, identity(values.get("track"))))


def rows_of(found: Found, has_classes: bool, first_pixel: int) -> str:
    """Returns one frame's rows. The class goes last, as TrackEval refuses any but 1 in the eighth field."""
    boxes = np.hstack([found.xyxy[:, :2].astype(float) + first_pixel, sides(found.xyxy)])
    classes = found.class_id + 1 if has_classes else np.full(len(boxes), -1)
    rows = zip(found.track_id, boxes, found.confidence, classes, strict=True)
    return "".join(
        f"{found.frame + 1},{track},{x:.2f},{y:.2f},{width:.2f},{height:.2f},{confidence:.5f},-1,-1,{last}\n"
        for track, (x, y, width, height), confidence, last in rows
    )
