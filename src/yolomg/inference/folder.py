"""The folder that `predict` writes. It deletes only what its own summary says that it wrote."""

import json
import shutil
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically

OWN_FILES = {"mot": "mot/{}.txt", "yolo": "yolo/{}", "video": "videos/{}.mp4"}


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

    def existing(self, videos: Iterable[str], save: Collection[str]) -> set[Path]:
        own = [self.file_of(kind, video) for video in videos for kind in OWN_FILES if kind in save]
        shared = [self.csv, self.summary, self.partial, *([self.coco] if "coco" in save else [])]
        return {path for path in (*shared, *own) if path.exists()}

    def earlier_results(self) -> set[Path]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            summary = json.loads(self.summary.read_bytes())
            return self.existing([name for name in summary["videos"] if name[0] != "."], summary["save"])
        return set()

    def start(self, videos: dict[str, Path], stamp: dict[str, Any], overwrite: bool) -> None:
        earlier = self.earlier_results()
        foreign = self.existing(videos, stamp["save"]) - earlier
        for video in videos.values():
            if any(video.resolve().is_relative_to(path.resolve()) for path in earlier | foreign):
                raise InputError(f"{video}: an input, and also where a result would go. Name another --out.")
        if foreign:
            raise InputError(f"{min(foreign)}: already there, and not an earlier result. Name another --out.")
        if earlier and not overwrite:
            raise InputError(f"{self.path}: holds earlier results. Name a new --out, or add --overwrite.")
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.path.mkdir(parents=True, exist_ok=True)
        self.record(stamp, {name: {"partial": True} for name in videos}, ["Prediction has not finished."])

    def record(self, stamp: dict[str, Any], videos: dict[str, Any], problems: Sequence[str]) -> None:
        summary = stamp | {"partial": bool(problems), "videos": videos}
        write_atomically(self.summary, [json.dumps(summary, indent=1).encode() + b"\n"])
        if problems:
            self.partial.write_text("\n".join(["These detections are partial.", *problems, ""]), "utf-8", "replace")
        else:
            self.partial.unlink()
