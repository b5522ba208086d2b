"""What a video's record says of each track that is worth a person's look."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel, Field

from yolomg.core.detections import BIRD, NO_TRACK, UNJUDGED, VERDICTS
from yolomg.core.version import digest_of

NEAR_SHARE = 0.4
"""Of the threshold. Missed drones hide among the tracks that reach this, and among the birds."""
FEWEST_BOXES = 4
"""Of a track that was not reported."""


class TrackNote(BaseModel):
    id: str = Field(description="A digest of its video and its boxes, so that no other track ever has it.")
    number: int | None = Field(description="As in tracks.csv. One that a person made has none.")
    frames: tuple[int, int] = Field(description="Its first and its last.")
    seconds: tuple[float, float]
    size: float = Field(description="The mean of its boxes' longer sides.")
    confidence: float = Field(description="The mean belief that it is a drone.")
    verdict: str = Field(description="The model's, in most of its frames, or empty without a classifier.")
    class_id: int = 0
    rows: tuple[int, int] = Field((0, 0), description="[start, stop) of the record's rows that its own lie among.")


def drone_confidence(rows: np.ndarray, has_birds: bool) -> np.ndarray:
    """With `--birds`, a bird's rows have the confidence of being one."""
    return np.where(has_birds & (rows["class_id"] == BIRD), 1 - rows["confidence"], rows["confidence"])


@dataclass
class Tally:
    first: np.void
    start: int
    last: np.void | None = None
    stop: int = 0
    best: float = 0
    sums: np.ndarray = field(default_factory=lambda: np.zeros(4))
    """Of 1, the longer sides, the confidences and the corners in whole pixels."""
    verdicts: np.ndarray = field(default_factory=lambda: np.zeros(len(VERDICTS) + 1, int))

    def add(self, rows: np.ndarray, stop: int, has_birds: bool) -> None:
        boxes, confidence = rows["xyxy"].astype(float), drone_confidence(rows, has_birds)
        self.last, self.stop, self.best = rows[-1:].copy()[0], stop, max(self.best, float(confidence.max()))
        self.sums += len(rows), (boxes[:, 2:] - boxes[:, :2]).max(1).sum(), confidence.sum(), boxes.round().sum()
        self.verdicts += np.bincount(rows["verdict"] - UNJUDGED, minlength=len(self.verdicts))

    def note(self, video: str, has_birds: bool) -> TrackNote:
        assert self.last is not None
        (count, sides, confidence, corners), ends = self.sums.tolist(), (self.first, self.last)
        first, last = (int(row["frame"]) for row in ends)
        return TrackNote(
            id=digest_of([video, first, last, count, corners, self.first["xyxy"].round().tolist()]),
            number=int(self.first["track_id"]),
            frames=(first, last),
            seconds=(round(float(self.first["seconds"]), 3), round(float(self.last["seconds"]), 3)),
            size=round(sides / count, 1),
            confidence=round(confidence / count, 3),
            verdict=("", *VERDICTS)[self.verdicts.argmax()],
            class_id=0 if has_birds else int(self.last["class_id"]),
            rows=(self.start, self.stop),
        )


def tallies_of(chunks: Iterable[np.ndarray], has_birds: bool) -> dict[int, Tally]:
    tallies, offset = dict[int, Tally](), 0
    for chunk in chunks:
        order = np.argsort(chunk["track_id"], kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(chunk["track_id"][order])) + 1):
            if (number := int(chunk["track_id"][places[0]])) != NO_TRACK:
                rows = chunk[places]
                tally = tallies.setdefault(number, Tally(rows[:1].copy()[0], offset + int(places[0])))
                tally.add(rows, offset + int(places[-1]) + 1, has_birds)
        offset += len(chunk)
    return tallies


def notes_of(chunks: Iterable[np.ndarray], video: str, threshold: float, has_birds: bool) -> list[TrackNote]:
    """`chunks` are a record's rows, and `video` is what its footage is known by."""
    notes = []
    for _, tally in sorted(tallies_of(chunks, has_birds).items()):
        note = tally.note(video, has_birds)
        is_near = tally.best >= NEAR_SHARE * threshold or note.verdict == VERDICTS[BIRD]
        if tally.best >= threshold or (is_near and tally.sums[0] >= FEWEST_BOXES):
            notes.append(note)
    return notes
