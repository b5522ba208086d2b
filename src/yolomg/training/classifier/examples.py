"""Pairs what was measured along a track with what the labels say that it follows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from yolomg.core.arrays import Boxes
from yolomg.core.boxes import centres, sides
from yolomg.core.detections import BIRD, DRONE, NOTHING, UNJUDGED
from yolomg.core.labels import Labels
from yolomg.core.resampling import stretch_of
from yolomg.tracking.chips import CHIPS, NEW_CHIPS, ChipWindow, stacked
from yolomg.tracking.classifier import TrackClassifier
from yolomg.tracking.features import JUDGEMENT, SCORE
from yolomg.tracking.observing import Observation
from yolomg.tracking.track import as_xy

NEAR_PX = 6
CLEAR_SIZES = 1.5
"""A track that lies farther than this many sides from every label follows nothing. One nearer may follow a part."""
ASTRAY = -2
"""This stands for a verdict where a box is near a label but not on it. It teaches nothing, and counts as false."""
STEP = np.dtype(
    [("frame", int), ("seconds", float), ("clock", float), ("measured", int), ("verdict", int), ("label", int)]
)
"""Each frame of a track records its count of measured rows so far, its labelled verdict, and the box it is on."""


class GroundTruth(NamedTuple):
    """Holds what is known about the things in one video."""

    video: str
    labels: Labels
    aspect: float = 1
    elsewhere: int = NOTHING
    """A track that is far from every label gets this verdict."""


class Example(NamedTuple):
    """An example is about half a second of a track, for the classifier to learn from."""

    window: ChipWindow
    verdict: int
    track: str
    """This names the example's track. The examples of one track are much alike."""
    level: float = 1
    """The first stage had this mean confidence in that track."""


@dataclass(frozen=True)
class LabelledTrack:
    """Holds one track's measures and windows, and what the labels say of it in each frame."""

    name: str
    video: str
    steps: np.ndarray
    """There is a row of `STEP` for each frame up to the last sighting."""
    measures: np.ndarray
    windows: dict[int, ChipWindow]
    """The classifier is shown these windows. Each key is the row of `measures` into which its answer goes."""

    def examples(self) -> Iterator[Example]:
        """Yields an example for each window in which all labelled frames agree."""
        steps, level = self.steps, float(self.measures[:, SCORE].mean())
        for row, window in self.windows.items():
            seconds = steps["seconds"][steps["measured"].searchsorted(row + 1)]
            in_last_half_second = np.abs(steps["seconds"] - seconds + 0.25) <= 0.25
            verdicts = set(steps["verdict"][in_last_half_second].tolist()) - {UNJUDGED, ASTRAY}
            if len(verdicts) == 1:
                yield Example(window, verdicts.pop(), self.name, level)

    def within(self, frames: range) -> "LabelledTrack | None":
        """Returns the part of the track that lies in these frames, if the first stage found its target there."""
        steps = self.steps[(self.steps["frame"] >= frames.start) & (self.steps["frame"] < frames.stop)]
        first, stop = (int(steps["measured"][0]) - 1, int(steps["measured"][-1])) if len(steps) else (0, 0)
        if not self.measures[first:stop, SCORE].any():
            return None
        steps["measured"] -= first
        # The first windows after a cut still show chips from before it.
        rows = [row for row in self.windows if first <= row < stop][CHIPS // NEW_CHIPS if first else 0 :]
        windows = {row - first: self.windows[row] for row in rows}
        return replace(self, steps=steps, measures=self.measures[first:stop], windows=windows)

    def judged(self, classifier: TrackClassifier) -> "LabelledTrack":
        """Returns the same track with that classifier's answers among its measures."""
        measures = self.measures.copy()
        if self.windows:
            logits = classifier(stacked([*self.windows.values()]))
            measures[[*self.windows], JUDGEMENT] = np.column_stack([np.ones(len(logits)), logits])
        return replace(self, measures=measures)


def examples_of(tracks: Sequence[LabelledTrack]) -> list[Example]:
    return [example for track in tracks for example in track.examples()]


def nearest(boxes: Boxes, point: np.ndarray) -> tuple[float, int]:
    """Returns the distance from a point to the nearest box's centre, in that box's longer sides, and the box's row."""
    distances = np.hypot(*(centres(boxes) - point).T) / np.maximum(sides(boxes).max(1), 2 * NEAR_PX)
    return (float(distances.min()), int(distances.argmin())) if len(boxes) else (np.inf, -1)


def verdict_at(labels: Labels, frame: int, point: np.ndarray, elsewhere: int) -> tuple[int, int]:
    """Returns what the labels say lies at a point, and the row of its box. Far from every label it is `elsewhere`."""
    if not labels.labelled[frame]:
        return UNJUDGED, -1
    boxes, class_ids = labels.of(frame, with_ignored=True)
    distance, row = nearest(boxes, point)
    if distance <= 0.5:
        return DRONE if class_ids[row] >= 0 else BIRD, row
    if nearest(labels.excused(frame), point)[0] <= CLEAR_SIZES:
        return UNJUDGED, -1
    return elsewhere if distance > CLEAR_SIZES else ASTRAY, -1


def labelled_track(
    seen: Sequence[Observation], truth: GroundTruth, frames: Mapping[int, int], number: int
) -> LabelledTrack:
    """Labels one track's observations. `frames` maps the tracker's numbers, which skip repeats, to frame numbers."""
    seen = [one for one in seen if one.step.seconds <= one.track.last_found.seconds]
    steps, measures, windows = [], list[np.ndarray](), {}
    for _, step, clock, row, window in seen:
        if window:
            windows[len(measures)] = window
        if row is not None:
            measures.append(row)
        frame = frames[step.number]
        verdict = verdict_at(truth.labels, frame, as_xy(step.centre) / stretch_of(truth.aspect), truth.elsewhere)
        steps.append((frame, step.seconds, clock, len(measures), *verdict))
    name = f"{truth.video}, frame {steps[0][0]}, track {number}"
    return LabelledTrack(name, truth.video, np.array(steps, STEP), np.array(measures), windows)
