"""What each part of deciding over time is worth: python benchmarks/tracking.py DATA WORK RUN [--only SET ...]

DATA holds the real sets that docs/figures.md describes, and WORK keeps their caches. RUN is the folder that
`make left-out` wrote, so that each set is judged by a fit that never saw it. ByteTrack takes part if it is installed:
`pip install --no-deps trackers supervision`, which keeps their OpenCV out, and `pip install defusedxml pydeprecate
requests tqdm`.
"""

import argparse
import zlib
from collections import defaultdict
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from scored_sets import MADE, NEAR, REAL, STOP, Sets

import yolomg
from yolomg.cache.reader import Cache, Clip
from yolomg.core.console import say, table
from yolomg.core.detections import Found, joined
from yolomg.evaluation.detect import stored_pair
from yolomg.evaluation.metrics.matching import CENTRE, IOU_50
from yolomg.evaluation.metrics.scored_frames import by_clip, labelled_frames, with_labels
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.metrics.tracks import ScoredVideo, score_tracks
from yolomg.inference.frame_detector import FrameDetector
from yolomg.inference.runtime import Runtime
from yolomg.inference.video_detector import FLYING_THRESHOLD, UNJUDGED_SHARE, InferenceConfig, VideoDetector
from yolomg.motion.pairs import Pair

BYTETRACK = "Whatever flies, with ByteTrack"
WITH_BIRDS = {"halmstad": "birds", "halmstad-ir": "thermal-birds"}
"""These sets' AP also counts the false alarms in their datasets' clips of birds."""
MADE_FROM = {"planted": "backgrounds", "planted-faint": "backgrounds", "spread-swarm": "multi-uav", **NEAR}


class Remembering:
    """Wraps a runtime so that it runs only once on a frame or on its tiles, however many variants ask."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.geometry, self.answers = runtime, runtime.geometry, {}

    def candidates(self, frames: np.ndarray, maps: np.ndarray) -> Found:
        if (key := (zlib.crc32(maps), zlib.crc32(frames[:, ::8].copy()))) not in self.answers:
            self.answers = dict(list(self.answers.items())[-16:]) | {key: self.runtime.candidates(frames, maps)}
        return self.answers[key]


class ByteTrack:
    """Adapts ByteTrack to our `Tracker` protocol, with the settings that did best on `multi-uav`."""

    def __init__(self, fps: float) -> None:
        from trackers import ByteTrackTracker

        self.tracker = ByteTrackTracker(frame_rate=fps, track_activation_threshold=0.7, high_conf_det_threshold=0.4)

    def predict(self, _: Pair) -> Found:
        return Found.empty()

    def update(self, found: Found, _: Pair) -> list[Found]:
        import supervision

        found = found.take(found.confidence >= 0.1)
        tracked = self.tracker.update(supervision.Detections(found.xyxy, None, found.confidence, found.class_id))
        if not len(tracked := tracked[tracked.tracker_id >= 0]):
            return [Found.empty()]
        return [Found(tracked.xyxy, tracked.confidence, tracked.class_id, track_id=tracked.tracker_id + 1)]

    def finish(self) -> list[Found]:
        return []


def variants_of(weights: Path) -> dict[str, tuple[InferenceConfig, float]]:
    """Returns each variant's config and threshold by its name. All but the first share the first stage's work."""
    detector = yolomg.Detector.load(weights)
    default = detector.config(confidence=0, look_ahead=True)
    default = replace(default, detector=FrameDetector(Remembering(default.detector.runtime)))

    def changed(**settings: object) -> InferenceConfig:
        return replace(default, tracker=replace(default.tracker, **settings))

    return {
        "Single frames": (detector.config(link=False, confidence=0), detector.confidence),
        "Whatever flies": (replace(default, tracker=None), FLYING_THRESHOLD),
        **({BYTETRACK: (default, 0.1)} if find_spec("trackers") else {}),
        "Whatever flies, with our tracker": (changed(classifier=None), UNJUDGED_SHARE * FLYING_THRESHOLD),
        "Judged, live": (changed(look_ahead=0), detector.track_confidence),
        "Judged (the default)": (default, detector.track_confidence),
    }


def results_in(clip: Clip, configs: dict[str, InferenceConfig]) -> dict[str, list[Found]]:
    detectors, results = {name: VideoDetector(config) for name, config in configs.items()}, defaultdict(list)
    if BYTETRACK in detectors:
        detectors[BYTETRACK].tracker = ByteTrack(clip.record.fps)
    for number in range(len(clip)):
        pair = stored_pair(clip, number)
        for name, detector in detectors.items():
            results[name] += detector.push(pair)
    return {name: results[name] + detector.finish() for name, detector in detectors.items()}


def scoring_of(results: dict[Clip, list[Found]], threshold: float) -> tuple[Scoring, dict]:
    clips = by_clip(frames := labelled_frames(list(results), 1))
    each = ((results[clip][frame], image) for clip, images in clips.items() for frame, image in images.items())
    found = joined(found.replace(image=np.full(len(found.xyxy), image)) for found, image in each)
    return Scoring(with_labels(frames, found), "strict", threshold, CENTRE), clips


def cells(cache: Cache, results: dict[Clip, list], birds: dict[Clip, list], threshold: float) -> list[str]:
    scoring, clips = scoring_of(results, threshold)
    scores = scoring.scores()
    videos = [
        ScoredVideo.of(cache, clip, list(frames), 30 if cache.name == "ard100-sample" else None)
        for clip, frames in clips.items()
    ]
    tracks, by_overlap = (score_tracks(scoring.scored, videos, threshold, criterion) for criterion in (CENTRE, IOU_50))
    values = [scoring_of(results | birds, threshold)[0].scores().ap_centre, scores.recall, scores.precision]
    values = [*(values if scores.targets else [None] * 3), scores.false_alarms_per_frame]
    values += [tracks.seconds_to_detect, tracks.idf1, by_overlap.idf1]
    if cache.path.name == "stopping":
        is_still = np.isin(np.concatenate([video.numbers for video in videos]), STOP)[scoring.labels.image]
        values += [scoring.label_found[rows].mean() for rows in (~is_still, is_still)]
    return ["-" if value is None else f"{value:.3f}" for value in values]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("run", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*REAL, *MADE], default=[*REAL, *MADE])
    options = parser.parse_args()
    sets = Sets(options.data, options.work)
    for name in options.only:
        (cache, clips), rows = sets[name], []
        source = cache.name if name in REAL else name in MADE_FROM and sets.cache(MADE_FROM[name]).name
        variants = variants_of(options.run / (f"left-out/{source}.pt" if source else "weights/best.pt"))
        configs = {variant: config for variant, (config, _) in variants.items()}
        birds = sets[WITH_BIRDS[name]][1] if name in WITH_BIRDS else []
        parts = [{clip: results_in(clip, configs) for clip in some} for some in (clips, birds)]
        for variant, (_, threshold) in variants.items():
            own = ({clip: results[variant] for clip, results in part.items()} for part in parts)
            rows.append([variant, *cells(cache, *own, threshold)])
        header = [name, "AP by centre", "Recall", "Precision", "False a frame", "Seconds", "IDF1", "At IoU 0.5"]
        say(table([*header, "Recall, moving", "Stopped"][: len(rows[0])], rows) + "\n")


if __name__ == "__main__":
    main()
