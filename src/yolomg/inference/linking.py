"""Links detections over time.

A detection's confidence becomes a running mean along its track, so a one-frame flash loses some. A track that
has flown and then stops keeps its confidence for as long as it still looks like a target without any motion.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from yolomg.core.boxes import centres, iou, sides
from yolomg.core.detections import DEFAULT_CONFIDENCE, NO_TRACK, Detections, joined, without_duplicates
from yolomg.inference.tracks import MEMORY, PATIENCE_FRAMES, Track
from yolomg.motion.alignment import Alignment, Status

WEAKEST = 0.03
FADED_SHARE = 0.9
LEAST_LIKENESS = 0.35
"""The confidence that a still target must get from its appearance alone."""
SIZE_RATIO = 1.4
SAME_IOU = 0.2
MOST_TRACKS = 50
MOST_SECOND_LOOKS = 4

SecondLook = Callable[[np.ndarray], Detections]
"""Detections by appearance alone around (N, 2) points."""
Assignment = dict[Track, int]
"""The row of the detection that each track has taken."""


def standing(track: Track) -> float:
    """Where two tracks could take a detection, the better established one is favoured."""
    return track.confidence + 0.5 * track.proven - 0.5 * (track.velocity is None)


def costs(found: Detections, tracks: list[Track], sure: float) -> np.ndarray:
    """(detections, tracks), and infinite where a detection cannot continue a track."""
    is_sure = found.confidence[:, None] >= sure
    distance = np.linalg.norm(centres(found.xyxy)[:, None] - [track.expected for track in tracks], axis=2)
    reach = np.where(is_sure, [track.reach(True) for track in tracks], [track.reach(False) for track in tracks])
    same_class = found.class_id[:, None] == [track.class_id for track in tracks]

    # A weak or still detection of another size is a fragment of something, which would lead a proven track astray.
    ratio = sides(found.xyxy).max(1)[:, None] / [track.side for track in tracks]
    other_size = np.maximum(ratio, 1 / ratio) > SIZE_RATIO
    fragment = other_size & ~is_sure & [track.proven for track in tracks]

    allowed = (distance < reach) & same_class & ~fragment
    return np.where(allowed, distance / reach - [standing(track) for track in tracks], np.inf)


def leading(found: Detections, least: float) -> int:
    """How many of the detections, which come most confident first, may take or start a track."""
    return min(int(np.count_nonzero(found.confidence >= least)), MOST_TRACKS)


def assign(found: Detections, tracks: list[Track], least: float, sure: float) -> Assignment:
    """Each detection of at least `least`, most confident first, takes the free track that suits it best."""
    if not tracks:
        return {}
    cost, assigned = costs(found.take(slice(leading(found, least))), tracks, sure), {}
    for row in range(len(cost)):
        best = int(cost[row].argmin())
        if np.isfinite(cost[row, best]):
            assigned[tracks[best]] = row
            cost[:, best] = np.inf
    return assigned


class Linker:
    """For one video, whose frames come in order. A detection is trusted from the confidence `sure` up."""

    def __init__(self, step: int, sure: float) -> None:
        self.step, self.sure = step, sure
        self.tracks: list[Track] = []
        self.numbered = 0
        self.has_past = False

    def advance(self, alignment: Alignment, frames: int = 1) -> np.ndarray:
        """Go on by `frames`, which is more than 1 if some were skipped. Returns where the tracks should be."""
        if alignment.status[0] == Status.FAILED:  # A cut.
            self.tracks, self.has_past = [], False
        for track in self.tracks:
            for _ in range(min(frames - 1, PATIENCE_FRAMES)):
                track.follow_camera(alignment, self.step, evenly=True)
                track.places.append(track.expected)
            track.follow_camera(alignment, self.step)
        return np.array([track.expected for track in self.tracks]).reshape(-1, 2)

    def link(self, found: Detections, second_look: SecondLook) -> Detections:
        """The detections with their new confidences and track numbers, and those of targets that have stopped."""
        assigned = assign(found, self.tracks, WEAKEST, self.sure)
        held = self.stopped(found, assigned, second_look)
        found = self.with_held_boxes(found, assigned, held)
        self.update_tracks(found, assigned, held)

        confidence = found.confidence * np.float32(1 - MEMORY * self.has_past)  # As if unseen until now.
        self.start_tracks(found, confidence, assigned)
        track_id = np.full(len(confidence), NO_TRACK)
        for track, row in assigned.items():
            confidence[row], track_id[row] = track.confidence, self.number_of(track)
        self.drop_lost_tracks()
        self.has_past = True
        return without_duplicates(found.replace(confidence=confidence, track_id=track_id))

    def stopped(self, found: Detections, assigned: Assignment, second_look: SecondLook) -> dict[Track, np.ndarray]:
        """The faded tracks that are where they were and still look like a target, with their boxes."""
        seen = {track: found.confidence[row] for track, row in assigned.items()}
        proven = [track for track in self.tracks if track.proven]
        faded = [track for track in proven if seen.get(track, 0) < FADED_SHARE * track.flying_confidence]
        faded = faded[:MOST_SECOND_LOOKS]
        if not faded:
            return {}
        looks = second_look(np.array([track.expected for track in faded]))
        surely_seen = {track: found.xyxy[row] for track, row in assigned.items() if seen[track] >= self.sure}
        held: dict[Track, np.ndarray] = {}
        for track, row in assign(looks, faded, LEAST_LIKENESS, np.inf).items():
            box = looks.xyxy[row]
            others = [*held.values(), *(theirs for other, theirs in surely_seen.items() if other is not track)]
            is_anothers = (iou(np.reshape(others, (-1, 4)), box) > SAME_IOU).any()
            if track.rests_at(box) and not is_anothers:
                held[track] = box
        return held

    def with_held_boxes(self, found: Detections, assigned: Assignment, held: dict[Track, np.ndarray]) -> Detections:
        """A held box replaces its track's weak detection. A track with none is assigned a new row."""
        found = found.replace(xyxy=found.xyxy.copy())
        for track, box in held.items():
            if track not in assigned:
                assigned[track] = len(found.xyxy)
                found = joined([found, Detections(box[None], np.zeros(1, np.float32), np.array([track.class_id]))])
            elif found.confidence[assigned[track]] < self.sure:
                found.xyxy[assigned[track]] = box
        return found

    def update_tracks(self, found: Detections, assigned: Assignment, held: dict[Track, np.ndarray]) -> None:
        for track in self.tracks:
            if track in assigned:
                confidence = float(found.confidence[assigned[track]])
                track.see(found.xyxy[assigned[track]], confidence, confidence >= self.sure, track in held)
            else:
                track.miss()

    def start_tracks(self, found: Detections, confidence: np.ndarray, assigned: Assignment) -> None:
        """One for each leading detection that no track has taken, which is then assigned to it."""
        for row in sorted(set(range(leading(found, WEAKEST))) - set(assigned.values())):
            box = found.xyxy[row]
            places = deque([centres(box)], self.step)
            track = Track(int(found.class_id[row]), float(sides(box).max()), places, float(confidence[row]))
            self.tracks.append(track)
            assigned[track] = row

    def number_of(self, track: Track) -> int:
        """A track gets its number once it is confident enough to be reported."""
        if track.number == NO_TRACK and track.confidence >= min(self.sure, DEFAULT_CONFIDENCE):
            track.number = self.numbered = self.numbered + 1
        return track.number

    def drop_lost_tracks(self) -> None:
        alive = [track for track in self.tracks if not track.lost]
        alive.sort(key=lambda track: -max(track.confidence, track.held * self.sure))
        self.tracks = alive[:MOST_TRACKS]
