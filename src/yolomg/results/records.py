"""Each video's record: its results, with the doubtful tracks that the files leave out. It is all the state of a job.

The files of results are made from records, `--resume` goes on from them, and `review` shows them. Any number of
processes may write records at once, since each takes its name only when it and the video's own files are whole.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from yolomg.core.detections import NO_TRACK, Found
from yolomg.core.files import write_atomically
from yolomg.core.locations import RECORDS
from yolomg.core.version import digest_of
from yolomg.formats.summary import VideoSummary, record_stem
from yolomg.results.tracks import TrackNote, notes_of
from yolomg.video.source import Recording

RECORD_VERSION = 1
COLUMNS = {"xyxy": "(4,)<f4", "confidence": "<f4", "class_id": "<i4", "track_id": "<i4", "filled": "?", "verdict": "i1"}
ROW = np.dtype([("frame", "<u4"), ("seconds", "<f8"), *COLUMNS.items()])
"""A row of a record holds one box. A frame without boxes has one row with the class `NO_BOX`."""
NO_BOX = -1
SETTINGS = "settings.json"
ROWS_AT_ONCE = 1 << 14
KEY = "[0-9a-f]" * 16
"""The glob pattern that matches the stem of a record's files."""


class VideoRecord(BaseModel):
    format_version: int = RECORD_VERSION
    name: str
    path: str = Field(description="The video's absolute path.")
    relative: str = Field("", description="The video's path from the folder of results, in case both are moved.")
    track: int | None
    stamp: str = Field(description="The file's stamp, taken before the video was read.")
    size_in_bytes: int = 0
    identities: list[str] = Field([], description="The digests that identify the footage, ending with its fingerprint.")
    size: tuple[int, int] = (0, 0)
    fps: float = 0
    rows: int = 0
    summary: VideoSummary
    tracks: list[TrackNote] = []

    @property
    def recording(self) -> Recording:
        return Recording(Path(self.path), self.track)

    @property
    def fingerprint(self) -> str:
        """The digest of the video's bytes, which is empty if no frame could be read."""
        return self.identities[-1] if self.identities else ""

    @property
    def key(self) -> str:
        """A digest that identifies the video's footage, whatever the file is called."""
        return digest_of([self.identities[-1:], self.track])


def as_rows(found: Found) -> np.ndarray:
    rows = np.zeros(max(len(found.xyxy), 1), ROW)
    rows["frame"], rows["seconds"], rows["class_id"], rows["track_id"] = found.frame, found.seconds, NO_BOX, NO_TRACK
    for column in COLUMNS:
        rows[column][: len(found.xyxy)] = getattr(found, column)
    return rows


def from_rows(rows: np.ndarray) -> Found:
    """Returns the detections that one frame's rows hold."""
    boxes = rows[rows["class_id"] != NO_BOX]
    columns: dict[str, Any] = {column: boxes[column] for column in COLUMNS}
    return Found(**columns, frame=int(rows["frame"][0]), seconds=float(rows["seconds"][0]))


def by_frame(rows: np.ndarray) -> list[np.ndarray]:
    return np.split(rows, np.flatnonzero(np.diff(rows["frame"])) + 1) if len(rows) else []


@dataclass(frozen=True)
class Records:
    """Reads and writes the records in one folder of results."""

    results: Path

    @property
    def path(self) -> Path:
        """The folder that holds the records, inside the folder of results."""
        return self.results / RECORDS

    def file(self, name: str, suffix: str) -> Path:
        return self.results / f"{record_stem(name)}{suffix}"

    @contextmanager
    def draft(self, name: str) -> Iterator[Path]:
        """Yields a new folder for one try at a video, and deletes what is left in it."""
        (draft := self.file(name, f".{secrets.token_hex(6)}.draft")).mkdir(parents=True)
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def settings(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError):
            return dict(json.loads((self.path / SETTINGS).read_bytes()))
        return None

    def weights(self) -> str | None:
        """Returns the weights that made the results, as `pretrained` or an absolute path."""
        return (self.settings() or {}).get("weights_path")

    def save_settings(self, settings: dict[str, Any]) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        write_atomically(self.path / SETTINGS, [json.dumps(settings).encode()])

    def read(self, file: Path) -> VideoRecord | None:
        """Returns the record in a file, or None if the file or its rows are missing or damaged."""
        with suppress(OSError, ValueError):
            record = VideoRecord.model_validate(json.loads(file.read_bytes()))
            is_whole = file.with_suffix(".rows").stat().st_size == record.rows * ROW.itemsize
            return record if is_whole and record.format_version == RECORD_VERSION else None
        return None

    def of(self, name: str) -> VideoRecord | None:
        return self.read(self.file(name, ".json"))

    def all(self) -> dict[str, VideoRecord]:
        return {record.name: record for record in map(self.read, sorted(self.path.glob(f"{KEY}.json"))) if record}

    def rows(self, record: VideoRecord, start: int, stop: int) -> np.ndarray:
        return np.fromfile(self.file(record.name, ".rows"), ROW, stop - start, offset=start * ROW.itemsize)

    def chunks(self, record: VideoRecord) -> Iterator[np.ndarray]:
        return (
            self.rows(record, at, min(at + ROWS_AT_ONCE, record.rows)) for at in range(0, record.rows, ROWS_AT_ONCE)
        )

    def frames(self, record: VideoRecord) -> Iterator[Found]:
        """Yields the detections of each frame that was processed, in order."""
        rest = np.empty(0, ROW)
        for rows in self.chunks(record):
            *whole, rest = by_frame(np.concatenate([rest, rows]))
            yield from map(from_rows, whole)
        yield from map(from_rows, by_frame(rest))

    def save(self, record: VideoRecord) -> None:
        record.relative = os.path.relpath(record.path, self.results)
        write_atomically(self.file(record.name, ".json"), [json.dumps(record.model_dump()).encode()])

    def publish(self, record: VideoRecord, rows: Path) -> None:
        """Saves a record, and moves this file of its rows into place."""
        record.rows = rows.stat().st_size // ROW.itemsize
        rows.replace(self.file(record.name, ".rows"))
        settings = self.settings() or {}
        record.tracks = notes_of(self.chunks(record), record.key, settings["confidence"], settings["birds"])
        self.save(record)

    def sweep(self, names: list[str] | None = None) -> None:
        """Deletes the drafts that killed runs left for these videos, or for all videos."""
        keys = None if names is None else set(map(digest_of, names))
        for draft in self.path.glob(f"{KEY}.*.draft"):
            if keys is None or draft.name.partition(".")[0] in keys:
                shutil.rmtree(draft, ignore_errors=True)

    def end_share(self, index: int, count: int) -> bool:
        """Marks a shard as ended, and tells whether all the shards have now ended."""
        (self.path / f"share-{index}-of-{count}").touch()
        return all((self.path / f"share-{other}-of-{count}").exists() for other in range(count))

    def start(self, settings: dict[str, Any] | None) -> None:
        """Readies the records for a run that writes the folder. A live source has no `settings`, and leaves none."""
        for ended in self.path.glob("share-*-of-*"):
            ended.unlink(missing_ok=True)
        if settings:
            self.save_settings(settings)
        else:
            (self.path / SETTINGS).unlink(missing_ok=True)
