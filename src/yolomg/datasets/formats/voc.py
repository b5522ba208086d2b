"""Pascal VOC: one XML file a frame. The file's own name gives the frame, not its <filename>."""

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile
from yolomg.datasets.formats.markup import parse
from yolomg.datasets.formats.text import four, whole


def read(file: LabelFile, found: Annotations) -> None:
    root, path, frame = parse(file, "annotation"), str(file), file.stem
    found.list_frame(frame, path)
    for size in root.all("size"):
        where = f"{path}, line {size.line}"
        width, height = (whole(size.value(side) or 0, where) for side in ("width", "height"))
        if width and height:  # Some tools write 0 when they do not know.
            found.sizes.setdefault((width, height), where)
    for thing in root.all("object"):
        if not (boxes := thing.all("bndbox")):
            raise InputError(f"{path}, line {thing.line}: the <object> has no <bndbox>.")
        where = f"{path}, line {boxes[0].line}"
        xyxy = four([boxes[0].value(side) for side in ("xmin", "ymin", "xmax", "ymax")], where)
        found.add(Box(frame, xyxy, thing.value("name"), where))
