"""Links detections over time.

A detection's confidence becomes a running mean along its track, so a one-frame flash loses some. A track that
has proved itself in flight needs less to stay above the threshold, and is held if it stops.
"""

import numpy as np

from yolomg.core.arrays import Boxes, Rgb
from yolomg.core.boxes import centres
from yolomg.core.detections import DEFAULT_CONFIDENCE, NO_TRACK, Detections, joined, without_duplicates
from yolomg.motion.alignment import Alignment
from yolomg.motion.camera import Cuts
from yolomg.tracking.association import NONE, assign
from yolomg.tracking.holding import Holder
from yolomg.tracking.tracker import SecondLook, Tracker
from yolomg.tracking.tracks import HELD_PATIENCE_FRAMES, MEMORY, Tracks

WEAKEST = 0.03
TRUSTED_SHARE = 0.5
"""A trusted track reaches the threshold with this share of it."""


def boxes_around(places: np.ndarray, size: np.ndarray) -> Boxes:
    return np.hstack([places - size / 2, places + size / 2]).astype(np.float32)


class Linker(Tracker):
    def __init__(self, step: int, threshold: float) -> None:
        self.step, self.threshold = step, max(threshold, WEAKEST)
        self.cuts, self.holder = Cuts(step), Holder(self.threshold)
        self.tracks = Tracks(Detections.empty(), np.empty(0), step)
        self.numbered = 0
        self.has_past = False
        self.time: int | None = None

    def predict(self, time: int, camera: Alignment) -> np.ndarray:
        frames, self.time = 1 if self.time is None else time - self.time, time
        if self.cuts.is_before(camera, frames) or frames > HELD_PATIENCE_FRAMES:
            self.tracks.keep(slice(0))
            self.has_past = False
        self.tracks.follow_camera(camera, frames)
        return self.tracks.expected

    def update(self, found: Detections, frame: Rgb, second_look: SecondLook) -> Detections:
        """The detections with their new confidences and track numbers, and those of targets that have stopped."""
        tracks, leading = self.tracks, int(np.count_nonzero(found.confidence >= WEAKEST))
        rows = assign(found.take(slice(leading)), tracks, self.threshold)
        is_seen = rows != NONE
        boxes, confidence = boxes_around(tracks.expected, tracks.size), np.zeros(len(tracks))
        boxes[is_seen], confidence[is_seen] = found.xyxy[rows[is_seen]], found.confidence[rows[is_seen]]
        is_held = self.holder(tracks, boxes, confidence, frame, second_look)
        tracks.update(boxes, confidence, is_held)
        tracks.weigh(confidence / self.threshold, is_held)

        starting, rest = found.take(np.setdiff1d(np.arange(leading), rows)), found.take(slice(leading, None))
        newness = np.float32(1 - MEMORY * self.has_past)  # As if unseen until now.
        tracks.extend(Tracks(starting, newness * starting.confidence, self.step))
        steadied = boxes_around(centres(np.vstack([boxes, starting.xyxy])), tracks.size)
        linked = self.reported(steadied.clip(0, np.array(frame.shape[1::-1] * 2, np.float32)))
        linked = linked.take(np.r_[confidence, starting.confidence] > 0)
        self.drop_lost_tracks()
        self.has_past = True
        return without_duplicates(joined([linked, rest.replace(confidence=newness * rest.confidence)]))

    def reported(self, boxes: Boxes) -> Detections:
        """A row for each track. A track gets its number once it is confident enough to be shown."""
        tracks, threshold = self.tracks, self.threshold
        raised = np.interp(tracks.confidence, [0, TRUSTED_SHARE * threshold, 1], [0, threshold, 1])
        confidence = np.where(tracks.trusted, raised, tracks.confidence).astype(np.float32)
        new = np.flatnonzero((tracks.number == NO_TRACK) & (confidence >= min(threshold, DEFAULT_CONFIDENCE)))
        tracks.number[new] = self.numbered + 1 + np.arange(len(new))
        self.numbered += len(new)
        return Detections(boxes, confidence, tracks.class_id, track_id=tracks.number)

    def drop_lost_tracks(self) -> None:
        tracks = self.tracks
        order = np.argsort(-np.maximum(tracks.confidence, tracks.trusted * self.threshold), kind="stable")
        tracks.keep(order[~tracks.lost[order]])
