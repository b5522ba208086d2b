"""The format of OTB, UAV123 and other tracking benchmarks: one row of `x y width height` for each frame in turn."""

from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, corners
from yolomg.datasets.formats.text import four, rows


def read(file: LabelFile, found: Annotations) -> None:
    for frame, (where, fields) in enumerate(rows(file)):
        found.list_frame(frame, where)
        box = four(["0" if field.lower() == "nan" else field for field in fields], where)
        if any(box[2:]):
            found.add(Box(frame, corners(*box), None, where))
