"""Links detections, has each track judged, and reports a frame once it has looked far enough ahead."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolomg.core.boxes import sides
from yolomg.core.detections import BIRD, NO_TRACK, UNJUDGED, Found
from yolomg.motion.pairs import Pair
from yolomg.tracking.chips import stacked
from yolomg.tracking.evidence import Beliefs
from yolomg.tracking.features import JUDGEMENT, History, features_of, presence_of
from yolomg.tracking.observing import Observation, Observer
from yolomg.tracking.track import Track
from yolomg.tracking.tracker import Tracker, TrackerSettings

COAST_SECONDS = 0.1
"""A box is filled in for this long while it is not yet known whether the target will be found again."""
NUMBERED = 0.1
"""A track gets its number once the belief that it flies reaches this share of the threshold."""


class TrackState:
    """Holds what has been measured of a track, and the number under which it is reported."""

    def __init__(self) -> None:
        self.history, self.number = History(), NO_TRACK


class PendingFrame(NamedTuple):
    """A frame waits here for its result while the tracker looks ahead."""

    seconds: float
    size: tuple[int, ...]
    tracks: list[tuple[TrackState, Observation]]


def has_a_box(seen: Observation, size: tuple[int, ...]) -> bool:
    """A track has a box wherever it was found, and in the gaps between while it is in a picture of that size."""
    track, centre = seen.track, seen.step.centre
    if seen.step.filled and not (0 <= centre.real <= size[0] and 0 <= centre.imag <= size[1]):
        return False
    since_found = seen.step.seconds - track.last_found.seconds
    return since_found <= (0 if track.has_ended else min(COAST_SECONDS, track.age / 2))


class JudgingTracker(Tracker):
    def __init__(self, settings: TrackerSettings) -> None:
        self.settings, classifier = settings, settings.classifier
        self.observer = Observer(settings.step, settings.threshold, classifier.chip_seconds if classifier else None)
        self.states: dict[Track, TrackState] = {}
        self.waiting = deque[PendingFrame]()
        self.numbered = 0

    def predict(self, pair: Pair) -> Found:
        self.observer.linker.move_on(pair)
        tracks = sorted(self.observer.linker.tracks, key=lambda track: -track.level)
        boxes = np.array([track.now.box for track in tracks], np.float32).reshape(-1, 4)
        levels = np.array([track.level for track in tracks], np.float32)
        return Found(boxes, levels, np.array([track.class_id for track in tracks], np.int32))

    def update(self, found: Found, pair: Pair) -> list[Found]:
        self.take(observations := self.observer.observe(found, pair))
        tracks = [(self.states[seen.track], seen._replace(window=None)) for seen in observations]
        self.waiting.append(PendingFrame(pair.seconds, pair.frame.shape[1::-1], tracks))
        due = sum(frame.seconds <= pair.seconds - self.settings.look_ahead for frame in self.waiting)
        return [self.result(self.waiting.popleft()) for _ in range(due)]

    def finish(self) -> list[Found]:
        return [self.result(self.waiting.popleft()) for _ in range(len(self.waiting))]

    def take(self, observations: Sequence[Observation]) -> None:
        """Has the classifier judge the windows that are due, and adds each track's measures to its history."""
        due = [(seen.measures, seen.window) for seen in observations if seen.window and seen.measures is not None]
        if due and self.settings.classifier:
            rows, windows = zip(*due, strict=True)
            for measures, logits in zip(rows, self.settings.classifier(stacked(windows)), strict=True):
                measures[JUDGEMENT] = 1, *logits
        self.states = {seen.track: self.states.get(seen.track) or TrackState() for seen in observations}
        for seen in observations:
            if seen.measures is not None:
                self.states[seen.track].history.add(seen.measures)

    def beliefs(self, tracks: Sequence[tuple[TrackState, Observation]]) -> Beliefs:
        """Judges each track at its observation. Without a classifier, the belief is the first stage's confidence."""
        moments = [(state.history.measures, seen.clock) for state, seen in tracks]
        if classifier := self.settings.classifier:
            return classifier.evidence.beliefs(np.array([features_of(*moment) for moment in moments]))
        presence = np.array([presence_of(*moment) for moment in moments])
        return Beliefs(presence, np.zeros(len(tracks)), np.full(len(tracks), UNJUDGED))

    def result(self, frame: PendingFrame) -> Found:
        if not (tracks := [(state, seen) for state, seen in frame.tracks if has_a_box(seen, frame.size)]):
            return Found.empty()
        drone, bird, verdict = self.beliefs(tracks)
        for (state, _), flies in zip(tracks, drone + bird, strict=True):
            if state.number == NO_TRACK and flies >= NUMBERED * self.settings.threshold:
                state.number = self.numbered = self.numbered + 1
        as_bird = self.settings.birds & (verdict == BIRD)
        found = Found(
            np.array([seen.step.box for _, seen in tracks]).clip(0, frame.size * 2).astype(np.float32),
            np.where(as_bird, bird, drone).astype(np.float32),
            np.where(as_bird, BIRD, [seen.track.class_id for _, seen in tracks]).astype(np.int32),
            track_id=np.array([state.number for state, _ in tracks], np.int32),
            filled=np.array([seen.step.filled for _, seen in tracks]),
            verdict=verdict.astype(np.int32),
        )
        order = np.argsort(-found.confidence, kind="stable")
        return found.take(order[sides(found.xyxy[order]).min(1) >= 1])
