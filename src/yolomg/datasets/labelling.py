"""Checks what a label reader found against the video, and converts it to the product's terms."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolomg.core.errors import InputError
from yolomg.core.labels import IGNORED, Labels
from yolomg.datasets.descriptor import Descriptor, LabelSource
from yolomg.datasets.formats import FORMATS
from yolomg.datasets.formats.annotations import Annotations, Box, LabelFile
from yolomg.video.discover import frame_files


@dataclass(frozen=True)
class VideoShape:
    name: str
    path: Path
    frames: int
    width: int
    height: int


def require_even_numbering(pictures: list[str], folder: Path) -> None:
    """Labels count pictures in order, so one that is missing or stray would shift all that follow."""
    numbers = [int((re.findall(r"\d+", name) or [-1])[-1]) for name in pictures]
    steps = np.diff(numbers)
    if len(steps) and np.median(steps) == 1 and (steps != 1).any():
        at = int((steps != 1).argmax())
        raise InputError(
            f"{folder}: {pictures[at]} is followed by {pictures[at + 1]}, so the labels' frame numbers would slip. "
            "Restore the missing pictures or remove the stray ones."
        )


def frame_numbers(found: Annotations, source: LabelSource, video: VideoShape) -> dict[int | str, int]:
    """The 0-based frame for each frame number or picture name in the labels."""
    pictures = (
        {file.stem.casefold(): i for i, file in enumerate(frame_files(video.path))} if video.path.is_dir() else {}
    )
    by_name = any(isinstance(frame, str) and frame.casefold() in pictures for frame in found.frames)
    if not by_name:
        require_even_numbering(list(pictures), video.path)
    first = FORMATS[source.format].first_frame if source.first_frame is None else source.first_frame
    numbers: dict[int | str, int] = {}
    claimed: dict[int, str] = {}
    for frame, where in found.frames.items():
        if by_name:
            if (number := pictures.get(str(frame).casefold(), -1)) < 0:
                raise InputError(f"{where}: labels the picture {frame}, which is not in {video.path}.")
        elif first is None:
            raise InputError(
                f"{where}: {source.format} does not say whether frames count from 0 or 1. "
                "Add `first_frame: 0` or `first_frame: 1` under labels in the descriptor."
            )
        elif not (digits := re.findall(r"^-\d+$|\d+", str(frame))):
            raise InputError(f"{where}: the name {frame} holds no frame number.")
        elif not 0 <= (number := int(digits[-1]) - first) < video.frames:
            raise InputError(
                f"{where}: labels frame {int(digits[-1])}, but {video.path.name} has frames {first} to "
                f"{video.frames - 1 + first}. Check labels.first_frame, and that the video is whole."
            )
        if claimed.setdefault(number, where) != where:
            raise InputError(f"{where}: labels the same frame as {claimed[number]}.")
        numbers[frame] = number
    return numbers


def class_of(box: Box, descriptor: Descriptor, names: list[str], first_id: int) -> int:
    classes = [name.casefold() for name in descriptor.classes]
    rename = {old.casefold(): new for old, new in descriptor.rename.items()}
    name = box.name
    if name is None:
        if len(classes) > 1:
            raise InputError(f"{box.where}: the box has no class, and the descriptor lists several.")
        return 0
    if isinstance(name, int):
        name = names[name - first_id] if str(name) not in rename and 0 <= name - first_id < len(names) else str(name)
    wanted = rename.get(name.casefold(), name).casefold()
    if wanted in classes:
        return classes.index(wanted) if box.counts else IGNORED
    if not box.counts or wanted in map(str.casefold, descriptor.ignore):
        return IGNORED
    raise InputError(
        f"{box.where}: unknown class '{name}'. In the descriptor, add it to classes "
        f"(now {', '.join(descriptor.classes)}) or to ignore, or map it with rename."
    )


def pixel_boxes(found: Annotations, video: VideoShape) -> np.ndarray:
    """(N, 4) boxes clipped to the frame. One that has only just left the frame comes back with no area."""
    size = np.array([video.width, video.height])
    xyxy = np.array([box.xyxy for box in found.boxes], float).reshape(-1, 4) * (
        np.tile(size, 2) if found.relative else 1
    )
    sides = xyxy[:, 2:] - xyxy[:, :2]
    beyond = np.maximum(xyxy[:, :2] - size, -xyxy[:, 2:])
    for wrong, cause in (
        (sides <= 0, "the box has no area, or its corners are swapped"),
        (
            beyond > sides,
            f"the box lies outside the {video.width}×{video.height} frame of {video.path.name}. "
            "The labels may be made for another frame size, or have x and y swapped",
        ),
    ):
        if wrong.any():
            raise InputError(f"{found.boxes[wrong.any(1).argmax()].where}: {cause}.")
    return np.clip(xyxy, 0, np.tile(size, 2)).astype(np.float32)


def all_empty(frames: int) -> Labels:
    """The labels of a video that holds no target."""
    return Labels(np.ones(frames, bool), np.zeros(0, int), np.zeros((0, 4), np.float32), np.zeros(0, int))


def read_labels(
    files: list[LabelFile], descriptor: Descriptor, video: VideoShape, shared: bool = False
) -> Labels | None:
    """None if the files are `shared` between videos and say nothing about this one."""
    source = descriptor.labels
    assert source is not None
    form = FORMATS[source.format]
    if len(files) > 1 and not form.per_frame:
        raise InputError(f"{files[0]} and {files[1]} both match {video.name}. Narrow labels.path in the descriptor.")
    if shared and not form.names_videos:
        raise InputError(f"{files[0]}: cannot label several videos. Put {{video}} into labels.path in the descriptor.")
    found = Annotations(video.name, shared)
    for file in files:
        form.read(file, found)
    if not found.concerns_video:
        return None
    for size, where in (found.sizes | ({source.size: str(files[0])} if source.size else {})).items():
        if size != (video.width, video.height):
            raise InputError(
                f"{where}: made for frames of {size[0]}×{size[1]}, "
                f"but {video.path.name} is {video.width}×{video.height}."
            )

    numbers = frame_numbers(found, source, video)
    labelled = np.full(video.frames, source.missing == "empty")
    if source.missing is None:
        labelled[found.reviewed] = True
    labelled[list(numbers.values())] = True

    names = source.names or found.names or descriptor.classes
    kinds = {(box.name, box.counts): box for box in reversed(found.boxes)}
    ids = {kind: class_of(box, descriptor, names, form.first_class) for kind, box in kinds.items()}
    class_id = np.array([ids[box.name, box.counts] for box in found.boxes], int)
    frame = np.array([numbers[box.frame] for box in found.boxes], int)
    xyxy = pixel_boxes(found, video)
    frame += source.shift
    usable = (xyxy[:, 2:] > xyxy[:, :2]).all(1) & (frame >= 0) & (frame < video.frames)
    order = np.flatnonzero(usable)[np.argsort(frame[usable], kind="stable")]
    labelled = np.isin(np.arange(video.frames) - source.shift, np.flatnonzero(labelled))
    return Labels(labelled, frame[order], xyxy[order], class_id[order])
