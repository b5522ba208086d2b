"""Follows tracks through cached footage and planted scenes as `predict` would, on every core."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolomg.cache.reader import Clip
from yolomg.core.arrays import evenly_spaced
from yolomg.core.console import progress
from yolomg.core.detections import BIRD, NOTHING, Found
from yolomg.core.engines import available_cores, open_engine
from yolomg.core.errors import InputError
from yolomg.evaluation.detect import pairs_for
from yolomg.inference.video_detector import InferenceConfig, VideoDetector, first_stage
from yolomg.motion.pairs import Pair, Pairing, Scaling, Stopwatch, with_maps
from yolomg.motion.recipe import MotionRecipe
from yolomg.prediction.detector import Detector
from yolomg.tracking.chips import CHIPS
from yolomg.tracking.features import SCORE
from yolomg.tracking.judging import JudgingTracker
from yolomg.tracking.observing import Observation
from yolomg.tracking.track import Track
from yolomg.tracking.tracker import TrackerSettings
from yolomg.training.classifier.actors import FPS
from yolomg.training.classifier.examples import GroundTruth, LabelledTrack, labelled_track
from yolomg.training.classifier.planted import planted_scene
from yolomg.video.pixels.pictures import picture_of
from yolomg.video.shots import FrameTime, Shot

STRETCH_SECONDS = (1.5, 4)
"""A stretch lasts as long as its video's share of the frames allows, within these bounds."""
TRACKS_IN_A_SCENE = 16
"""A planted scene gives about this many tracks that are long enough to be judged."""
SCENES_IN_A_CALL = 10


class RecordingTracker(JudgingTracker):
    """Tracks as usual, and also keeps all that it observes."""

    def __init__(self, settings: TrackerSettings, chip_seconds: float | None) -> None:
        super().__init__(settings)
        self.observer.chip_seconds = chip_seconds
        self.seen = defaultdict[Track, list[Observation]](list)

    def take(self, observations: Sequence[Observation]) -> None:
        super().take(observations)
        for seen in observations:
            self.seen[seen.track].append(seen)


def follow(
    config: InferenceConfig, chip_seconds: float | None, pairs: Iterable[Pair], truth: GroundTruth
) -> tuple[list[Found], list[LabelledTrack]]:
    """Runs over some frames of one video, and returns each frame's result and every track."""
    assert config.tracker
    detector = VideoDetector(config)
    detector.tracker = tracker = RecordingTracker(config.tracker, chip_seconds)
    results, frames = [], dict[int, int]()
    for pair in pairs:
        frames.setdefault(pair.place, pair.number)
        results += detector.push(pair)
    tracks = [labelled_track(seen, truth, frames, number) for number, seen in enumerate(tracker.seen.values(), 1)]
    return results + detector.finish(), tracks


class Stretch(NamedTuple):
    """A stretch is a run of a cached video's frames."""

    clip: Clip
    frames: range
    is_all_birds: bool = False

    def follow(self, config: InferenceConfig, chip_seconds: float | None) -> tuple[list[Found], list[LabelledTrack]]:
        clip, elsewhere = self.clip, BIRD if self.is_all_birds else NOTHING
        pairs = pairs_for(config, [(clip, frame) for frame in self.frames if clip.holds(frame)])
        return follow(config, chip_seconds, pairs, GroundTruth(clip.name, clip.labels, clip.aspect, elsewhere))


