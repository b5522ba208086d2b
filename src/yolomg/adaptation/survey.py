"""Runs weights over a site's footage as `predict` would, and keeps what the classifier was shown on the way."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolomg.adaptation.footage import Piece
from yolomg.cache.reader import Clip
from yolomg.core.boxes import centres
from yolomg.core.console import progress
from yolomg.core.detections import NOTHING, UNJUDGED, Detections, joined
from yolomg.core.resampling import stretch_of
from yolomg.evaluation.detect import stored_pairs
from yolomg.evaluation.metrics.matching import CENTRE
from yolomg.evaluation.metrics.scored_frames import Frames, with_labels
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.motion.pairs import Pair
from yolomg.prediction.video_detector import InferenceConfig, VideoDetector
from yolomg.tracking.chips import Window
from yolomg.tracking.judging import Followed, JudgingTracker
from yolomg.tracking.tracker import TrackerSettings
from yolomg.training.classifier.examples import Example, verdict_of


class Seen(NamedTuple):
    """An example, and where it is from."""

    example: Example
    video: str
    frames: range


class Watching(JudgingTracker):
    def __init__(self, settings: TrackerSettings, piece: Piece) -> None:
        super().__init__(settings)
        self.clip, self.seen, self.names = piece.clip, list[Seen](), dict[Followed, str]()

    def windows_due(self, pair: Pair) -> dict[Followed, Window]:
        """A window counts if all of its labelled chips agree."""
        due, clip = super().windows_due(pair), self.clip
        for one, window in due.items():
            assert one.reel
            frames = clip.places.shown[[step.number for step in one.reel.steps]].tolist()
            points = [step.centre / stretch_of(clip.aspect) for step in one.reel.steps]
            met = {verdict_of(clip, *place, NOTHING) for place in zip(frames, points, strict=True)} - {UNJUDGED}
            name = self.names.setdefault(one, f"{clip.name}, frame {frames[0]}, {len(self.names)}")
            if len(met) == 1:
                example = Example(window, met.pop(), name, one.track.level)
                self.seen.append(Seen(example, clip.name, range(frames[0], frames[-1] + 1)))
        return due


class Survey(NamedTuple):
    frames: Frames
    """The labelled ones."""
    found: Detections
    """However doubtful. Each `image` is a position in `frames`."""
    seen: list[Seen]

    def scoring(self, threshold: float) -> Scoring:
        return Scoring(with_labels(self.frames, self.found), "strict", threshold, CENTRE)

    def mistakes(self, threshold: float) -> dict[str, np.ndarray]:
        """For each video, the frame of every missed drone and false box."""
        scoring, frames = self.scoring(threshold), defaultdict[str, list[int]](list)
        for image in (*scoring.labels.image[~scoring.label_found], *scoring.found.image[scoring.false_alarms]):
            frames[self.frames[image][0].name].append(self.frames[image][1])
        return {clip.name: np.array(frames[clip.name], int) for clip in {clip for clip, _ in self.frames}}

    def examples_within(self, pieces: Sequence[Piece]) -> list[Example]:
        return [
            example
            for example, video, frames in self.seen
            if any(clip.name == video and frames[0] in some and frames[-1] in some for clip, some in pieces)
        ]

    def false_alarms(self, threshold: float) -> list[tuple[str, int, np.ndarray]]:
        """The video, frame and centre of each."""
        scoring = self.scoring(threshold)
        wrong = scoring.found.take(scoring.false_alarms)
        places = zip((self.frames[image] for image in wrong.image), centres(wrong.xyxy), strict=True)
        return [(clip.name, frame, centre) for (clip, frame), centre in places]


def survey(config: InferenceConfig, pieces: Sequence[Piece], title: str) -> Survey:
    assert config.tracker
    frames, found, seen = list[tuple[Clip, int]](), [Detections.empty()], []
    with progress(title, sum(len(piece.frames) for piece in pieces), "frames") as advance:
        for piece in pieces:
            clip, detector = piece.clip, VideoDetector(config)
            detector.tracker = watching = Watching(config.tracker, piece)
            for result in detector.results(stored_pairs([(clip, n) for n in piece.frames if clip.holds(n)])):
                if clip.labels.labelled[result.frame]:
                    found.append(result.replace(image=np.full(len(result.xyxy), len(frames), np.int32)))
                    frames.append((clip, result.frame))
                advance(1)
            seen += watching.seen
    return Survey(frames, joined(found), seen)
