"""COCO JSON. Each image is a frame, known by its file name. One file may hold several videos."""

import json
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile, corners
from yolomg.datasets.formats.text import four, whole
from yolomg.video.discover import normalised

Entry = dict[str, Any]


@lru_cache(maxsize=1)
def load(file: LabelFile) -> list[tuple[Entry, PureWindowsPath, list[tuple[int, Entry, str]]]]:
    """Each image with its path and its annotations. Kept, as the next video may be in the same file."""
    try:
        content = json.loads(file.text(), object_hook=lambda entry: {k.strip().lower(): v for k, v in entry.items()})
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    names = {str(category["id"]): str(category["name"]).strip() for category in content["categories"]}
    things = defaultdict(list)
    for count, thing in enumerate(content["annotations"], 1):
        if (category := str(thing["category_id"])) not in names:
            raise InputError(f"{file}, annotation {count}: category {category} is not among the categories.")
        things[str(thing["image_id"])].append((count, thing, names[category]))
    images = [(i, PureWindowsPath(normalised(i["file_name"])), things.pop(str(i["id"]), [])) for i in content["images"]]
    for image_id, strays in things.items():
        raise InputError(f"{file}, annotation {strays[0][0]}: image {image_id} is not among the images.")
    return images


def videos_named_by(path: PureWindowsPath) -> list[str]:
    """`clip/0001.jpg` and `clip_0001.jpg` both belong to `clip`."""
    return [name.casefold() for name in (*path.parts[:-1], re.sub(r"(?i)([_. -]?frame)?[_. -]?\d+$", "", path.stem))]


def read(file: LabelFile, found: Annotations) -> None:
    try:
        images = load(file)
        named = [entry for entry in images if found.video.casefold() in videos_named_by(entry[1])]
        if named or found.shared_file:
            images, found.concerns_video = named, bool(named)
        for image, path, things in images:
            where = f"{file}, image {image['file_name']}"
            found.list_frame(path.stem, where)
            if image.get("width") and image.get("height"):
                found.sizes.setdefault((whole(image["width"], where), whole(image["height"], where)), where)
            for count, thing, name in things:
                where = f"{file}, annotation {count}"
                found.add(Box(path.stem, corners(*four(thing["bbox"], where)), name, where, not thing.get("iscrowd")))
    except KeyError as error:
        raise InputError(f"{file}: not COCO labels: an entry lacks {error}.") from None
    except (TypeError, AttributeError, RecursionError):
        raise InputError(f"{file}: not COCO labels: expected lists of images, annotations and categories.") from None
