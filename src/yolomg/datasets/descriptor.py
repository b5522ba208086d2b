"""The descriptor: a short YAML file that says where a dataset's videos and labels are."""

import hashlib
import json
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from yolomg.core.errors import suggestion
from yolomg.core.settings import Settings, read_yaml, validate
from yolomg.formats import FORMATS
from yolomg.formats.annotations import Corners
from yolomg.formats.parsing.columns import SPELLINGS, column_meanings, gives_box
from yolomg.formats.parsing.values import folded

REVIEWED = "reviewed"
"""The source of the labels of reviewed results, and the subset that holds all of their videos."""


def as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def known_format(name: str) -> str:
    if name.lower() not in FORMATS:
        raise ValueError(f"unknown format '{name}'. {suggestion(name, FORMATS)}")
    return name.lower()


def folder_name(name: str) -> str:
    if not name or name.startswith(".") or re.search(r"[/\\\0]", name):
        raise ValueError("names the cache's folder, so it cannot be empty, start with a dot or hold a slash")
    return name


def for_every_video(regions: Any) -> Any:
    return regions if isinstance(regions, dict) else {"*": regions}


def has_area(region: Corners) -> Corners:
    if region[2] - region[0] < 1 or region[3] - region[1] < 1:
        raise ValueError("a region is [x1, y1, x2, y2] in pixels, with x2 and y2 the larger")
    return region


Regions = Annotated[dict[str, list[Annotated[Corners, AfterValidator(has_area)]]], BeforeValidator(for_every_video)]
Names = Annotated[list[str], BeforeValidator(as_list)]
Patterns = Annotated[Names, AfterValidator(lambda patterns: [p.replace("\\", "/") for p in patterns])]
GivenGroups = Annotated[dict[str, Names], AfterValidator(lambda groups: {k.lower(): v for k, v in groups.items()})]


def matches_pattern(video: str, pattern: str) -> bool:
    return folded(video) == folded(pattern) or fnmatchcase(folded(video), folded(pattern))


class LabelSource(Settings):
    format: Annotated[str, AfterValidator(known_format)]
    path: Patterns = Field(description="Patterns with {video} in them. The first that matches a video is used.")
    first_frame: int | None = Field(None, ge=0, description="The number that the labels give to the first frame.")
    shift: int = Field(0, description="Moves every label this many frames later, to mend an offset.")
    missing: Literal["empty", "unlabelled"] | None = Field(None, description="What a frame that they omit is.")
    names: Names = Field([], description="For formats that number their classes: the names, in that order.")
    first_class: int | None = Field(None, ge=0, le=1, description="The number that the labels give to the first name.")
    first_pixel: int | None = Field(None, ge=0, le=1, description="For mot: the x and y of the frame's corner.")
    step: float | None = Field(None, ge=1 / 16, description="Frames of the video from one of the labels' to the next.")
    numbering: Literal["positions", "names", "dictionary"] | None = Field(
        None, description="How frame numbers count a folder's pictures."
    )
    columns: Names = Field([], description="For mot and otb: what each field of a row is.")
    shapes: Literal["boxes", "polygons"] | None = Field(None, description="For yolo: what a row in doubt is.")
    size: tuple[int, int] | None = Field(None, description="Width and height of the frames that were labelled.")

    @model_validator(mode="after")
    def _keys_suit_the_format(self) -> Self:
        if self.first_class is not None and self.format not in ("mot", "yolo"):
            raise ValueError(f"'first_class' is for mot and yolo, not for {self.format}")
        if self.first_pixel is not None and self.format != "mot":
            raise ValueError(f"'first_pixel' is for mot, not for {self.format}")
        if self.shapes and self.format != "yolo":
            raise ValueError(f"'shapes' is for yolo, not for {self.format}")
        if not self.columns:
            return self
        if not FORMATS[self.format].has_columns:
            raise ValueError(f"'columns' is for mot and otb, not for {self.format}")
        known = column_meanings(self.columns)
        for name, meaning in zip(self.columns, known, strict=True):
            if not meaning and name.lower() != "skip":
                raise ValueError(f"'columns' has {name}, unknown or repeated. {suggestion(name, [*SPELLINGS, 'skip'])}")
        if not gives_box(known) or (self.format == "mot" and "frame" not in known):
            raise ValueError("'columns' must give a box, such as x, y, w, h, and for mot a frame")
        return self


