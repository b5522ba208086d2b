"""Saves a split's predictions and labels as COCO JSON, and matches saved predictions to a cache."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from yolomg.cache.reader import Cache
from yolomg.core.detections import Detections
from yolomg.core.errors import InputError, suggestion
from yolomg.evaluation.results import Frames, Results
from yolomg.inference.coco_json import SIGNATURE, CocoWriter, Saved


def require_ours(folder: Path) -> None:
    """These are common names, and only an earlier report may be replaced."""
    for path in (folder / "predictions.json", folder / "labels.json"):
        with suppress(FileNotFoundError), path.open("rb") as file:
            if file.read(len(SIGNATURE)) != SIGNATURE.encode():
                raise InputError(f"{path}: already there, and not from an earlier report. Name another --out.")


def save_coco(results: Results, frames: Frames, classes: list[str], info: dict[str, Any], folder: Path) -> None:
    (folder / "result.json").unlink(missing_ok=True)  # It is written last, and says that the report is whole.
    for name, table in (("predictions", results.found), ("labels", results.labels)):
        with (folder / f"{name}.json").open("w") as file:
            writer = CocoWriter(file, classes)
            for image, (clip, frame) in enumerate(frames):
                writer.add(clip.name, frame, clip.width, clip.height, table.of(image), labels=name == "labels")
            writer.finish(info)


def class_ids(saved: Saved, cache: Cache, path: Path) -> np.ndarray:
    """By name where the file names its categories. Otherwise they count from 1, in the cache's order."""
    known = [name.casefold() for name in cache.classes]
    names, used = saved.categories or dict(enumerate(known, 1)), np.unique(saved.found.class_id)
    for category in used.tolist():
        if names.get(category, "").strip().casefold() not in known:
            raise InputError(
                f"{path}: category_id {category}{f' ({names[category]})' if category in names else ''} is none of "
                f"{cache.path}'s classes: {', '.join(f'{n} {name}' for n, name in enumerate(cache.classes, 1))}."
            )
    ours = np.array([known.index(names[category].strip().casefold()) for category in used.tolist()], np.int32)
    return ours[used.searchsorted(saved.found.class_id)]


def table_for(saved: Saved, frames: Frames, cache: Cache, path: Path) -> Detections:
    """The saved detections that lie in `frames`."""
    for video, last in dict(sorted(saved.frames)).items():
        if video not in cache:
            raise InputError(f"{path}: {cache.path} has no video '{video}'. {suggestion(video, cache)}")
        if last >= len(cache[video]):
            raise InputError(f"{path}: {video} has no frame {last}. Its {len(cache[video])} frames count from 0.")
    images = {(clip.name, frame): image for image, (clip, frame) in enumerate(frames)}
    if saved.lists_every_frame and (absent := images.keys() - set(saved.frames)):
        video, frame = min(absent)
        raise InputError(
            f"{path} does not cover {len(absent):,} of the frames to score, such as {video}/{frame}. "
            "Name the --split and --stride that it was made for, or predict the split's other videos too."
        )
    image = np.array([images.get(key, -1) for key in saved.frames], np.int32)[saved.image]
    if len(image) and (image < 0).all() and not saved.lists_every_frame:
        raise InputError(f"{path}: none of its detections is in a frame to score. Name another --split.")
    table = saved.found.replace(class_id=class_ids(saved, cache, path), image=image)
    return table.take(np.argsort(image, kind="stable")[np.count_nonzero(image < 0) :])
