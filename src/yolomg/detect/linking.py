"""Links detections over time, with the camera's motion taken out.

A detection's confidence becomes a running mean along its track, so a one-frame flash loses some. A track that
has flown and then stops keeps its confidence for as long as it still looks like a target without any motion.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from yolomg.boxes import centres, sides
from yolomg.cache.alignment import Alignment, Status
from yolomg.detect.camera import one_frame_on, project
from yolomg.detect.detections import Detections, joined

NO_TRACK = -1
MEMORY = 0.4
"""The weight of a track's past in a detection's confidence."""
WEAKEST = 0.03
MOST_TRACKS = 50
FIRST_REACH_PX = 48
"""How far a target may go in a frame while its speed is not yet known."""
PROVEN_FRAMES = 3
STILL_PX = 1.0
FADE = 0.999
"""Of a still track's confidence, in each frame."""
PATIENCE_FRAMES = {False: 3, True: 90}
"""How long a track may go unseen, by whether it is proven."""
MOST_SECOND_LOOKS = 4

SecondLook = Callable[[np.ndarray], Detections]
"""Detections by appearance alone around (N, 2) points."""


@dataclass
class Track:
    number: int
    class_id: int
    side: float
    places: deque[np.ndarray]
    """Its centre in each of the last `step` frames, in that frame's pixels."""
    confidence: float
    proven_confidence: float = 0
    velocity: np.ndarray | None = None
    """In px a frame, against the background."""
    flown: np.ndarray = field(default_factory=lambda: np.zeros(2))
    has_flown: bool = False
    sure_frames: int = 0
    unseen: int = 0
    held: bool = False
    """Whether it was last seen by appearance alone."""
    resting: np.ndarray = field(default_factory=lambda: np.zeros(2))
    """Where it is in the current frame if it has stood still for `span` frames."""
    span: int = 1

    @property
    def proven(self) -> bool:
        return self.has_flown and self.sure_frames >= PROVEN_FRAMES

    @property
    def expected(self) -> np.ndarray:
        return self.resting if self.velocity is None else self.resting + self.span * self.velocity

    def follow_camera(self, alignment: Alignment, step: int) -> None:
        if len(self.places) == step and alignment.status[0] < Status.FAILED:
            self.resting, self.span = project(self.places[0], alignment.homographies[0]), step
        else:
            self.resting, self.span = one_frame_on(self.places[-1], alignment, step), 1

    def reach(self, sure: bool) -> float:
        if self.velocity is None:
            return self.side + FIRST_REACH_PX * sure
        return (self.side / 2 + 3 + float(np.hypot(*self.velocity))) * (1 + sure)

    def rests_at(self, centre: np.ndarray) -> bool:
        """One that was lost in flight must not settle on whatever lies along its course."""
        if self.unseen:
            return self.held or self.unseen <= PATIENCE_FRAMES[False]
        return bool(np.hypot(*(centre - self.resting)) / self.span < max(STILL_PX, self.side / 20))

    def see(self, box: np.ndarray, confidence: float, threshold: float) -> None:
        self.velocity, self.side, self.unseen = (centres(box) - self.resting) / self.span, float(sides(box).max()), 0
        self.places.append(centres(box))
        self.flown = self.flown + self.velocity
        self.has_flown |= bool(np.hypot(*self.flown) > self.side / 2)
        self.confidence = MEMORY * self.confidence + (1 - MEMORY) * confidence
        if confidence >= threshold:
            self.sure_frames += 1
            self.proven_confidence = max(FADE * self.proven_confidence, self.confidence)

    def miss(self) -> None:
        self.places.append(self.expected)
        self.confidence, self.unseen = MEMORY * self.confidence, self.unseen + 1


