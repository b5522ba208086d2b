"""YOLO text: one file a frame, with rows of `class x y width height` as shares of the frame, x and y central."""

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, corners
from yolomg.datasets.formats.text import four, rows, whole


def read(file: LabelFile, found: Annotations) -> None:
    if not found.frames:
        found.relative, found.names = True, file.class_list()
    found.list_frame(file.stem, str(file))
    for where, fields in rows(file):
        class_id = whole(fields[0], where)
        x, y, width, height = four(fields[1:], where)
        if max(x, y, width, height) > 1.5:
            raise InputError(f"{where}: YOLO coordinates are shares of the frame from 0 to 1, not pixels.")
        found.add(Box(file.stem, corners(x - width / 2, y - height / 2, width, height), class_id, where))
