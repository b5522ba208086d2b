"""The folder that `predict` writes. It deletes only what its own summary says that it wrote."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, Field

from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.core.version import digest_of_files
from yolomg.inference.origin import Origin

OWN_FILES = {"mot": "mot/{}.txt", "yolo": "yolo/{}", "cvat": "cvat/{}.xml", "video": "videos/{}.mp4"}
"""The outputs that each video has to itself."""
CLASS_LISTS = {"mot": "classes.names", "yolo": "classes.txt"}
"""The names of the classes that these formats number. Each lies in its format's folder."""


class VideoSummary(BaseModel):
    source: str = ""
    frames: int = 0
    skipped: int = Field(0, description="Frames of a camera or a URL that have no results.")
    reconnections: int = 0
    detections: int = 0
    frames_with_detections: int = 0
    first_detection: int | None = Field(None, description="A frame's number.")
    best_confidence: float | None = None
    best_frame: int | None = None
    tracks: int = 0
    partial: bool = True
    error: str | None = None
    frames_per_second: float = 0
    ms_per_frame: dict[str, float] = {}


class Summary(Origin):
    """summary.json."""

    save: list[str]
    videos: dict[str, VideoSummary]
    outputs: dict[str, str] | None = Field(None, description="A digest of each, once all have been written.")


def files_in(output: Path) -> list[Path]:
    """Of a folder of YOLO labels, only the frames' files are ours."""
    if output.is_dir():
        return sorted(path for path in output.glob("*.txt") if len(path.stem) >= 6 and path.stem.isdecimal())
    return [output] if output.exists() else []


@dataclass(frozen=True)
class OutputFolder:
    path: Path

    @property
    def csv(self) -> Path:
        return self.path / "detections.csv"

    @property
    def coco(self) -> Path:
        return self.path / "detections.json"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def partial(self) -> Path:
        return self.path / "PARTIAL.txt"

    def file_of(self, kind: str, video: str) -> Path:
        return self.path / OWN_FILES[kind].format(Path(video).name)

    def outputs(self, videos: Iterable[str], save: Collection[str]) -> set[Path]:
        """Those that are there."""
        own = [self.file_of(kind, video) for video in videos for kind in OWN_FILES if kind in save]
        lists = [self.path / kind / name for kind, name in CLASS_LISTS.items() if kind in save]
        return {path for path in (self.csv, *[self.coco] * ("coco" in save), *own, *lists) if files_in(path)}

    def digests(self, outputs: Iterable[Path]) -> dict[str, str]:
        return {path.relative_to(self.path).as_posix(): digest_of_files(files_in(path)) for path in sorted(outputs)}

    def notes(self) -> set[Path]:
        return {path for path in (self.summary, self.partial) if path.exists()}

    def earlier_results(self) -> set[Path]:
        """Without any that someone has edited since, such as labels that they corrected."""
        with suppress(OSError, ValueError):
            summary = Summary.model_validate(json.loads(self.summary.read_bytes()))
            outputs = self.outputs([name for name in summary.videos if name[:1] not in ("", ".")], summary.save)
            if summary.outputs is not None:
                outputs = {self.path / name for name, _ in self.digests(outputs).items() & summary.outputs.items()}
            return outputs | self.notes()
        return set()

    def replaceable(self, videos: dict[str, Path], save: Collection[str], overwrite: bool) -> set[Path]:
        """The earlier results that these would replace. Raises if anything else would be lost."""
        earlier = self.earlier_results()
        foreign = (self.outputs(videos, save) | self.notes()) - earlier
        taken = {path.resolve() for path in earlier | foreign}
        for video in videos.values():
            if not taken.isdisjoint([video.resolve(), *video.resolve().parents]):
                raise InputError(f"{video}: an input, and also where a result would go. Name another --out.")
        if foreign:
            raise InputError(
                f"{min(foreign)}: already there, and not an earlier result as it was written. Name another --out."
            )
        if earlier and not overwrite:
            raise InputError(f"{self.path}: holds earlier results. Name a new --out, or add --overwrite.")
        return earlier

    def start(self, summary: Summary, earlier: Collection[Path]) -> None:
        for output in earlier:
            for path in files_in(output):
                path.unlink()
            for folder in (output, output.parent) if output.parent != self.path else ():
                with suppress(OSError):  # Unless it is empty.
                    folder.rmdir()
        self.path.mkdir(parents=True, exist_ok=True)
        self.record(summary, ["Prediction has not finished."])

    def finish(self, summary: Summary, problems: Sequence[str]) -> None:
        outputs = self.digests(self.outputs(summary.videos, summary.save))
        self.record(summary.model_copy(update={"outputs": outputs}), problems)

    def record(self, summary: Summary, problems: Sequence[str]) -> None:
        content = summary.model_dump(exclude={"cache", "split", "stride", "doubts"}) | {"partial": bool(problems)}
        write_atomically(self.summary, [json.dumps(content, indent=1).encode() + b"\n"])
        if problems:
            self.partial.write_text("\n".join(["These detections are partial.", *problems, ""]), "utf-8", "replace")
        else:
            self.partial.unlink(missing_ok=True)
