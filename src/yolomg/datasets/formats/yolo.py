"""YOLO text: one file a frame, with rows of `class x y width height` as shares of the frame, x and y central."""

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, around, corners
from yolomg.datasets.formats.text import distinct_rows
from yolomg.datasets.formats.values import identity, is_number, number, whole


def shape_and_track(fields: list[str], where: str) -> tuple[list[str], str | None]:
    """Of what follows the class. A box or a polygon may be followed by a confidence, a track, or both."""
    if len(fields) < 4:
        raise InputError(f"{where}: a box needs 4 numbers, not {len(fields)}.")
    if len(fields) == 5 and fields[0].isdigit() and not fields[4].isdigit():  # JDE and FairMOT put the track first.
        return fields[1:], fields[0]
    if len(fields) in (5, 6) and fields[-1].removeprefix("-").isdigit():
        return fields[:4], fields[-1]
    if len(fields) > 6 and len(fields) % 2 and fields[-1] == "2":
        raise InputError(f"{where}: the row seems to hold keypoints. Export boxes or polygons.")
    return fields[: len(fields) // 2 * 2], None


def read(file: LabelFile, found: Annotations) -> None:
    found.relative = True
    found.list_frame(file.stem, str(file))
    for where, (kind, *fields) in distinct_rows(file):
        shape, track = shape_and_track(fields, where)
        values = [number(field, where) for field in shape]
        if max(values) > 1.5:
            raise InputError(f"{where}: YOLO coordinates are shares of the frame from 0 to 1, not pixels.")
        x, y, width, height = values[:4]
        xyxy = corners(x - width / 2, y - height / 2, width, height) if len(values) == 4 else around(values)
        name = whole(kind, where) if is_number(kind) else kind
        found.add(Box(file.stem, xyxy, name, where, track=identity(track)))
