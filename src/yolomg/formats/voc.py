"""Pascal VOC: one XML file a frame. The file's own name gives the frame, not its <filename>."""

from yolomg.core.errors import InputError
from yolomg.formats.annotations import Annotations, Box, LabelFile
from yolomg.formats.parsing.text_files import TextRow, with_decimal_points
from yolomg.formats.parsing.values import four_numbers, whole, with_attributes
from yolomg.formats.parsing.xml_files import parse_xml


def read(file: LabelFile, found: Annotations) -> None:
    path, frame = str(file), file.stem
    found.list_frame(frame, path)
    if not (text := file.text()).strip():
        return
    root = parse_xml(file, text, "annotation")
    for size in root.all("size"):
        where = f"{path}, line {size.line}"
        width, height = (whole(size.value(side) or 0, where) for side in ("width", "height"))
        if width and height:  # Some tools write 0 when they do not know.
            found.sizes.setdefault((width, height), where)
    for element in root.all("object"):
        if not (boxes := element.all("bndbox")):
            cause = "is a rotated box, which cannot be read" if element.all("robndbox") else "has no <bndbox>"
            raise InputError(f"{path}, line {element.line}: the <object> {cause}.")
        where = f"{path}, line {boxes[0].line}"
        sides = [boxes[0].value(side) for side in ("xmin", "ymin", "xmax", "ymax")]
        xyxy = four_numbers(with_decimal_points([TextRow(where, sides, boxes[0].line)])[0].fields, where)
        attributes = {
            node.value("name").lower(): node.value("value") for node in element.all("attributes", "attribute")
        }
        attributes |= {child.tag: child.text for child in element.children}
        found.add(with_attributes(Box(frame, xyxy, element.value("name"), where), attributes))