class Linker:
    """For one video, whose frames come in order. `threshold` is the confidence at which a detection counts."""

    def __init__(self, step: int, threshold: float) -> None:
        self.step, self.threshold = step, threshold
        self.tracks: list[Track] = []
        self.started = 0
        self.has_past = False

    def advance(self, alignment: Alignment) -> np.ndarray:
        """Go to the next frame, and return where the tracks should be in it, the most confident first."""
        if alignment.status[0] == Status.FAILED:  # A cut.
            self.tracks, self.has_past = [], False
        for track in self.tracks:
            track.follow_camera(alignment, self.step)
        return np.array([track.expected for track in self.tracks]).reshape(-1, 2)

    def pair(self, found: Detections, tracks: list[Track]) -> dict[int, Track]:
        """Each detection, most confident first, takes the free track that suits it best."""
        rows = np.flatnonzero(found.confidence >= WEAKEST)[:MOST_TRACKS]
        if not tracks:
            return {}
        distance = np.linalg.norm(centres(found.xyxy[rows])[:, None] - [track.expected for track in tracks], axis=2)
        reach = np.array([[track.reach(sure) for track in tracks] for sure in (False, True)])
        strain = distance / reach[(found.confidence[rows] >= self.threshold).astype(int)]
        allowed = (strain < 1) & (found.class_id[rows, None] == [track.class_id for track in tracks])
        standing = [track.confidence / 2 - 0.5 * (track.velocity is None) for track in tracks]
        cost, pairs = np.where(allowed, strain - standing, np.inf), {}
        for row, costs in zip(rows.tolist(), cost, strict=True):
            if np.isfinite(costs.min()):
                pairs[row] = tracks[int(costs.argmin())]
                cost[:, costs.argmin()] = np.inf
        return pairs

    def stopped(self, faded: list[Track], second_look: SecondLook) -> tuple[Detections, list[Track]]:
        """Those of the tracks that still look like a target and are where they were, with their boxes."""
        found = second_look(np.array([track.expected for track in faded]))
        pairs = self.pair(found._replace(confidence=np.minimum(found.confidence, 0.99 * self.threshold)), faded)
        still = {row: track for row, track in pairs.items() if track.rests_at(centres(found.xyxy[row]))}
        return found.take(np.array(list(still), int)), list(still.values())

    def link(self, found: Detections, second_look: SecondLook) -> tuple[Detections, np.ndarray]:
        """The detections with their new confidences, and each one's track number."""
        pairs = self.pair(found, self.tracks)
        rows = {track.number: row for row, track in pairs.items()}
        sure = {number for number, row in rows.items() if found.confidence[row] >= self.threshold}
        held: list[Track] = []
        if faded := [t for t in self.tracks if t.proven and t.number not in sure][:MOST_SECOND_LOOKS]:
            looks, held = self.stopped(faded, second_look)
            for track, box in zip(held, looks.xyxy, strict=True):
                if track.number not in rows:
                    rows[track.number] = len(found.xyxy)
                    found = joined([found, Detections(box[None], np.zeros(1, np.float32), np.array([track.class_id]))])
                found.xyxy[rows[track.number]] = box

        confidence = found.confidence * np.float32(1 - MEMORY * self.has_past)
        numbers = np.full(len(confidence), NO_TRACK)
        for track in self.tracks:
            if (row := rows.get(track.number)) is None:
                track.miss()
                continue
            track.see(found.xyxy[row], float(found.confidence[row]), self.threshold)
            track.held = any(track is other for other in held)
            if track.held:
                track.confidence = track.proven_confidence = FADE * track.proven_confidence
            confidence[row], numbers[row] = track.confidence, track.number
        for row in np.flatnonzero((numbers == NO_TRACK) & (found.confidence >= WEAKEST))[:MOST_TRACKS].tolist():
            numbers[row] = self.start(found.xyxy[row], float(confidence[row]), int(found.class_id[row]))
        alive = (track for track in self.tracks if track.unseen <= PATIENCE_FRAMES[track.proven])
        self.tracks = sorted(alive, key=lambda track: -max(track.confidence, track.proven * self.threshold))[
            :MOST_TRACKS
        ]
        self.has_past, order = True, np.argsort(-confidence, kind="stable")
        return found._replace(confidence=confidence).take(order), numbers[order]

    def start(self, box: np.ndarray, confidence: float, class_id: int) -> int:
        self.started += 1
        places = deque([centres(box)], self.step)
        self.tracks.append(Track(self.started, class_id, float(sides(box).max()), places, confidence))
        return self.started
