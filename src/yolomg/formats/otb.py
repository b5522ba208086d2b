"""The format of OTB, UAV123 and other tracking benchmarks: one row of `x y width height` for each frame in turn."""

from collections.abc import Sequence
from itertools import pairwise

from yolomg.core.errors import InputError
from yolomg.formats.annotations import Annotations, Box, Corners, LabelFile, VideoLength, enclosing_box
from yolomg.formats.parsing.columns import box_of, by_column, class_of, gives_box, is_excused
from yolomg.formats.parsing.text_files import TextTable, table
from yolomg.formats.parsing.values import number

DEFAULT_COLUMNS = ["x", "y", "w", "h"]


def frames_of_rows(file: LabelFile, content: TextTable, video_frames: int) -> tuple[list[int], int]:
    """Returns each row's frame and the number of frames. Blank lines are empty frames if that fits the video."""
    rows = content.rows
    if len(rows) != video_frames == len(file.text().splitlines()) + 1 - content.first_line:
        return [row.line - content.first_line for row in rows], video_frames
    if rows and len(rows) != video_frames and rows[-1].line - rows[0].line >= len(rows):
        raise InputError(
            f"{file}: has {len(rows)} rows for {video_frames} frames, with blank lines between them. "
            "Write NaN,NaN,NaN,NaN for a frame without the target."
        )
    return list(range(len(rows))), len(rows)


def require_every_frame(content: TextTable, column: int) -> None:
    numbers = [(number((row.fields[column:] or [""])[0], row.where), row.where) for row in content.rows]
    steps = [(later - earlier, where) for (earlier, _), (later, where) in pairwise(numbers)]
    for step, where in steps:
        if step != steps[0][0] or step < 1:
            raise InputError(
                f"{where}: otb needs a row for each frame in turn. To go by the numbers, use `format: mot`."
            )


def box_in(columns: Sequence[str], fields: list[str], where: str) -> Corners:
    if not columns and len(fields) == 8:  # VOT gives four corners.
        return enclosing_box([number(field, where) for field in fields])
    return box_of(by_column(columns or DEFAULT_COLUMNS, fields, where), where)


def is_absent(columns: Sequence[str], fields: list[str], where: str) -> bool:
    """Tells whether a row marks the target as absent, with NaN, blanks, zeros or -1."""
    padded = fields + [""] * (len(columns) - len(fields))
    xyxy = box_in(columns, ["0" if field.lower() in ("", "nan", "-nan") else field for field in padded], where)
    return xyxy[:2] == xyxy[2:] or max(xyxy) <= 0


def read(file: LabelFile, found: Annotations) -> None:
    content = table(file)
    columns = found.columns or (content.columns if gives_box(content.columns) else ())
    if "frame" in columns:
        require_every_frame(content, columns.index("frame"))
    frames, count = frames_of_rows(file, content, found.video_frames)
    if not count:
        raise InputError(f"{file}: holds no rows, and each frame needs one.")
    found.length, found.reviewed = VideoLength(count, str(file), whole=True), [range(count)]
    for frame, (where, fields, _) in zip(frames, content.rows, strict=True):
        found.list_frame(frame, where)
        if not is_absent(columns, fields, where):
            row, xyxy = dict(zip(columns, fields, strict=False)), box_in(columns, fields, where)
            found.add(Box(frame, xyxy, class_of(row, where), where, is_excused(row, where), track=0))
