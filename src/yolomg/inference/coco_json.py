"""Detections as COCO JSON: written as they come, and read into arrays, since there can be millions."""

import json
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from yolomg.core.detections import Detections
from yolomg.core.errors import InputError

MAX_BYTES = 8 << 30
SIGNATURE = '{"writer":"yolomg",'
ENTRY = '{"id":%d,"image_id":%d,"category_id":%d,"bbox":[%.3f,%.3f,%.3f,%.3f],%s}'


class CocoWriter:
    """An image's `file_name` is `video/frame`, and categories count from 1."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        self.file, self.entries, self.images = file, 0, 0
        self.videos: dict[str, tuple[int, int, array[int]]] = {}
        categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
        file.write(f'{SIGNATURE}"categories":{json.dumps(categories)},\n"annotations":[')
        file.flush()

    def add(self, video: str, frame: int, width: int, height: int, found: Detections, labels: bool = False) -> None:
        """A video's frames must follow each other."""
        self.videos.setdefault(video, (width, height, array("i")))[2].append(frame)
        self.images += 1
        columns = (found.xyxy.tolist(), found.confidence.tolist(), found.class_id.tolist())
        for (x1, y1, x2, y2), confidence, class_id in zip(*columns, strict=True):
            self.entries += 1
            rest = f'"area":{(x2 - x1) * (y2 - y1):.3f},"iscrowd":0' if labels else f'"score":{confidence:.9g}'
            entry = ENTRY % (self.entries, self.images, class_id + 1, x1, y1, x2 - x1, y2 - y1, rest)
            self.file.write((",\n" if self.entries > 1 else "\n") + entry)

    def finish(self, info: dict[str, Any]) -> None:
        self.file.write('],\n"images":[')
        frames = ((name, w, h, frame) for name, (w, h, numbers) in self.videos.items() for frame in numbers)
        for number, (video, width, height, frame) in enumerate(frames, 1):
            image = {"id": number, "file_name": f"{video}/{frame}", "width": width, "height": height}
            self.file.write((",\n" if number > 1 else "\n") + json.dumps(image))
        self.file.write(f'],\n"info":{json.dumps(info)}}}\n')


class Saved(NamedTuple):
    frames: list[tuple[str, int]]
    """Video and frame of each image that the file names."""
    lists_every_frame: bool
    """False for a bare list of results, which cannot tell a frame with no detections from one not looked at."""
    image: np.ndarray
    """(N,) positions in `frames`."""
    found: Detections
    """With the file's own category ids."""
    categories: dict[int, str]
    info: dict[str, Any]


def frame_of(name: object) -> tuple[str, int]:
    video, _, frame = str(name).rpartition("/")
    if not video or not frame.isdecimal():
        raise ValueError(f"the image '{name}' is not named as video/frame, such as phantom02/0")
    return video, int(frame)


def read_coco(path: Path) -> Saved:
    """A COCO file whose annotations have scores, or a bare list of results whose `image_id` is `video/frame`."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GB for saved predictions.")
    ids: dict[Any, int] = {}
    numbers, values = array("i"), array("f")

    def keep(entry: dict[str, Any]) -> dict[str, Any] | None:
        if "image_id" not in entry:
            return entry
        x, y, width, height = entry["bbox"]
        values.extend((x, y, x + width, y + height, entry["score"]))
        numbers.extend((ids.setdefault(entry["image_id"], len(ids)), entry["category_id"]))
        return None

    try:
        content = json.loads(path.read_text(encoding="utf-8-sig"), object_hook=keep)
        whole = isinstance(content, dict)
        if any(entry is not None for entry in (content["annotations"] if whole else content)):
            raise KeyError("image_id")
        names = {image["id"]: image["file_name"] for image in content["images"]} if whole else {i: i for i in ids}
        if unlisted := ids.keys() - names.keys():
            raise ValueError(f"the image {unlisted.pop()} has detections but is not under `images`")
        frames = [frame_of(names[key]) for key in ids | names]
        categories = {entry["id"]: str(entry["name"]) for entry in content.get("categories", [])} if whole else {}
        info = dict(content.get("info", {})) if whole else {}
    except KeyError as error:
        raise InputError(f"{path}: not COCO predictions: an entry has no {error}.") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path}: not COCO predictions: {error}.") from None
    del content
    rows, (image, category) = np.frombuffer(values, np.float32).reshape(-1, 5), np.array(numbers).reshape(-1, 2).T
    if not np.isfinite(rows).all() or (rows[:, 2:4] < rows[:, :2]).any():
        raise InputError(f"{path}: a bbox or score is not finite, or a bbox is not x, y, width, height.")
    return Saved(frames, whole, image, Detections(rows[:, :4], rows[:, 4], category), categories, info)
