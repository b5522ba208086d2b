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
    """Says where a dataset's label files are, and how to read them."""

    format: Annotated[str, AfterValidator(known_format)] = Field(
        description="The labels are in this format, such as `voc`, `yolo`, `coco`, `mot` or `cvat`."
    )
    path: Patterns = Field(
        description="The label files match this pattern, or the first of a list that fits. `{video}` stands for a "
        "video's name. In YAML, quote a pattern that starts with `{` or `*`."
    )
    first_frame: int | None = Field(None, ge=0, description="The labels give this number to the first frame.")
    shift: int = Field(0, description="Move every label this many frames later, to correct an offset.")
    missing: Literal["empty", "unlabelled"] | None = Field(
        None,
        description="A frame that the labels omit is `empty`, as by default in `mot` and `csv`, or `unlabelled`, and "
        "so never trained on or scored.",
    )
    names: Names = Field([], description="Numbered classes have these names, in this order.")
    first_class: int | None = Field(
        None,
        ge=0,
        le=1,
        description="In `mot` and `yolo`, the first class has this number. By default that is 0 in `yolo`, and 1 in "
        "`mot` unless a counted object has the class 0.",
    )
    first_pixel: int | None = Field(
        None, ge=0, le=1, description="In `mot`, the frame's corner has this x and y. Default: 1."
    )
    step: float | None = Field(
        None,
        ge=1 / 16,
        description="Each frame of the labels stands for this many of the video. Labels at 10 a second on a video of "
        "30 need 3.",
    )
    numbering: Literal["positions", "names", "dictionary"] | None = Field(
        None,
        description="Frame numbers count a folder's pictures by their `positions` in playing order or in `dictionary` "
        "order, or are the numbers in their `names`.",
    )
    columns: Names = Field(
        [],
        description="In `mot` and `otb`, a row has these fields, in place of those in its header: any of `frame`, "
        "`track`, `x`, `y`, `w`, `h`, `x2`, `y2`, `cx`, `cy`, `class` (a number), `name` and `skip`. The "
        "field `counts` excuses an object where it is 0, and `ignore` where it is 1.",
    )
    shapes: Literal["boxes", "polygons"] | None = Field(
        None,
        description="In `yolo`, a row may end with a confidence or a track, and so could also be a triangle. This "
        "says whether such rows are `boxes` or `polygons`. By default, the much smaller reading is taken.",
    )
    size: tuple[int, int] | None = Field(
        None, description="The labels were made for frames of this [width, height], which is checked."
    )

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
    """Describes a dataset: its videos, classes, labels and splits."""

    name: Annotated[str, AfterValidator(folder_name)] = Field(
        description="The cache gets this name. Default: that of the descriptor's file, or of the folder that holds a "
        "dataset.yaml."
    )
    videos: Patterns = Field(
        description="The videos match this pattern or list of patterns, with `*` and `**`. A match is a video file, a "
        "folder of frames, or the pictures of one folder."
    )
    classes: Names = Field(["drone"], min_length=1, description="Objects of these classes are the targets.")
    ignore: Names = Field([], description="Objects of these classes count as background.")
    excuse: Names = Field([], description="Objects of these classes count as neither target nor background.")
    excuse_regions: Regions = Field(
        {},
        description="These fixed regions count as neither target nor background. Give their corners for each pattern "
        'of video names, as in `{"*": [[0, 0, 640, 24]]}`.',
    )
    rename: dict[str, str] = Field(
        {}, description="This maps a name in the labels to one in `classes`, `ignore` or `excuse`."
    )
    labels: LabelSource | None = Field(None, description="This says where the labels are, and how to read them.")
    no_targets: bool = Field(
        False,
        description="The videos hold no target, so every frame is labelled and empty. Give this in place of `labels`.",
    )
    splits: GivenGroups = Field(
        {},
        description="This lists the videos of each split. By default all are in `train`. Without `val`, some of "
        "`train` are held out.",
    )
    split_folders: GivenGroups = Field(
        {}, description="This names the folders whose videos are in each split, as in `{val: [val, valid]}`."
    )
    rest: str | None = Field(None, description="This split takes all the other videos.")
    subsets: GivenGroups = Field(
        {}, description="These named groups of videos lie inside the splits, and can be scored like them."
    )
    together: list[Names] = Field(
        [], description="Each of these groups of videos shares footage, and must stay in one split."
    )
    numbered: bool = Field(
        False, description="Match videos by the number that their names end with, so that Clip_1 is Clip_001."
    )
    download: str = Field("", description="This text is shown when the data is absent. It says where to get it.")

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
