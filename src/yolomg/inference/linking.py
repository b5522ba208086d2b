"""Links detections over time.

A detection's confidence becomes a running mean along its track, so a one-frame flash loses some. A track that
has flown and then stops keeps its confidence for as long as it still looks like a target without any motion.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from yolomg.core.boxes import centres, iou, sides
from yolomg.core.detections import DEFAULT_CONFIDENCE, NO_TRACK, Detections, joined, without_duplicates
from yolomg.inference.tracks import MEMORY, Track
from yolomg.motion.alignment import Alignment, Status

WEAKEST = 0.03
SURE_SHARE = 0.75
"""A detection is sure at this share of the validated threshold, since confidences are lower in a new scene."""
FADED_SHARE = 0.9
LEAST_LIKENESS = 0.35
"""The confidence that a still target must get from its appearance alone."""
SIZE_RATIO = 1.4
SAME_IOU = 0.2
MOST_TRACKS = 50
MOST_SECOND_LOOKS = 4

SecondLook = Callable[[np.ndarray], Detections]
"""Detections by appearance alone around (N, 2) points."""


def pair(found: Detections, tracks: list[Track], least: float, sure: float) -> dict[Track, int]:
    """Each detection of at least `least`, most confident first, takes the free track that suits it best."""
    rows = np.flatnonzero(found.confidence >= least)[:MOST_TRACKS]
    if not tracks:
        return {}
    distance = np.linalg.norm(centres(found.xyxy[rows])[:, None] - [track.expected for track in tracks], axis=2)
    reach = np.array([[track.reach(is_sure) for track in tracks] for is_sure in (False, True)])
    strain = distance / reach[(found.confidence[rows] >= sure).astype(int)]
    allowed = (strain < 1) & (found.class_id[rows, None] == [track.class_id for track in tracks])
    # A weak or still detection of another size is a fragment of something, which would lead a proven track astray.
    ratio = sides(found.xyxy[rows]).max(1)[:, None] / [track.side for track in tracks]
    unlike = np.maximum(ratio, 1 / ratio) > SIZE_RATIO
    allowed &= ~(unlike & [track.proven for track in tracks] & (found.confidence[rows, None] < sure))
    standing = [track.confidence + 0.5 * track.proven - 0.5 * (track.velocity is None) for track in tracks]
    cost, pairs = np.where(allowed, strain - standing, np.inf), {}
    for row, costs in zip(rows.tolist(), cost, strict=True):
        if np.isfinite(costs[best := int(costs.argmin())]):
            pairs[tracks[best]], cost[:, best] = row, np.inf
    return pairs


class Linker:
    """For one video, whose frames come in order. `threshold` is the confidence that validation chose."""

    def __init__(self, step: int, threshold: float) -> None:
        self.step, self.sure = step, SURE_SHARE * threshold
        self.tracks: list[Track] = []
        self.numbered = 0
        self.has_past = False

    def advance(self, alignment: Alignment) -> np.ndarray:
        """Go to the next frame, and return where the tracks should be in it, the most confident first."""
        if alignment.status[0] == Status.FAILED:  # A cut.
            self.tracks, self.has_past = [], False
        for track in self.tracks:
            track.follow_camera(alignment, self.step)
        return np.array([track.expected for track in self.tracks]).reshape(-1, 2)

    def stopped(self, found: Detections, rows: dict[Track, int], second_look: SecondLook) -> dict[Track, np.ndarray]:
        """The faded tracks that are where they were and still look like a target, with their boxes."""
        seen = {track: found.confidence[row] for track, row in rows.items()}
        faded = [t for t in self.tracks if t.proven and seen.get(t, 0) < FADED_SHARE * t.flying_confidence]
        if not (faded := faded[:MOST_SECOND_LOOKS]):
            return {}
        looks, held = second_look(np.array([track.expected for track in faded])), dict[Track, np.ndarray]()
        for track, row in pair(looks, faded, LEAST_LIKENESS, np.inf).items():
            # One that another track accounts for is no reason to keep this one.
            others = [
                *held.values(),
                *(found.xyxy[r] for t, r in rows.items() if t is not track and seen[t] >= self.sure),
            ]
            if track.rests_at(box := looks.xyxy[row]) and not (iou(np.reshape(others, (-1, 4)), box) > SAME_IOU).any():
                held[track] = box
        return held

    def link(self, found: Detections, second_look: SecondLook) -> Detections:
        """The detections with their new confidences, and each one's track number."""
        rows = pair(found, self.tracks, WEAKEST, self.sure)
        held = self.stopped(found, rows, second_look)
        for track, box in held.items():
            if track not in rows:
                rows[track] = len(found.xyxy)
                found = joined([found, Detections(box[None], np.zeros(1, np.float32), np.array([track.class_id]))])
            elif found.confidence[rows[track]] < self.sure:
                found.xyxy[rows[track]] = box

        confidence = found.confidence * np.float32(1 - MEMORY * self.has_past)
        for track in self.tracks:
            if (row := rows.get(track)) is None:
                track.miss()
            else:
                track.see(
                    found.xyxy[row], float(found.confidence[row]), found.confidence[row] >= self.sure, track in held
                )
        for row in np.setdiff1d(
            np.flatnonzero(found.confidence >= WEAKEST)[:MOST_TRACKS], list(rows.values())
        ).tolist():
            box, places = found.xyxy[row], deque([centres(found.xyxy[row])], self.step)
            self.tracks.append(Track(int(found.class_id[row]), float(sides(box).max()), places, float(confidence[row])))
            rows[self.tracks[-1]] = row

        numbers = np.full(len(confidence), NO_TRACK)
        for track, row in rows.items():
            if track.number == NO_TRACK and track.confidence >= min(self.sure, DEFAULT_CONFIDENCE):
                track.number = self.numbered = self.numbered + 1
            confidence[row], numbers[row] = track.confidence, track.number
        alive = (track for track in self.tracks if not track.lost)
        self.tracks = sorted(alive, key=lambda track: -max(track.confidence, track.held * self.sure))[:MOST_TRACKS]
        self.has_past = True
        return without_duplicates(found.replace(confidence=confidence, track_id=numbers))
