"""Detects in a video for `eval` and `predict` alike, so that what is scored is what is used."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from yolomg.core.arrays import Map, Rgb
from yolomg.core.detections import BIRD, VERDICTS, Found, without_duplicates
from yolomg.core.errors import InputError, suggestion
from yolomg.core.resampling import resized, stretch_of
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.guided import GuidedDetector
from yolomg.inference.pyramid import LargeTargetSearch, large_targets, merged
from yolomg.inference.weights import Weights
from yolomg.motion.pairs import FINE_ZOOM, Pair, Scaling, with_square_pixels
from yolomg.tracking.classifier import TrackClassifier
from yolomg.tracking.evidence import JUDGED_CONFIDENCE
from yolomg.tracking.tracker import LOOK_AHEAD_SECONDS, TrackerSettings, new_tracker
from yolomg.video.shots import FrameTime

MODES = ("whole", "guided")
SCALES = (0.05, 8)
FLYING_THRESHOLD = 0.5
"""From this confidence up, the first stage is usually right that something flies."""
UNJUDGED_SHARE = 0.6
"""Without a classifier, the default threshold for tracks is this share of the threshold for single frames."""


@dataclass(frozen=True)
class InferenceConfig:
    """Says how to detect in a video: with which detector and tracker, in which mode and at which scale."""

    detector: FrameDetector
    mode: str = "whole"
    tracker: TrackerSettings | None = None
    scale: float = 1
    """Frames are resized by this factor before their maps are made."""
    step: int = 1
    """The motion recipe compares frames that lie this far apart."""
    confidence: float = 0
    """Results below this confidence are left out."""
    see_shrunk: bool = False
    see_enlarged: bool = False
    """As in `ModelCard`, these two say whether frames are also seen shrunk, and whether small ones are enlarged."""

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise InputError(f"Unknown mode '{self.mode}'. {suggestion(self.mode, MODES)}")
        if not SCALES[0] <= self.scale <= SCALES[1]:
            raise InputError(f"The scale must be from {SCALES[0]} to {SCALES[1]}, not {self.scale}.")
        if not 0 <= self.confidence <= 1:
            raise InputError(f"The confidence must be from 0 to 1, not {self.confidence}.")
        if self.mode == "guided" and self.detector.size:
            raise InputError(
                "These weights were trained on resized frames, and guided tiles are not. Use --mode whole."
            )
        if self.scale != 1 and self.detector.size:
            raise InputError(f"These weights resize every frame to {self.detector.size} px, which would undo --scale.")

    @property
    def scaling(self) -> Scaling:
        return Scaling(self.scale, self.see_enlarged and self.scale == 1)

    @property
    def link(self) -> bool:
        return self.tracker is not None

    @property
    def look_ahead(self) -> float:
        return self.tracker.look_ahead if self.tracker else 0

    @property
    def remembers(self) -> bool:
        """Says whether a frame's result depends on other frames."""
        return self.link or self.mode == "guided"


def track_confidence(weights: Weights) -> float:
    """Returns the default threshold for tracks."""
    card = weights.card
    usual = JUDGED_CONFIDENCE if card.classifier else round(UNJUDGED_SHARE * card.predict_confidence, 3)
    return card.track_confidence or usual


def classes_of(weights: Weights, config: InferenceConfig) -> list[str]:
    reports_birds = config.tracker and config.tracker.birds
    return [*weights.card.classes, VERDICTS[BIRD]] if reports_birds else list(weights.card.classes)


def config_for(
    weights: Weights,
    step: int,
    *,
    mode: str | None,
    link: bool,
    scale: float,
    confidence: float = 0,
    look_ahead: bool = False,
    birds: bool = False,
) -> InferenceConfig:
    """Chooses the detector and the tracker for these options. With tracks, guided tiles are the default.

    Tracks are made of anything that flies only if a classifier will judge them.
    """
    card = weights.card
    if birds and not (link and card.classifier):
        no_classifier = "weights that have one. See `yolomg train-classifier --help`."
        need = no_classifier if link else "tracks. Leave out --no-link."
        raise InputError(f"Only the track classifier tells birds, so --birds needs {need}")
    sizes = {"see_shrunk": card.see_shrunk, "see_enlarged": card.see_enlarged}
    if not link:
        return InferenceConfig(weights.detector, mode or "whole", None, scale, step, confidence, **sizes)
    classifier = TrackClassifier(card.classifier, weights.path) if card.classifier else None
    detector, threshold = first_stage(weights) if classifier else (weights.detector, card.sure_confidence)
    tracker = TrackerSettings(step, threshold, LOOK_AHEAD_SECONDS if look_ahead else 0.0, classifier, birds)
    return InferenceConfig(
        detector, mode or ("whole" if card.size else "guided"), tracker, scale, step, confidence, **sizes
    )


