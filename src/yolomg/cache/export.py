"""`yolomg cache export`: a cache's labelled frames as a folder of pictures, on which other detectors train."""

import io
import json
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from joblib import cpu_count

from yolomg.cache.format.jpeg import JPEG_QUALITY
from yolomg.cache.format.layout import Layout
from yolomg.cache.maintenance.info import describe_reviews
from yolomg.cache.reader import Cache, Clip, open_cache
from yolomg.core.arrays import Boxes
from yolomg.core.console import progress, say, table
from yolomg.core.detections import Found
from yolomg.core.errors import InputError
from yolomg.core.files import TEMPORARY, move_aside, require_space, write_atomically
from yolomg.formats.coco import CocoWriter
from yolomg.formats.image_names import ExportedNames, image_stem
from yolomg.formats.yolo import data_yaml, rows_of
from yolomg.motion.levels import Rest

Frames = Sequence[tuple[Clip, int]]
FORMATS = ("yolo", "coco")
RECORD = "yolomg-export.json"
"""This file is written first. It says what the folder is to hold, so that an interrupted export can go on."""
KINDS = ("images", "labels", "maps")
PADDING_GREY = 114
FRAMES_A_ROUND = 256
"""The threads get this many frames at a time, which bounds memory and the wait after Ctrl-C."""


def pixels_of(boxes: Boxes) -> list[tuple[slice, slice]]:
    corners = np.hstack([np.floor(boxes[:, :2]), np.ceil(boxes[:, 2:])]).clip(0).astype(int)
    return [(slice(y1, y2), slice(x1, x2)) for x1, y1, x2, y2 in corners]


def without_excused(image: np.ndarray, clip: Clip, frame: int, fill: int | Rest) -> np.ndarray:
    """Returns the image with its excused regions painted over with `fill`. Targets inside them still show."""
    if not len(excused := clip.labels.excused(frame)):
        return image
    painted = image.copy()
    for region in pixels_of(excused):
        painted[region] = fill
    for target in pixels_of(clip.labels.of(frame)[0]):
        painted[target] = image[target]
    return painted