def stretches_of(clips: Sequence[Clip], most_frames: int, is_all_birds: bool) -> list[Stretch]:
    """Chooses up to about `most_frames` stored, labelled frames, in runs that are long enough to make tracks."""
    share, stretches = most_frames / max(sum(len(clip.labelled()) for clip in clips), 1), []
    for clip in clips:
        if not len(labelled := clip.labelled()):
            continue
        runs = [range(labelled[0], labelled[-1] + 1, clip.stride)]
        if share < 1:
            seconds = np.clip(share * len(labelled) * clip.stride / clip.record.fps, *STRETCH_SECONDS)
            length = clip.stride * max(round(seconds * clip.record.fps / clip.stride), CHIPS)
            starts = np.unique(labelled // length) * length
            chosen = evenly_spaced(starts, max(round(share * len(starts)), 1)).tolist()
            runs = [range(start, min(start + length, len(clip)), clip.stride) for start in chosen]
        stretches += [Stretch(clip, run, is_all_birds) for run in runs]
    return stretches


@lru_cache(1)
def load_first_stage(weights: Path, changed: int, code: tuple[str, ...]) -> tuple[InferenceConfig, MotionRecipe]:
    """Loads the first stage and a tracker with no classifier. A worker keeps them until the file's time changes."""
    loaded = Detector.load(weights, "cpu", code=code)
    (detector, threshold), config = first_stage(loaded.weights), loaded.config(confidence=0)
    return replace(config, detector=detector, tracker=TrackerSettings(config.step, threshold)), loaded.recipe


class TrackCollector(NamedTuple):
    """Collects tracks with the first stage on the CPU, so that each core can have a copy of it."""

    weights: Path
    code: tuple[str, ...]
    chip_seconds: float

    def loaded(self) -> tuple[InferenceConfig, MotionRecipe]:
        return load_first_stage(self.weights, self.weights.stat().st_mtime_ns, self.code)

    def tracks_in(self, stretch: Stretch) -> list[LabelledTrack]:
        """Returns a stretch's tracks. In footage of birds alone, it keeps only those that the first stage trusts."""
        config, _ = self.loaded()
        assert config.tracker
        _, tracks = stretch.follow(config, self.chip_seconds)
        least = config.tracker.threshold if stretch.is_all_birds else 0
        return [track for track in tracks if track.measures[:, SCORE].mean() >= least]

    def tracks_planted(self, caches: Sequence[Sequence[Clip]], seed: int, scenes: range) -> list[LabelledTrack]:
        (config, recipe), tracks = self.loaded(), []
        for frames, truth in (planted_scene(caches, seed, number) for number in scenes):
            shots = (Shot(n, picture_of(frame, {}), [FrameTime(n, n / FPS)]) for n, frame in enumerate(frames))
            pairs = with_maps(shots, Pairing(recipe, Scaling(), Stopwatch()))
            _, followed = follow(config, self.chip_seconds, pairs, truth)
            tracks += followed
        return tracks

    def followed(self, stretches: Sequence[Stretch], title: str) -> list[LabelledTrack]:
        sizes = [len(stretch.frames) for stretch in stretches]
        return in_parallel(self.tracks_in, [(stretch,) for stretch in stretches], sizes, title, "frames")

    def planted(self, caches: Sequence[Sequence[Clip]], seed: int, scenes: range) -> list[LabelledTrack]:
        parts = [scenes[start : start + SCENES_IN_A_CALL] for start in range(0, len(scenes), SCENES_IN_A_CALL)]
        calls = [(caches, seed, part) for part in parts]
        return in_parallel(self.tracks_planted, calls, [*map(len, parts)], "Planting", "scenes")


def scenes_for(tracks: int) -> range:
    """Returns the numbers of the scenes that give about that many planted tracks."""
    return range(math.ceil(tracks / TRACKS_IN_A_SCENE))


def in_parallel(
    function: Callable[..., list[LabelledTrack]],
    calls: Sequence[tuple[object, ...]],
    sizes: Sequence[int],
    title: str,
    unit: str,
) -> list[LabelledTrack]:
    """Returns the tracks of every call, in the order of the calls. Each call advances the progress by its size."""
    tracks = dict[int, list[LabelledTrack]]()
    jobs = available_cores() if len(calls) > 1 else 1
    with open_engine(jobs, None, __name__) as engine, progress(title, sum(sizes), unit) as advance:
        for position, outcome in engine.run(function, calls):
            if isinstance(outcome, InputError):
                raise outcome
            tracks[position] = outcome
            advance(sizes[position])
    return [track for position in sorted(tracks) for track in tracks[position]]
