"""Detections as COCO JSON: written as they come, and read into arrays, since there can be millions."""

import json
from array import array
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

from yolomg.core.detections import Detections
from yolomg.core.errors import InputError
from yolomg.core.settings import validate
from yolomg.inference.origin import Origin

MAX_BYTES = 8 << 30
MOST_DIGITS = 12
SIGNATURE = '{"writer":"yolomg",'
ENTRY = '{"id":%d,"image_id":%d,"category_id":%d,"bbox":[%.3f,%.3f,%.3f,%.3f],%s}'


def written_by_us(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return file.read(len(SIGNATURE)) == SIGNATURE.encode()
    return False


class CocoWriter:
    """An image's `file_name` is `video/frame`, and categories count from 1."""

    def __init__(self, file: TextIO, classes: Sequence[str]) -> None:
        self.file, self.classes, self.entries, self.images = file, len(classes), 0, 0
        self.videos: dict[str, tuple[int, int, array[int]]] = {}
        categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
        file.write(f'{SIGNATURE}"categories":{json.dumps(categories)},\n"annotations":[')
        file.flush()

    def add(self, video: str, frame: int, width: int, height: int, found: Detections) -> None:
        """A video's frames must follow each other."""
        self.start_image(video, frame, width, height)
        columns = found.xyxy.tolist(), found.class_id.tolist(), found.confidence.tolist()
        for box, class_id, confidence in zip(*columns, strict=True):
            self.add_entry(box, class_id, f'"score":{confidence:.9g}')

    def add_labels(
        self, video: str, frame: int, width: int, height: int, labels: Detections, excused: Detections
    ) -> None:
        """An excused region is a crowd of every class."""
        self.start_image(video, frame, width, height)
        targets = [(box, class_id, 0) for box, class_id in zip(labels.xyxy.tolist(), labels.class_id, strict=True)]
        crowds = [(box, class_id, 1) for box in excused.xyxy.tolist() for class_id in range(self.classes)]
        for box, class_id, is_crowd in targets + crowds:
            self.add_entry(box, class_id, f'"area":{(box[2] - box[0]) * (box[3] - box[1]):.3f},"iscrowd":{is_crowd}')

    def start_image(self, video: str, frame: int, width: int, height: int) -> None:
        self.videos.setdefault(video, (width, height, array("i")))[2].append(frame)
        self.images += 1

    def add_entry(self, box: Sequence[float], class_id: int, rest: str) -> None:
        x1, y1, x2, y2 = box
        self.entries += 1
        entry = ENTRY % (self.entries, self.images, class_id + 1, x1, y1, x2 - x1, y2 - y1, rest)
        self.file.write((",\n" if self.entries > 1 else "\n") + entry)

    def finish(self, origin: Origin | None = None) -> None:
        self.file.write('],\n"images":[')
        frames = ((name, w, h, frame) for name, (w, h, numbers) in self.videos.items() for frame in numbers)
        for number, (video, width, height, frame) in enumerate(frames, 1):
            image = {"id": number, "file_name": f"{video}/{frame}", "width": width, "height": height}
            self.file.write((",\n" if number > 1 else "\n") + json.dumps(image))
        info = {"yolomg": origin.model_dump()} if origin else {}
        self.file.write(f'],\n"info":{json.dumps(info)}}}\n')


class Saved(NamedTuple):
    frames: list[tuple[str, int]]
    """Video and frame of each image that the file names."""
    lists_every_frame: bool
    """False for a bare list of results, which cannot tell a frame with no detections from one not looked at."""
    found: Detections
    """Their `image` is a position in `frames`, and their `class_id` the file's own category id."""
    categories: dict[int, str]
    sizes: dict[str, tuple[int, int]]
    """Width and height of each video for which the file gives them."""
    origin: Origin


def frame_of(name: object) -> tuple[str, int]:
    video, _, frame = str(name).rpartition("/")
    if not video or not frame.isdecimal() or len(frame) > MOST_DIGITS:
        raise ValueError(f"the image '{name!s:.80}' is not named as video/frame, such as phantom02/0")
    return video, int(frame)


class Annotations:
    """Takes each annotation from the JSON parser as it is read, so that none stays a Python object."""

    def __init__(self) -> None:
        self.image_of: dict[Any, int] = {}
        """The file's own image ids, in the order in which they came."""
        self.numbers, self.values = array("i"), array("f")

    def take(self, entry: dict[str, Any]) -> dict[str, Any] | None:
        if "image_id" not in entry:
            return entry
        x, y, width, height = entry["bbox"]
        self.values.extend((x, y, x + width, y + height, entry["score"]))
        self.numbers.extend((self.image_of.setdefault(entry["image_id"], len(self.image_of)), entry["category_id"]))
        return None

    def detections(self) -> Detections:
        rows = np.frombuffer(self.values, np.float32).reshape(-1, 5)
        image, category = np.array(self.numbers, np.int32).reshape(-1, 2).T
        if not np.isfinite(rows).all() or (rows[:, 2:4] < rows[:, :2]).any():
            raise ValueError("a bbox or score is not finite, or a bbox is not x, y, width, height")
        return Detections(rows[:, :4], rows[:, 4], category, image)


def parse_coco(path: Path) -> Saved:
    annotations = Annotations()
    content = json.loads(path.read_text(encoding="utf-8-sig"), object_hook=annotations.take)
    is_whole = isinstance(content, dict)
    if any(entry is not None for entry in (content["annotations"] if is_whole else content)):
        raise KeyError("image_id")
    if not is_whole:
        return Saved(list(map(frame_of, annotations.image_of)), False, annotations.detections(), {}, {}, Origin())

    frames = {image["id"]: frame_of(image["file_name"]) for image in content["images"]}
    if unlisted := annotations.image_of.keys() - frames.keys():
        raise ValueError(f"the image {unlisted.pop()!s:.80} has detections but is not under `images`")
    sized = (image for image in content["images"] if image.get("width") and image.get("height"))
    origin = validate(Origin, dict(content.get("info") or {}).get("yolomg", {}), f"{path}, under `info`")
    origin.trained_motion = origin.trained_motion or origin.motion
    return Saved(
        frames=[frames[image_id] for image_id in annotations.image_of | frames],
        lists_every_frame=True,
        found=annotations.detections(),
        categories={entry["id"]: str(entry["name"]) for entry in content.get("categories", [])},
        sizes={frames[image["id"]][0]: (int(image["width"]), int(image["height"])) for image in sized},
        origin=origin,
    )


def read_coco(path: Path) -> Saved:
    """A COCO file whose annotations have scores, or a bare list of results whose `image_id` is `video/frame`."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GB for saved predictions.")
    try:
        return parse_coco(path)
    except KeyError as error:
        raise InputError(f"{path}: not COCO predictions: an entry has no {error}.") from None
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = str(error).partition("; use sys.")[0]  # Python's advice on a number that is too long is no user's.
        raise InputError(f"{path}: not COCO predictions: {cause}.") from None