class Descriptor(Settings):
    name: Annotated[str, AfterValidator(folder_name)]
    videos: Patterns = Field(description="Patterns. Each match is one video: a file or a folder of frames.")
    classes: Names = Field(["drone"], min_length=1)
    ignore: Names = Field([], description="Labelled classes that count as background.")
    excuse: Names = Field([], description="Labelled classes that count as neither target nor background.")
    excuse_regions: Regions = Field({}, description="Fixed regions that are neither, by a pattern of videos' names.")
    rename: dict[str, str] = Field({}, description="A name in the labels to one in `classes`, `ignore` or `excuse`.")
    labels: LabelSource | None = None
    no_targets: bool = Field(False, description="The videos hold no target, so every frame is labelled and empty.")
    splits: GivenGroups = Field({}, description="Videos by split. Without `val`, some of `train` are held out.")
    split_folders: GivenGroups = Field({}, description="For each split, the names of folders whose videos are in it.")
    rest: str | None = Field(None, description="The split that takes the videos which `splits` does not list.")
    subsets: GivenGroups = Field({}, description="Named groups of videos inside the splits.")
    together: list[Names] = Field([], description="Groups of videos that share footage, kept in one split.")
    numbered: bool = Field(False, description="Know a video by the number that its name ends with: Clip_1 is Clip_001.")
    download: str = Field("", description="Where to get the data and how it is laid out.")

    @model_validator(mode="after")
    def _classes_are_distinct(self) -> Self:
        names = [name.casefold() for name in self.classes + self.ignore + self.excuse]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"'{name}' stands twice in classes, ignore and excuse")
        for target in self.rename.values():
            if target.casefold() not in names:
                raise ValueError(f"rename leads to '{target}', which is in none of classes, ignore and excuse")
        return self

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.no_targets and self.labels:
            raise ValueError("'no_targets' says that there is nothing to label. Remove either it or labels")
        if self.excuse_regions and not self.label_source:
            raise ValueError("'excuse_regions' applies to labelled frames. Add labels or no_targets")
        return self

    @property
    def label_source(self) -> str | None:
        """What the cache records as the origin of its labels, or None if the videos are unlabelled."""
        return self.labels.format if self.labels else "no_targets" if self.no_targets else None

    @property
    def label_rules(self) -> str:
        """A digest of every setting that changes how the same label file is read."""
        labels = self.labels and self.labels.model_dump(exclude={"path", "size"}, exclude_defaults=True)
        rules = [self.classes, self.rename, labels, *filter(None, [self.excuse, self.excuse_regions])]
        return hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def unordered_rules(self) -> str | None:
        """A digest like `label_rules` that ignores the classes' order, or None if that order may number them."""
        if self.labels and FORMATS[self.labels.format].numbers_classes and not self.labels.names:
            return None
        return self.model_copy(update={"classes": sorted(self.classes)}).label_rules

    @property
    def rules(self) -> dict[str, Any]:
        """The settings that a cache records of how labels are read."""
        return {"classes": self.classes, "label_rules": self.label_rules, "unordered_rules": self.unordered_rules}

    def key(self, video: str) -> str:
        """Returns the key that all spellings of one video's name share."""
        number = re.search(r"\d+$", video) if self.numbered else None
        return str(int(number[0])) if number else folded(video)


def read_descriptor(path: Path) -> Descriptor:
    name = path.absolute().parent.name if path.stem.lower() == "dataset" else path.stem
    return validate(Descriptor, {"name": name} | read_yaml(path), path)
