"""What every label reader is given, and what it fills in."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from yolomg.core.errors import InputError

CLASS_LISTS = ("classes.txt", "labels.txt", "obj.names")
"""Files in which labelling tools keep class names, beside the labels."""


@dataclass(frozen=True, slots=True)
class LabelFile:
    place: str
    """The folder or archive that `name` is relative to."""
    name: str
    read: Callable[[str], bytes | None]

    def __str__(self) -> str:
        return posixpath.join(self.place, self.name)

    @property
    def stem(self) -> str:
        return posixpath.splitext(posixpath.basename(self.name))[0]

    def text(self) -> str:
        content = self.read(self.name)
        if content is None:
            raise InputError(f"{self}: not a file. Check labels.path in the descriptor.")
        try:
            return content.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"{self}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None

    def class_list(self) -> list[str]:
        """The names in a class list in this file's folder or the one above."""
        folder = posixpath.dirname(self.name)
        for name in (posixpath.join(f, n) for f in (folder, posixpath.dirname(folder)) for n in CLASS_LISTS):
            if name != self.name and self.read(name) is not None:
                return [
                    line.strip() for line in LabelFile(self.place, name, self.read).text().splitlines() if line.strip()
                ]
        return []


class Box(NamedTuple):
    frame: int | str
    xyxy: tuple[float, float, float, float]
    name: str | int | None
    """A class name, a class number, or None in a format without classes."""
    where: str
    counts: bool = True
    """False if the file itself marks the object as one to ignore."""


@dataclass
class Annotations:
    video: str
    shared_file: bool = False
    """The file also holds other videos' labels."""
    frames: dict[int | str, str] = field(default_factory=dict)
    """Each frame that the labels list, by number or picture name, and where it stands."""
    boxes: list[Box] = field(default_factory=list)
    sizes: dict[tuple[int, int], str] = field(default_factory=dict)
    """Each width and height that the labels state, and where."""
    names: list[str] = field(default_factory=list)
    """Names of numbered classes, if the labels come with them."""
    reviewed: slice = field(default_factory=lambda: slice(0))
    """0-based frames that the file says were gone through, with or without a box."""
    relative: bool = False
    """Coordinates are shares of the frame's sides."""
    concerns_video: bool = True

    def list_frame(self, frame: int | str, where: str) -> None:
        """For formats that give each frame once."""
        if frame in self.frames:
            raise InputError(f"{where}: frame {frame} is already labelled in {self.frames[frame]}.")
        self.frames[frame] = where

    def add(self, box: Box) -> None:
        self.frames.setdefault(box.frame, box.where)
        self.boxes.append(box)


class Format(NamedTuple):
    read: Callable[[LabelFile, Annotations], None]
    suffix: str
    per_frame: bool = False
    """One file a frame, not one a video."""
    first_frame: int | None = None
    """None if tools disagree, so that the descriptor must say."""
    first_class: int = 0
    names_videos: bool = False
    """One file can label several videos."""

    @property
    def max_bytes(self) -> int:
        return 1 << 20 if self.per_frame else 256 << 20

    def is_frame_file(self, name: str) -> bool:
        return name.lower().endswith(self.suffix) and posixpath.basename(name).lower() not in CLASS_LISTS


def corners(x: float, y: float, width: float, height: float) -> tuple[float, float, float, float]:
    return x, y, x + width, y + height