def first_stage(weights: Weights) -> tuple[FrameDetector, float]:
    """Returns the detector that feeds a track classifier, and the confidence from which it is usually right."""
    return (weights.flying, FLYING_THRESHOLD) if weights.flying else (weights.detector, weights.card.sure_confidence)


class VideoDetector:
    """Detects in one video, whose frames come in order. Results are in the pixels of the source."""

    def __init__(self, config: InferenceConfig) -> None:
        self.config = config
        self.tracker = new_tracker(config.tracker) if config.tracker else None
        self.guided: GuidedDetector | None = None
        """The guided detector is made once the frames' size is known."""
        self.search = LargeTargetSearch(config.detector)
        self.size, self.zoom = (0, 0), np.ones(4, np.float32)
        """These are the source's width and height, and the factors from its boxes to the network's."""
        self.waiting = deque[tuple[FrameTime, bool]]()
        """These frames have no result yet. Each is marked if it only repeats the one before."""
        self.place, self.latest = -1, Found.empty()

    def push(self, pair: Pair) -> list[Found]:
        """Takes a frame and returns the results that are ready, which without a look ahead is this frame's.

        The network is not run on a frame that repeats the one before.
        """
        self.size, self.zoom = pair.size, self.config.scale * np.array(stretch_of(pair.aspect) * 2, np.float32)
        is_repeat, self.place = pair.place == self.place, pair.place
        self.waiting.append((FrameTime(pair.number, pair.seconds, pair.time), is_repeat))
        if is_repeat:
            return self.with_repeats([])
        pair = with_square_pixels(pair)._replace(number=pair.place, repeats=0)
        if not self.tracker:
            return self.with_repeats([self.detect(pair, Found.empty())])
        found = self.detect(pair, self.tracker.predict(pair))
        return self.with_repeats(self.tracker.update(found, pair))

    def finish(self) -> list[Found]:
        return self.with_repeats(self.tracker.finish() if self.tracker else [])

    def results(self, pairs: Iterable[Pair]) -> Iterator[Found]:
        """Yields the result of every frame of a whole video."""
        for pair in pairs:
            yield from self.push(pair)
        yield from self.finish()

    def detect(self, pair: Pair, expected: Found) -> Found:
        """Returns the boxes of every scale that the frame needs, in the pixels of `pair.frame`."""
        if pair.fine_motion is not None:
            enlarged = expected.replace(xyxy=expected.xyxy * FINE_ZOOM)
            found = self.whole(resized(pair.seen, FINE_ZOOM), pair.fine_motion, enlarged)
            return found.replace(xyxy=found.xyxy / FINE_ZOOM)
        if self.config.mode == "whole":
            return self.whole(pair.seen, pair.motion, expected)
        height, width = pair.frame.shape[:2]
        self.guided = self.guided or GuidedDetector(self.config.detector, self.config.step, width, height)
        found = self.guided(pair.seen, pair.motion, pair.alignment, expected)
        return merged(found, self.search(pair.seen, pair.motion, expected)) if self.config.see_shrunk else found

    def whole(self, frame: Rgb, motion: Map, expected: Found) -> Found:
        detector = self.config.detector
        found = detector(frame, motion)
        return merged(found, large_targets(detector, frame, motion, expected)) if self.config.see_shrunk else found

    def with_repeats(self, ready: list[Found]) -> list[Found]:
        """Hands the boxes in `ready` to the next waiting frames. A repeated frame gets those of its original."""
        results, coming = [], deque(ready)
        while self.waiting and (coming or self.waiting[0][1]):
            moment, is_repeat = self.waiting.popleft()
            if not is_repeat:
                self.latest = self.in_the_source(coming.popleft())
            results.append(self.latest.replace(frame=moment.number, seconds=moment.seconds, time=moment.time))
        return results

    def in_the_source(self, found: Found) -> Found:
        """Converts boxes to the source's pixels, and drops the duplicates and those below the confidence."""
        if is_resized := (self.zoom != 1).any():
            found = found.replace(xyxy=np.minimum(found.xyxy / self.zoom, np.array(self.size * 2, np.float32)))
        if is_resized or self.config.link:
            found = without_duplicates(found)
        return found.take(found.confidence >= self.config.confidence)
