"""Guided tiles against whole frames, in AP: python benchmarks/detection.py DATA WORK

DATA holds the real sets that docs/figures.md describes. WORK keeps their caches.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import yolomg
from yolomg.core.boxes import centres
from yolomg.core.console import say, table
from yolomg.core.detections import Found, joined
from yolomg.evaluation.detect import stored_pair
from yolomg.evaluation.metrics.matching import CENTRE
from yolomg.evaluation.metrics.scored_frames import Frames, by_clip, labelled_frames, with_labels
from yolomg.evaluation.metrics.scoring import Scoring
from yolomg.inference.video_detector import VideoDetector
from yolomg.motion.pairs import Pair

LARGE_SETS = ("ard100-sample", "henan")
"""These real sets have large frames. The others have 640×512 or less, which `pretrained` sees whole in either mode."""
CORNER = 896, 288
"""A small clip is pasted into the city frame with its top left at this x, y, so that it covers the city's drone."""
PASTED_FRAMES, PASTED_STRIDE = 120, 10


def cache_of(name: str, options: argparse.Namespace) -> yolomg.Cache:
    if not (cache := options.work / name).exists():
        yolomg.build(options.data / name, cache=cache)
    return yolomg.open_cache(cache)


def accuracy(options: argparse.Namespace, scratch: Path) -> None:
    def ap(name: str, mode: str) -> str:
        cache = cache_of(name, options)
        return f"{yolomg.evaluate(options.weights, cache=cache, mode=mode, out=scratch / name / mode).ap_centre:.3f}"

    rows = [[name, ap(name, "whole"), ap(name, "guided")] for name in LARGE_SETS]
    say(table(["AP by centre", "Whole", "Guided (target: at most 0.02 lower)"], rows))


def pasted(pair: Pair, city: Pair) -> Pair:
    frame, motion = city.frame.copy(), city.motion.copy()
    place = np.s_[CORNER[1] : CORNER[1] + len(pair.motion), CORNER[0] : CORNER[0] + pair.motion.shape[1]]
    frame[place], motion[place] = pair.frame, pair.motion
    return pair._replace(frame=frame, motion=motion, source=frame)


def found_in_city(detector: yolomg.Detector, mode: str, frames: Frames, city: Pair) -> Iterator[Found]:
    """Pastes each clip into the city frame, and yields the detections that lie inside it, in the clip's pixels."""
    for clip, images in by_clip(frames).items():
        video_detector = VideoDetector(detector.config(mode, link=False, confidence=0))
        for number in range(max(images) + 1) if mode == "guided" else images:
            (found,) = video_detector.push(pasted(stored_pair(clip, number), city))
            if number in images:
                found = found.replace(
                    xyxy=found.xyxy - np.float32(CORNER * 2), image=np.full(len(found.xyxy), images[number])
                )
                yield found.take(((centres(found.xyxy) > 0) & (centres(found.xyxy) < (clip.width, clip.height))).all(1))


def specks(options: argparse.Namespace, _: Path) -> None:
    """Scores both modes on Halmstad's faint drones, pasted into a 1080p frame whose traffic competes for the tiles."""
    detector, city = yolomg.Detector.load(options.weights), cache_of("ard100-sample", options)["phantom05"]
    clips = [clip for clip in cache_of("halmstad", options).split("test").clips if "DRONE" in clip.name]
    frames = [(clip, number) for clip, number in labelled_frames(clips, PASTED_STRIDE) if 0 < number <= PASTED_FRAMES]
    for mode in ("whole", "guided"):
        results = with_labels(frames, joined(found_in_city(detector, mode, frames, stored_pair(city, 5))))
        scores = Scoring(results, "strict", detector.confidence, CENTRE).scores()
        say(f"{len(clips)} clips pasted into a 1080p city, {mode}: AP by centre {scores.ap_centre:.3f}")


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "specks": specks}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--weights", default="pretrained")
    parser.add_argument("--only", nargs="+", choices=[*parts], default=[*parts])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            parts[name](options, Path(folder))
