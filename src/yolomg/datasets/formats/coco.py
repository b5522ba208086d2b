"""COCO JSON. Each image is a frame, known by its file name. One file may hold several videos."""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from yolomg.core.errors import InputError
from yolomg.datasets.formats.annotations import Annotations, Box, Corners, Frame, LabelFile, around, corners
from yolomg.datasets.formats.parsing.json_files import Entry, expecting, load_json
from yolomg.datasets.formats.parsing.values import four, number, whole, with_attributes
from yolomg.datasets.formats.parsing.video_names import names_in_address, names_in_picture, picture_stem, spelling


class Picture(NamedTuple):
    image: Entry
    videos: set[str]
    """The names that its video may have."""
    listed_video: str
    is_own: bool
    """We wrote it, so its name is exactly `video/frame`."""
    things: list[tuple[int, Entry, str]]
    """Each annotation, between its count in the file and its class."""


@lru_cache(maxsize=3)
def load(file: LabelFile) -> list[Picture]:
    """Kept, as the next video may be in the same files."""
    content = load_json(file)
    names = {str(category["id"]): str(category["name"]).strip() for category in content["categories"]}
    videos = {str(v.get("id")): str(v.get("name") or v.get("file_name")) for v in content.get("videos") or []}
    things = defaultdict(list)
    for count, thing in enumerate(content["annotations"], 1):
        if (category := str(thing["category_id"])) not in names:
            raise InputError(f"{file}, annotation {count}: category {category[:40]} is not among the categories.")
        things[str(thing["image_id"])].append((count, thing, names[category]))
    pictures = {}
    for image in content["images"]:
        if (key := str(image["id"])) in pictures:
            raise InputError(f"{file}, image {image['file_name']}: another image has the id {key[:40]} too.")
        listed = videos.get(str(image.get("video_id")), "")
        its_videos = names_in_picture(image["file_name"]) | names_in_address(listed)
        pictures[key] = Picture(image, its_videos, listed, content.get("writer") == "yolomg", things.pop(key, []))
    for key, strays in things.items():
        raise InputError(f"{file}, annotation {strays[0][0]}: image {key[:40]} is not among the images.")
    return list(pictures.values())


def outline_of(thing: Entry, where: str) -> Corners:
    polygons = thing.get("segmentation")
    if not any(thing.get("bbox") or []) and isinstance(polygons, list) and any(len(some) > 1 for some in polygons):
        return around([number(value, where) for polygon in polygons for value in polygon])
    if len(thing["bbox"]) == 5:
        raise InputError(f"{where}: the box has 5 numbers, as rotated ones do. Only upright boxes can be read.")
    return corners(*four(thing["bbox"], where))


def read(file: LabelFile, found: Annotations) -> None:
    with expecting(file, "COCO", "lists of images, annotations and categories"):
        pictures, video = load(file), spelling(found.video)
        named = [picture for picture in pictures if video in picture.videos]
        exact = [one for one in named if one.is_own and one.image["file_name"].rpartition("/")[0] == found.video]
        named = exact or named
        found.concerns_video |= bool(named) or not found.shared_file
        for image, _, listed, is_own, things in named if named or found.shared_file else pictures:
            found.sources.update(() if named else (image["file_name"], listed))
            where = f"{file}, image {image['file_name']}"
            frame: Frame = picture_stem(image["file_name"])
            if is_own and str(frame).isdecimal():
                frame, found.by_position = whole(frame, where), True
            found.list_frame(frame, where)
            if image.get("width") and image.get("height"):
                found.sizes.setdefault((whole(image["width"], where), whole(image["height"], where)), where)
            for count, thing, name in things:
                where = f"{file}, annotation {count}"
                attributes = thing["attributes"] if isinstance(thing.get("attributes"), dict) else {}
                box = with_attributes(Box(frame, outline_of(thing, where), name, where), attributes)
                found.add(with_attributes(box, thing))
