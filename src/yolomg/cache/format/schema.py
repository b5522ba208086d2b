"""What each JSON file of a cache holds. docs/cache-format.md explains the keys."""

from typing import Any, Literal

from pydantic import model_validator

from yolomg.cache.format.records import Record
from yolomg.cache.format.tiles import Tiling
from yolomg.core.labels import Labels

FORMAT_VERSION = 3
Store = Literal["zarr", "hdf5"]


class Header(Record):
    format_version: int
    store: Store
    lossless: bool


class SideFile(Record):
    bytes: int
    crc32c: int


class ArrayRecord(Record):
    tiling: Tiling
    shard_bytes: list[int]
    libraries: list[str]
    outcomes: dict[str, int] | None = None
    files: dict[str, SideFile]


class RecipeRecord(Record):
    key: str
    settings: dict[str, Any]
    """The settings are not checked against `MotionRecipe`, so that a later release's maps can be read."""


class ProbeRecord(Record):
    reader: int = 1
    stamp: str
    fingerprint: str
    footage: str = ""
    timeline: dict[str, Any]
    """The fields of a `Timeline`, as the version of the video reader that `reader` names had them."""


class LabelColumns(Record):
    labelled: list[tuple[int, int]]
    frame: list[int]
    xyxy: list[float]
    class_id: list[int]
    track: list[int] | None = None

    def untracked(self) -> dict[str, Any]:
        """Returns the columns without the tracks, which change neither training nor AP."""
        return {"labelled": self.labelled, "frame": self.frame, "xyxy": self.xyxy, "class_id": self.class_id}


class ReviewRecord(Record):
    boxes: str
    weights: str
    verdicts: list[dict[str, Any]]
    unjudged: int


class ClipRecord(Record):
    source: str
    frames: int
    width: int
    height: int
    fps: float
    fingerprint: str
    footage: str | None = None
    reading: dict[str, Any]
    classes: list[str] | None = None
    label_rules: str
    unordered_rules: str | None
    labels: LabelColumns | None
    version_1_rules: str | None = None
    seconds: list[float] | None = None
    review: ReviewRecord | None = None
    unusable: str | None = None
    """Why the labels cannot be numbered by the dataset's classes, if they cannot."""

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Fills in what earlier versions lack. Only version 1 recorded no footage."""
        if not stored.get("footage"):
            stored = {"fingerprint": stored.get("source"), "version_1_rules": stored.get("label_rules")} | stored
        return {"reading": {}, "unordered_rules": None} | stored

    @property
    def shape(self) -> dict[str, int]:
        return {"frames": self.frames, "width": self.width, "height": self.height}

    @property
    def identities(self) -> frozenset[str]:
        """Returns the digests that identify the video. Two videos that share one of them are the same footage."""
        return frozenset(filter(None, (self.source, self.fingerprint, self.footage)))

    def label_arrays(self) -> Labels:
        return Labels.from_json({key: column for key, column in self.labels or () if column is not None}, self.frames)

    def label_counts(self) -> tuple[int, int]:
        """Returns the number of labelled frames, and that of targets."""
        ranges, classes = (self.labels.labelled, self.labels.class_id) if self.labels else ([], [])
        return sum(stop - start for start, stop in ranges), sum(kind >= 0 for kind in classes)


class DatasetRecord(Record):
    name: str
    videos: list[str]
    splits: dict[str, list[str]]
    subsets: dict[str, list[str]]
    label_source: str | None
    classes: list[str]
    label_rules: str
    unordered_rules: str | None
    data: str
    descriptor: str | None = None
    patterns: list[str]
    kept: list[str]
    dropped: list[str]
    unstaged: list[str] | None = None
    """These videos of `dropped` are only hidden, because staging left outdated files of theirs behind."""
    staged_from: str | None = None
    records: dict[str, ClipRecord] | None = None
    """A staged copy keeps its videos' records here, so that one rename changes them all."""

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, stored: dict[str, Any]) -> dict[str, Any]:
        """Fills in what earlier versions lack. Their staged copies did not tell hidden videos from dropped ones."""
        unstaged = stored.get("dropped", []) if stored.get("staged_from") else None
        return {"unordered_rules": None, "kept": [], "dropped": [], "unstaged": unstaged} | stored

    @property
    def groups(self) -> dict[str, list[str]]:
        """The videos of each split and of each subset."""
        return self.splits | self.subsets

    @property
    def taken_out(self) -> set[str]:
        """The videos that a build has dropped, as opposed to those that staging only hides."""
        return set(self.dropped).difference(self.unstaged or ())

    def as_original(self) -> "DatasetRecord":
        """Returns the record without what staging has added to it."""
        return self.replace(dropped=sorted(self.taken_out), unstaged=None, staged_from=None, records=None)
