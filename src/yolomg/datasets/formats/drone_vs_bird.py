"""The Drone-vs-Bird challenge's format: rows of `frame count x y width height class ...`."""

from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, corners
from yolomg.datasets.formats.parsing.text_files import counted, distinct_rows
from yolomg.datasets.formats.parsing.values import four


def read(file: LabelFile, found: Annotations) -> None:
    for where, fields in distinct_rows(file):
        frame, boxes = counted(fields, 5, where)
        found.list_frame(frame, where)
        for *box, name in boxes:
            found.add(Box(frame, corners(*four(box, where)), name, where))
