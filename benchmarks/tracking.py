"""What linking is worth: python benchmarks/tracking.py DATA WORK [--only real skipping swarm hovering speed]

DATA holds the real sets that docs/figures.md describes. WORK keeps their caches and each video's unlinked detections,
so that a second run repeats only the linking. `swarm` needs ByteTrack:
`pip install --no-deps trackers supervision`, which keeps their OpenCV out, and `pip install defusedxml pydeprecate
requests tqdm`.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

import yolomg
from yolomg.cache.reader import Clip
from yolomg.core.console import say, table
from yolomg.core.detections import Detections, joined
from yolomg.core.version import digest_of_files
from yolomg.demo import footage
from yolomg.demo.scene import film
from yolomg.evaluation.eval_set import EvalSet
from yolomg.evaluation.metrics.matching import CENTRE, IOU_50, Criterion
from yolomg.evaluation.metrics.scored_frames import ScoredFrames, by_clip, with_labels
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.evaluation.metrics.tracks import ScoredVideo, TrackScores, score_tracks
from yolomg.motion.alignment import Alignment
from yolomg.tracking.tracker import new_tracker

REAL = ("ard100-sample", "henan", "anti-uav", "halmstad", "multi-uav", "fl-drones")
STOP = range(20, 80)
"""Two seconds."""
Method = Callable[[Clip], Iterator[Detections]]


@dataclass
class Bench:
    data: Path
    work: Path
    weights: str
    seed: int

    @cached_property
    def detector(self) -> yolomg.Detector:
        return yolomg.Detector.load(self.weights)

    def test_split(self, folder: Path, stride: int = 1) -> EvalSet:
        if not (cache := self.work / folder.name).exists():
            yolomg.build(folder, cache=cache)
        return EvalSet.of(yolomg.open_cache(cache), "test", stride)

    def unlinked(self, clip: Clip) -> Iterator[Detections]:
        kept = self.work / f"{digest_of_files([self.detector.weights.path])}-{clip.record['source']}.npz"
        if not kept.exists():
            each = (self.detector.frame_detector(clip.frame(i), clip.motion(i)) for i in range(len(clip)))
            found = joined(found.replace(image=np.full(len(found.xyxy), i)) for i, found in enumerate(each))
            np.savez(kept, found.xyxy, found.confidence, found.class_id, found.image)
        return map(Detections(*np.load(kept).values()).of, range(len(clip)))

    def linked(self, clip: Clip, every: int = 1) -> Iterator[Detections]:
        """The tracker sees one frame in `every`, as on a live source that skips the others."""
        config = self.detector.config()
        tracker = new_tracker(config.step, config.track_threshold)
        for number, found in enumerate(self.unlinked(clip)):
            if number % every:
                yield Detections.empty()
                continue
            frame = clip.frame(number)
            tracker.predict(number, clip.alignment(number))
            yield tracker.update(found, frame, partial(config.detector.by_appearance, frame))

    def bytetrack(self, clip: Clip, starts: float, high: float, least: float) -> Iterator[Detections]:
        import supervision
        from trackers import ByteTrackTracker

        tracker = ByteTrackTracker(
            frame_rate=clip.record["fps"], track_activation_threshold=starts, high_conf_det_threshold=high
        )
        for found in self.unlinked(clip):
            found = found.take(found.confidence >= least)
            given = supervision.Detections(found.xyxy, confidence=found.confidence, class_id=found.class_id)
            tracked = tracker.update(given)
            tracked = tracked[tracked.tracker_id >= 0]
            ones = np.ones(len(tracked), np.float32)  # It reports all that it tracks, at any confidence.
            yield Detections(tracked.xyxy, ones, np.zeros(len(tracked), int), track_id=tracked.tracker_id)

    def scoring(self, results: ScoredFrames, criterion: Criterion = CENTRE) -> Scoring:
        return Scoring(results, "strict", self.detector.confidence, criterion)

    def tracks(self, split: EvalSet, results: ScoredFrames, criterion: Criterion = CENTRE) -> TrackScores:
        videos = [
            ScoredVideo.of(split.cache, clip, list(frames), None) for clip, frames in by_clip(split.frames).items()
        ]
        return score_tracks(results, videos, self.detector.confidence, criterion)


def results_of(split: EvalSet, method: Method) -> ScoredFrames:
    parts = [
        found.replace(image=np.full(len(found.xyxy), images[frame]))
        for clip, images in by_clip(split.frames).items()
        for frame, found in enumerate(method(clip))
        if frame in images
    ]
    return with_labels(split.frames, joined(parts))


def cells(*values: float | None) -> list[str]:
    return ["-" if value is None else f"{value:.3f}" for value in values]


def real(bench: Bench) -> None:
    rows, gains = [], []
    for name in REAL:
        split = bench.test_split(bench.data / name)
        results = [results_of(split, method) for method in (bench.unlinked, bench.linked)]
        before, after = (bench.scoring(each).scores() for each in results)
        tracks = bench.tracks(split, results[1])
        gains.append(after.ap_centre - before.ap_centre)
        pairs = zip(*((s.ap_centre, s.recall, s.precision) for s in (before, after)), strict=True)
        timed = tracks.false_alarms_per_minute, tracks.seconds_to_detect
        rows.append([name, *(" to ".join(cells(*pair)) for pair in pairs), *cells(tracks.idf1, *timed)])
    say(table(["By centre", "AP", "Recall", "Precision", "IDF1", "False tracks a minute", "Seconds to detect"], rows))
    say(f"Linking changes AP by {np.mean(gains):+.3f} on average (target: above 0), {min(gains):+.3f} at worst (-0.01)")


def skipping(bench: Bench) -> None:
    rows = []
    for name, every in itertools.product(("henan", "anti-uav"), (2, 4, 8)):
        split = bench.test_split(bench.data / name, every)
        methods = bench.unlinked, partial(bench.linked, every=every)
        rows.append([name, every, *cells(*(bench.scoring(results_of(split, one)).scores().recall for one in methods))])
    say(table(["Recall", "One frame in", "Unlinked", "Linked"], rows))


def swarm(bench: Bench) -> None:
    """ByteTrack gets the best of its settings, as chosen on this very clip."""
    split = bench.test_split(bench.data / "multi-uav")
    results = {"yolomg": results_of(split, bench.linked)}
    for starts, (high, least) in itertools.product((0.6, 0.7, 0.8), ((0.4, 0.3), (0.6, 0.1))):
        method = partial(bench.bytetrack, starts=starts, high=high, least=least)
        results[f"ByteTrack {starts=}, {high=}, {least=}"] = results_of(split, method)
    for criterion in (IOU_50, CENTRE):
        scores = {name: bench.tracks(split, each, criterion) for name, each in results.items()}
        best = max(list(scores)[1:], key=lambda name: scores[name].idf1)
        shown = {name: scores[name] for name in ("yolomg", best)}
        rows = ([name, *cells(s.idf1, s.hota, s.mota), s.tracks.switches] for name, s in shown.items())
        say(table([f"multi-uav, {criterion.title}", "IDF1", "HOTA", "MOTA", "Switches"], rows))


def stopping_drones(bench: Bench) -> EvalSet:
    folder, seeds = bench.work / "scenes" / f"hovering{bench.seed}", range(bench.seed, bench.seed + 10)
    if not folder.exists():
        footage.claim_folder(
            folder, footage.BANNER, footage.DESCRIPTOR | {"splits": {"test": [f"s{s}" for s in seeds]}}
        )
        for seed in seeds:
            footage.write_scene(folder, f"s{seed}", film(seed, STOP.stop + STOP.start, 384, 288, STOP))
    return bench.test_split(folder)


def hovering(bench: Bench) -> None:
    split, rows = stopping_drones(bench), []
    is_still = np.isin([frame for _, frame in split.frames], STOP)
    for name, method in (("Unlinked", bench.unlinked), ("Linked", bench.linked)):
        scored = bench.scoring(results_of(split, method), IOU_50)
        still = is_still[scored.labels.image]
        moving, stopped = scored.label_found[~still].mean(), scored.label_found[still].mean()
        rows.append([name, *cells(moving, stopped), f"{stopped / moving:.0%}", len(scored.false_alarms)])
    say(table(["", "Recall, moving", "Stopped", "Share (target 90%)", f"False alarms in {len(is_still)} frames"], rows))


def speed(_: Bench) -> None:
    """Without second looks, among 100 weak detections at random places."""
    rng, rows = np.random.default_rng(0), []
    alignment = Alignment(np.stack([np.eye(3)] * 2), np.zeros(2, np.uint8), np.empty(0))
    picture = np.zeros((2048, 2048, 3), np.uint8)
    for drones in (1, 50, 500):
        tracker, places, seconds = new_tracker(2, 0.8), rng.uniform(0, 1920, (drones, 2)), 0.0
        confidence = np.r_[np.full(drones, 0.9), np.geomspace(0.3, 0.001, 100)].astype(np.float32)
        for frame in range(100):
            points = np.vstack([places + frame, rng.uniform(0, 1920, (100, 2))]).astype(np.float32)
            found = Detections(np.hstack([points, points + 10]), confidence, np.zeros(len(points), int))
            seconds -= time.process_time()
            tracker.predict(frame, alignment)
            tracker.update(found, picture, lambda _: Detections.empty())
            seconds += time.process_time()
        rows.append([drones, f"{10 * seconds:.1f}"])
    say(table(["Drones", "Linking, ms a frame"], rows))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (real, skipping, swarm, hovering, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--weights", default="pretrained")
    parser.add_argument("--seed", type=int, default=2100, help="of the first scene: use another while tuning")
    options = parser.parse_args()
    for part in options.only:
        parts[part](Bench(options.data, options.work, options.weights, options.seed))
