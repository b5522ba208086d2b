"""The tracker: it links detections, has each track judged, and reports a frame once it has looked far enough ahead."""

from collections import deque
from typing import NamedTuple

import numpy as np

from yolomg.core.boxes import sides
from yolomg.core.detections import BIRD, NO_TRACK, NOTHING, Detections
from yolomg.motion.pairs import Pair
from yolomg.tracking.chips import Reel, Window, stacked
from yolomg.tracking.displays import DisplayTest
from yolomg.tracking.evidence import MEMORY_SECONDS, Belief, Evidence
from yolomg.tracking.linker import Linker
from yolomg.tracking.track import Step, Track
from yolomg.tracking.tracker import Tracker, TrackerSettings

COAST_SECONDS = 0.1
"""For how long a box is filled in while it is not yet known whether the target will be found again."""
JUDGED = 0.5
"""The share of the threshold below which no verdict could lift a track, so that its chips are not worth cutting."""
MARK_SHARE = 0.3
"""Of its confidence, that is left to what seems to be a mark of a display."""
NUMBERED = 0.1
"""A track gets its number once the belief that it flies reaches this share of the threshold."""


class Followed:
    """A track, with what is known about it."""

    def __init__(self, track: Track, reel: Reel | None) -> None:
        self.track, self.reel, self.evidence, self.number = track, reel, Evidence(track.now), NO_TRACK
        self.display = DisplayTest()

    def is_reported(self, step: Step) -> bool:
        """It is wherever it was found, and in the gaps between."""
        since_found = step.seconds - self.track.last_found.seconds
        return since_found <= (0 if self.track.has_ended else min(COAST_SECONDS, self.track.age / 2))


class Waiting(NamedTuple):
    """A frame that has no result yet."""

    seconds: float
    size: tuple[int, ...]
    steps: list[tuple[Followed, Step]]


class JudgingTracker(Tracker):
    def __init__(self, settings: TrackerSettings) -> None:
        self.settings, self.linker = settings, Linker(settings.step, settings.threshold)
        self.followed: dict[Track, Followed] = {}
        self.waiting = deque[Waiting]()
        self.numbered = 0

    def predict(self, pair: Pair) -> Detections:
        self.linker.move_on(pair)
        tracks = sorted(self.linker.tracks, key=lambda track: -track.level)
        boxes = np.array([track.now.box for track in tracks], np.float32).reshape(-1, 4)
        levels = np.array([track.level for track in tracks], np.float32)
        return Detections(boxes, levels, np.array([track.class_id for track in tracks], np.int32))

    def update(self, found: Detections, pair: Pair) -> list[Detections]:
        self.followed = {
            track: self.followed.get(track) or self.follow(track) for track in self.linker.link(found, pair)
        }
        for track, followed in self.followed.items():
            followed.evidence.add_step(track.now)
            track.forget_before(pair.seconds - MEMORY_SECONDS)
        self.judge(pair)
        steps = [(followed, track.now) for track, followed in self.followed.items()]
        self.waiting.append(Waiting(pair.seconds, pair.frame.shape[1::-1], steps))
        due = sum(frame.seconds <= pair.seconds - self.settings.look_ahead for frame in self.waiting)
        return [self.result(self.waiting.popleft()) for _ in range(due)]

    def finish(self) -> list[Detections]:
        return [self.result(self.waiting.popleft()) for _ in range(len(self.waiting))]

    def follow(self, track: Track) -> Followed:
        classifier = self.settings.classifier
        return Followed(track, Reel(classifier.chip_seconds) if classifier else None)

    def windows_due(self, pair: Pair) -> dict[Followed, Window]:
        likely = [one for one in self.followed.values() if one.track.level >= JUDGED * self.settings.threshold]
        for one in likely:
            one.display.add(one.track.now, pair.frame)
        taken = ((one, one.reel.add(one.track.now, pair.frame)) for one in likely if one.reel)
        return {one: window for one, window in taken if window}

    def judge(self, pair: Pair) -> None:
        due = self.windows_due(pair)
        if due and self.settings.classifier:
            for one, logits in zip(due, self.settings.classifier(stacked([*due.values()])), strict=True):
                one.evidence.add_judgement(pair.seconds, logits)

    def result(self, frame: Waiting) -> Detections:
        rows = [self.row(followed, step) for followed, step in frame.steps if followed.is_reported(step)]
        table = np.array(sorted(rows, key=lambda row: -row[4])).reshape(-1, 9)
        boxes = table[:, :4].clip(0, frame.size * 2).astype(np.float32)
        class_id, track_id, filled, verdict = table[:, 5:].T.astype(np.int32)
        found = Detections(boxes, table[:, 4].astype(np.float32), class_id, track_id=track_id)
        return found.replace(filled=filled > 0, verdict=verdict).take(sides(boxes).min(1) >= 1)

    def row(self, followed: Followed, step: Step) -> list[float]:
        """The box, its confidence, class and track, whether it is filled in, and the verdict."""
        track, settings = followed.track, self.settings
        belief = followed.evidence.belief(step, is_judged=settings.classifier is not None)
        if settings.classifier and followed.display.is_a_mark:
            belief = Belief(MARK_SHARE * belief.drone, MARK_SHARE * belief.bird, NOTHING)
        if followed.number == NO_TRACK and belief.drone + belief.bird >= NUMBERED * settings.threshold:
            followed.number = self.numbered = self.numbered + 1
        is_bird = settings.birds and belief.verdict == BIRD
        confidence, class_id = (belief.bird, BIRD) if is_bird else (belief.drone, track.class_id)
        return [*step.box, confidence, class_id, followed.number, step.filled, belief.verdict]
