"""The descriptor: a short YAML file that says where a dataset's videos and labels are."""

import hashlib
import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from yolomg.core.errors import suggestion
from yolomg.core.settings import Settings, read_yaml, validate
from yolomg.datasets.formats import FORMATS
from yolomg.video.discover import normalised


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


Names = Annotated[list[str], BeforeValidator(as_list)]
Patterns = Annotated[Names, AfterValidator(lambda patterns: [p.replace("\\", "/") for p in patterns])]
Groups = Annotated[dict[str, Names], AfterValidator(lambda groups: {k.lower(): v for k, v in groups.items()})]


class LabelSource(Settings):
    format: Annotated[str, AfterValidator(known_format)]
    path: Patterns = Field(description="Patterns with {video} in them. The first that matches a video is used.")
    first_frame: int | None = Field(None, ge=0, description="The number that the labels give to the first frame.")
    shift: int = Field(0, description="Moves every label this many frames later, to mend an offset.")
    missing: Literal["empty", "unlabelled"] | None = Field(None, description="What a frame that they omit is.")
    names: Names = Field([], description="For formats that number their classes: the names, in that order.")
    size: tuple[int, int] | None = Field(None, description="Width and height of the frames that were labelled.")


class Descriptor(Settings):
    name: Annotated[str, AfterValidator(folder_name)]
    videos: Patterns = Field(description="Patterns. Each match is one video: a file or a folder of frames.")
    classes: Names = Field(["drone"], min_length=1)
    ignore: Names = Field([], description="Labelled classes that count as background.")
    rename: dict[str, str] = Field({}, description="A name in the labels to a name in `classes` or `ignore`.")
    labels: LabelSource | None = None
    no_targets: bool = Field(False, description="The videos hold no target, so every frame is labelled and empty.")
    splits: Groups = Field({}, description="Videos by split. Without `val`, some of `train` are held out.")
    rest: str | None = Field(None, description="The split that takes the videos which `splits` does not list.")
    subsets: Groups = Field({}, description="Named groups of videos inside the splits.")
    together: list[Names] = Field([], description="Groups of videos that share footage, kept in one split.")
    numbered: bool = Field(False, description="Know a video by the number that its name ends with: Clip_1 is Clip_001.")
    download: str = Field("", description="Where to get the data and how it is laid out.")

    @model_validator(mode="after")
    def _classes_are_distinct(self) -> Self:
        names = [name.casefold() for name in self.classes + self.ignore]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"'{name}' stands twice in classes and ignore")
        for target in self.rename.values():
            if target.casefold() not in names:
                raise ValueError(f"rename leads to '{target}', which is in neither classes nor ignore")
        return self

    @model_validator(mode="after")
    def _one_source_of_labels(self) -> Self:
        if self.no_targets and self.labels:
            raise ValueError("'no_targets' says that there is nothing to label. Remove either it or labels")
        return self

    @property
    def label_source(self) -> str | None:
        """What the cache records as the origin of its labels, or None if the videos are unlabelled."""
        return self.labels.format if self.labels else "no_targets" if self.no_targets else None

    @property
    def label_rules(self) -> str:
        """Changes with any setting that changes how the same label file is read."""
        labels = self.labels and self.labels.model_dump(exclude={"path", "size"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps([self.classes, self.rename, labels], sort_keys=True).encode()).hexdigest()[:12]

    def key(self, video: str) -> str:
        """What two spellings of one video's name have in common."""
        number = re.search(r"\d+$", video) if self.numbered else None
        return str(int(number[0])) if number else normalised(video).casefold()


def read_descriptor(path: Path) -> Descriptor:
    name = path.absolute().parent.name if path.stem.lower() == "dataset" else path.stem
    return validate(Descriptor, {"name": name} | read_yaml(path), path)