@dataclass(frozen=True)
class SplitWriter:
    out: Path
    split: str
    is_yolo: bool
    maps: bool

    def as_exported(self, image: np.ndarray, clip: Clip, frame: int, fill: int | Rest) -> np.ndarray:
        """Paints out a YOLO training image's excused regions, since a drone in one would be learnt as background."""
        return without_excused(image, clip, frame, fill) if self.is_yolo and self.split == "train" else image

    def folders(self) -> list[Path]:
        kinds = ["images", *["labels"] * self.is_yolo, *["maps"] * self.maps]
        return [self.out / kind / self.split for kind in kinds]

    def path(self, kind: str, clip: Clip, frame: int, suffix: str) -> Path:
        return self.out / kind / self.split / f"{image_stem(clip.name, frame)}{suffix}"

    def is_written(self, clip: Clip, frame: int) -> bool:
        """Says whether a frame has been exported, going by its picture, which is written after its other files."""
        return self.path("images", clip, frame, ".jpg").exists()

    def write(self, clip: Clip, frame: int) -> None:
        if self.is_yolo:
            rows = rows_of(*clip.labels.of(frame), (clip.width, clip.height))
            write_atomically(self.path("labels", clip, frame, ".txt"), [rows])
        if self.maps:
            motion = self.as_exported(clip.motion(frame), clip, frame, clip.recipe.rest)
            png = cv2.imencode(".png", np.vstack(cv2.split(motion)))[1]
            write_atomically(self.path("maps", clip, frame, ".png"), [png.data])
        rgb = self.as_exported(clip.frame(frame), clip, frame, PADDING_GREY)
        # At the quality of the cache's tiles and on their grid of blocks, encoding again changes next to nothing.
        jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))[1]
        write_atomically(self.path("images", clip, frame, ".jpg"), [jpeg.data])

    def bytes_needed(self, frames: Frames) -> int:
        """Estimates the export's size from that of the cache's JPEG tiles. Lossless frames are not counted."""
        arrays = (clip.frames for clip, _ in frames if clip.frames.tiling.codec == "jpeg")
        return sum(sum(array.record.shard_bytes) // array.tiling.rows for array in arrays)


def is_split_name(name: str) -> bool:
    """Tells whether a name can serve both as a folder's name and as a key in `data.yaml`."""
    return name == Path(name).name and not name.startswith(".") and name not in ("", "names")


def frames_of_splits(cache: Cache, names: Sequence[str], stride: int) -> dict[str, Frames]:
    """Returns and tabulates the frames of each split that `eval` scores at this stride.

    A split without such frames is an error if it is in `names`, and is otherwise left out.
    """
    chosen, rows = dict[str, Frames](), []
    for name in dict.fromkeys(names or cache.dataset.splits):
        if not is_split_name(name):
            raise InputError(f"The split '{name}' cannot be exported under that name. Rename it in the descriptor.")
        split = cache.split(name)
        common = split.common_stride(stride)
        frames = [(clip, frame) for clip in split.clips for frame in clip.labelled(common).tolist()]
        if frames:
            chosen[name] = frames
        elif names:
            raise InputError(f"{cache.path}: {split.title} has no labelled frames at stride {common}.")
        targets = sum(len(clip.labels.targets(clip.labelled(common))) for clip in split.clips)
        rows.append((split.title, common, f"{len(frames):,}", f"{targets:,}"))
    if not chosen:
        raise InputError(f"{cache.path} has no labelled frames in any split at stride {stride}, so nothing to export.")
    say(table(("Split", "Stride", "Frames", "Targets"), rows))
    return chosen


def start_export(out: Path, record: dict[str, object], splits: Iterable[str]) -> None:
    """Moves aside another export, or whatever else is where this one goes. The same export stays, to be finished."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if (earlier := json.loads((out / RECORD).read_bytes())) == record:
            return
        splits = [*splits, *filter(is_split_name, earlier["splits"])]
    own = [name for split in splits for name in (*(f"{kind}/{split}" for kind in KINDS), coco_file(split))]
    move_aside(out, [RECORD, "data.yaml", *own])
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / RECORD, [json.dumps(record, indent=2).encode()])


def coco_file(split: str) -> str:
    return f"annotations/instances_{split}.json"


def write_frames(writers: dict[SplitWriter, Frames], jobs: int) -> None:
    todo = {writer: [pair for pair in frames if not writer.is_written(*pair)] for writer, frames in writers.items()}
    needed = sum(writer.bytes_needed(frames) for writer, frames in todo.items())
    require_space(next(iter(writers)).out, needed, "Free some, or export with a larger --stride.")
    with ThreadPoolExecutor(jobs) as pool, progress("Exporting", sum(map(len, todo.values())), "frames") as advance:
        for writer, frames in todo.items():
            for folder in writer.folders():
                folder.mkdir(parents=True, exist_ok=True)
            for start in range(0, len(frames), FRAMES_A_ROUND):
                clips, numbers = zip(*frames[start : start + FRAMES_A_ROUND], strict=True)
                for _ in pool.map(writer.write, clips, numbers):
                    advance(1)


def open_for_export(path: Path, motion: str | None, maps: bool) -> Cache:
    """Opens the cache to export. If no maps are exported, the user need not choose between several sets of them."""
    names = Layout.open(path.absolute()).recipe_names()
    return open_cache(path, motion if maps or "default" in names else next(iter(names), None))


def export_cache(
    cache: str | os.PathLike[str] | Cache,
    out: str | os.PathLike[str],
    *,
    format: str,
    stride: int = 1,
    splits: str | Sequence[str] = (),
    maps: bool = False,
    motion: str | None = None,
    jobs: int | None = None,
) -> Path:
    """Write the labelled frames of these splits, or of all, and return `data.yaml` or the folder of COCO files.

    Those are written last, so no tool can take an interrupted export for a whole one. The same call finishes it.
    """
    if (format := format.lower()) not in FORMATS:
        raise InputError(f"The format is yolo or coco, not '{format}'.")
    if not all(isinstance(count, int) and count >= 1 for count in (stride, 1 if jobs is None else jobs)):
        raise InputError("stride and jobs are whole numbers from 1.")
    maps = maps or bool(motion)
    if motion or not isinstance(cache, Cache):
        cache = open_for_export(cache.path if isinstance(cache, Cache) else Path(cache).expanduser(), motion, maps)
    if (out := Path(out).expanduser()).resolve().is_relative_to(cache.path.resolve()):
        raise InputError(f"{out} lies inside the cache. Name a folder outside it.")
    if format == "coco":
        ExportedNames(cache).require_distinct()

    chosen = frames_of_splits(cache, [splits] if isinstance(splits, str) else splits, stride)
    videos = {split: sorted({clip.name for clip, _ in frames}) for split, frames in chosen.items()}
    digests = cache.digests(name for names in videos.values() for name in names)
    strides = {split: cache.split(split).common_stride(stride) for split in chosen}
    settings = {"format": format, "strides": strides, "maps": digests.maps if maps else None}
    if origin := describe_reviews(map(cache.record, cache)):
        settings["origin"] = origin
    start_export(out, settings | {"videos": digests.videos, "labels": digests.labels, "splits": videos}, chosen)

    writers = {SplitWriter(out, split, format == "yolo", maps): frames for split, frames in chosen.items()}
    write_frames(writers, jobs or cpu_count())
    for leftover in [path for writer in writers for folder in writer.folders() for path in folder.glob(TEMPORARY)]:
        leftover.unlink(missing_ok=True)
    return write_index(cache, out, format, chosen)


def coco_json(frames: Frames, classes: Sequence[str], description: str) -> bytes:
    writer = CocoWriter(text := io.StringIO(), classes, has_pictures=True)
    for clip, frame in frames:
        boxes, class_ids = clip.labels.of(frame)
        labels = Found(boxes, np.ones(len(boxes)), class_ids)
        writer.add_labels(clip.name, frame, clip.width, clip.height, labels, clip.labels.excused(frame))
    writer.finish(description=description)
    return text.getvalue().encode()


def write_index(cache: Cache, out: Path, format: str, chosen: dict[str, Frames]) -> Path:
    """Writes `data.yaml` or the COCO files. One that is there already stays, since its user may have edited it."""
    if format == "yolo":
        if not (out / "data.yaml").exists():
            write_atomically(out / "data.yaml", [data_yaml(list(chosen), cache.classes)])
        return out / "data.yaml"
    (folder := out / "annotations").mkdir(exist_ok=True)
    for split, frames in chosen.items():
        if not (file := out / coco_file(split)).exists():
            write_atomically(file, [coco_json(frames, cache.classes, f"{cache.name}, {split}")])
    return folder
