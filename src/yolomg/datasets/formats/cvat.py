"""CVAT for video: one XML file of tracks, each with a box for every frame."""

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile
from yolomg.datasets.formats.markup import parse
from yolomg.datasets.formats.text import four, whole


def read(file: LabelFile, found: Annotations) -> None:
    root = parse(file, "annotations")
    if images := root.all("image"):
        raise InputError(f"{file}, line {images[0].line}: this is 'CVAT for images'. Export as 'CVAT for video'.")
    for size in root.all("meta", "task", "original_size") + root.all("meta", "original_size"):
        where = f"{file}, line {size.line}"
        found.sizes[whole(size.value("width"), where), whole(size.value("height"), where)] = where
    for task in root.all("meta", "task") + root.all("meta", "job"):
        where = f"{file}, line {task.line}"
        start = whole(task.value("start_frame") or 0, where)
        step = max(whole(task.value("frame_filter").removeprefix("step=") or 1, where), 1)
        found.reviewed = slice(start, start + step * whole(task.value("size") or 0, where), step)
    for track in root.all("track"):
        for shape in track.children:
            where = f"{file}, line {shape.line}"
            if shape.tag != "box" or shape.value("rotation").strip("0."):
                raise InputError(f"{where}: only upright boxes can be read, not this <{shape.tag}>.")
            frame = whole(shape.value("frame"), where)
            if not whole(shape.value("outside") or 0, where):
                xyxy = four([shape.value(side) for side in ("xtl", "ytl", "xbr", "ybr")], where)
                found.add(Box(frame, xyxy, track.value("label"), where))
