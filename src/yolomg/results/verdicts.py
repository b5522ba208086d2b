"""The log of a review: a line of JSON for each thing that a person did. It only ever grows.

A line holds the boxes of each track that it judges, and says which footage they are in. So it depends on nothing that
a later `predict` could replace.
"""

import json
import os
import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from yolomg.core.errors import InputError
from yolomg.core.locations import VERDICTS_FILE
from yolomg.results.tracks import TrackNote

LOG_VERSION = 1
Verdict = Literal["drone", "bird", "nothing"]
SPLIT = "split"
"""In place of a verdict, for a track that its parts have replaced."""


class Footage(BaseModel):
    """One video track, and what `predict` made of it."""

    key: str = Field(description="From its bytes, whatever its name.")
    name: str
    paths: list[str] = Field(description="Where it has been seen: absolute, or from the folder of results.")
    track: int | None
    stamp: str
    fingerprint: str
    size: tuple[int, int]
    aspect: float
    fps: float
    frames: int = Field(description="How many were looked at, from the first.")
    weights: str
    classes: list[str]


class Track(BaseModel):
    note: TrackNote
    video: str = Field(description="Its footage's key.")
    origin: Literal["model", "split", "click"]
    frames: list[int]
    seconds: list[float]
    boxes: list[tuple[float, float, float, float]]
    sure: list[bool] = Field(description="False where the model had all but lost it.")


class Event(BaseModel):
    format_version: int = LOG_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    time: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    by: str = Field(description="`page` for what a person did there.")
    verdicts: dict[str, Verdict | Literal["split"] | None] = Field({}, description="By the tracks' ids.")
    undoes: str | None = None
    footage: list[Footage] = []
    tracks: list[Track] = []


class Log:
    """Several processes may read and add to one."""

    def __init__(self, results: Path) -> None:
        self.path, self.read_to = results / VERDICTS_FILE, 0
        self.events: dict[str, Event] = {}
        """Those that stand, in order."""
        self.history: list[Event] = []
        """With those that were undone."""
        self.footage: dict[str, Footage] = {}
        self.tracks: dict[str, Track] = {}
        self.verdicts: dict[str, tuple[str | None, str]] = {}
        """Each with who gave it, the latest last."""
        self.catch_up()

    def catch_up(self) -> None:
        """A line that a kill has cut short is passed over. It was never shown as saved."""
        if not self.path.exists() or self.path.stat().st_size == self.read_to:
            return
        with self.path.open("rb") as file:
            file.seek(self.read_to)
            lines = file.read().splitlines(keepends=True)
        for line in lines:
            try:
                entry = json.loads(line.decode("utf-8-sig"))
            except ValueError:
                self.read_to += len(line) * line.endswith(b"\n")
                continue
            self.take(self.checked(entry))
            self.read_to += len(line)

    def checked(self, entry: object) -> Event:
        if isinstance(entry, dict) and entry.get("format_version", LOG_VERSION) != LOG_VERSION:
            raise InputError(f"{self.path}: was written by a newer yolomg. Upgrade yolomg.")
        try:
            return Event.model_validate(entry)
        except ValidationError as error:
            raise InputError(f"{self.path}: a line has been edited, and is no verdict now. {error}") from None

    def take(self, event: Event) -> None:
        self.history.append(event)
        self.footage |= {footage.key: footage for footage in event.footage}
        if event.undoes:
            self.events.pop(event.undoes, None)
            self.tracks, self.verdicts = {}, {}
        elif event.verdicts:
            self.events[event.id] = event
        for one in self.events.values() if event.undoes else [event]:
            self.tracks |= {track.note.id: track for track in one.tracks}
            for track, verdict in one.verdicts.items():
                self.verdicts.pop(track, None)
                self.verdicts[track] = verdict, one.by

    def add(self, event: Event) -> None:
        """It is on the disk when this returns."""
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("ab") as file:
            file.write(b"\n" + json.dumps(event.model_dump(), separators=(",", ":")).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        self.catch_up()
