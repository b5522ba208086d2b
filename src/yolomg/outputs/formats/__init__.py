"""The table of the formats that `predict` saves. `yolomg --help` reads it, so writers are named and not imported."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Format:
    title: str
    """For the closing message."""
    files: str
    """Below the results' folder: one file for all videos, a `{video}.ext` for each, or `{video}/{frame}.ext`.

    `{number}` is like `{frame}`, for files that are numbered in another way.
    """
    writer: str
    """`module:function` in this package. It takes an `Output`, and is a context manager that gives a `Write`."""
    class_list: str | None = None
    """The file that names the classes, if the format numbers them."""
    always: bool = False
    """Saved unasked, and so not a choice of `--save`."""
    help: str | None = None
    """For `--save`, where its files do not say enough."""
    shows: Literal["frames", "maps"] | None = None
    """Whether its writer needs the pixels of the frames, or of the frames and their maps."""
    reads_again: bool = False
    """Whether its writer reads the video itself, which a live source does not allow."""

    @property
    def needs_pixels(self) -> bool:
        return self.reads_again or self.shows is not None

    @property
    def is_a_folder(self) -> bool:
        return "{video}/" in self.files

    @property
    def is_per_video(self) -> bool:
        return "{video}" in self.files

    @property
    def suffix(self) -> str:
        return Path(self.files).suffix


FORMATS = {
    "csv": Format("Detections", "detections.csv", "csv:writer", always=True),
    "tracks": Format("Tracks", "tracks.csv", "tracks:writer", always=True),
    "coco": Format("COCO", "detections.json", "coco:writer"),
    "mot": Format("MOT", "mot/{video}.txt", "mot:writer", class_list="mot/classes.names"),
    "yolo": Format("YOLO", "yolo/{video}/{frame}.txt", "yolo:writer", class_list="yolo/classes.txt"),
    "cvat": Format("CVAT", "cvat/{video}.xml", "cvat:writer"),
    "video": Format("Video", "videos/{video}.mp4", "video:writer", shows="frames"),
    "map": Format(
        "Video", "videos/{video}.mp4", "video:writer_with_map", help="the video beside its motion map", shows="maps"
    ),
    "clips": Format(
        "Clips", "clips/{video}/{number}.mp4", "clips:writer", help="a short video of each track", reads_again=True
    ),
}


def shown_by(save: Collection[str]) -> str | None:
    """The most that any of these formats `shows`."""
    shown = {form.shows for form in formats_for(save)}
    return next((what for what in ("maps", "frames") if what in shown), None)


def formats_for(save: Collection[str]) -> list[Format]:
    """Those that are written with these names after `--save`. Of two with the same files, it is the later row."""
    by_files = {form.files: form for name, form in FORMATS.items() if form.always or name in save}
    return list(by_files.values())
