"""Guided tiles, linking and transfer to real footage: python benchmarks/detection.py WEIGHTS [DATA]

WEIGHTS are the demo's. DATA holds ard100-sample/, which docs/figures.md describes.
"""

import argparse
import tempfile
import time
from pathlib import Path

import footage
import numpy as np
from measuring import command, compare, seconds

import yolomg
from yolomg.core.boxes import centres, iou
from yolomg.core.console import say, table
from yolomg.core.detections import Detections
from yolomg.demo.footage import write_video
from yolomg.demo.scene import film
from yolomg.evaluation.results import Results
from yolomg.evaluation.scoring import Scoring

STOP = range(20, 80)
"""Two seconds."""


def scenes(scratch: Path, seeds: range, frames: int, width: int, height: int, stop: range = range(0)) -> dict:
    """Each video's path, and the drones' boxes in each of its frames."""
    made = {}
    for seed in seeds:
        pictures, seen = zip(*film(seed, frames, width, height, stop), strict=True)
        write_video(path := scratch / f"{seed}.mp4", pictures)
        made[path] = [np.reshape([xyxy for kind, xyxy, _ in some if kind == "drone"], (-1, 4)) for some in seen]
    return made


def scoring(detector: yolomg.Detector, videos: dict, **how) -> Scoring:
    def as_table(rows: list) -> Detections:
        image = np.repeat(np.arange(len(rows)), [len(xyxy) for xyxy, _ in rows])
        return Detections(*map(np.concatenate, zip(*rows, strict=True)), np.zeros(len(image), int), image)

    found = [(f.xyxy, f.confidence) for path in videos for f in detector.predict(path, confidence=0, **how)]
    labels = [(xyxy, np.ones(len(xyxy))) for frames in videos.values() for xyxy in frames]
    return Scoring(
        Results(np.zeros(len(labels), int), as_table(labels), as_table(found)), "strict", detector.checkpoint.confidence
    )


def accuracy(detector: yolomg.Detector, scratch: Path, first: int, _: Path | None) -> None:
    videos = scenes(scratch, range(first, first + 12), 16, 1280, 720)
    aps = {mode: scoring(detector, videos, mode=mode).scores().ap50 for mode in ("whole", "guided")}
    say(f"AP50 on 12 scenes at 720p: whole {aps['whole']:.3f}, guided {aps['guided']:.3f} (target: within 0.01)")


def hovering(detector: yolomg.Detector, scratch: Path, first: int, _: Path | None) -> None:
    frames, rows = STOP.stop + STOP.start, []
    videos = scenes(scratch, range(first + 100, first + 110), frames, 384, 288, STOP)
    for link in (False, True):
        scored = scoring(detector, videos, mode="whole", link=link)
        still = np.isin(scored.labels.image % frames, STOP)
        moving, stopped = scored.label_found[~still].mean(), scored.label_found[still].mean()
        rows.append([link, f"{moving:.3f}", f"{stopped:.3f}", f"{stopped / moving:.0%}", len(scored.false_alarms)])
    say(
        table(
            ["Linked", "Recall, moving", "Stopped", "Share (target 90%)", f"False alarms in {10 * frames} frames"], rows
        )
    )


def transfer(detector: yolomg.Detector, _: Path, __: int, data: Path | None) -> None:
    if data:
        x, y, width, height = np.loadtxt(data / "ard100-sample/labels/phantom05.txt", usecols=range(2, 6)).T
        boxes = np.column_stack([x, y, x + width, y + height])
        for mode in ("whole", "guided"):
            results = detector.predict(data / "ard100-sample/frames/phantom05", mode=mode, confidence=0)
            top = np.array([found.xyxy[0] for found in results])
            on_it = ((centres(top) > boxes[:, :2]) & (centres(top) < boxes[:, 2:])).all(1)
            say(
                f"Of {len(top)} real frames, {mode}: the top detection is centred on the drone in {on_it.sum()} "
                f"(target 9), and has an IoU of 0.5 in {(iou(top, boxes) >= 0.5).sum()}"
            )


def speed(weights: Path, scratch: Path, data: Path | None) -> None:
    frames, detector = (
        footage.source_frames(data and data / "ard100-sample/frames/phantom05"),
        yolomg.Detector.load(weights),
    )
    clips = {"whole": (footage.encode(scratch / "few.mp4", frames, 16), 16)}
    clips["guided"] = footage.encode(scratch / "clip.mp4", frames, footage.FRAMES), footage.FRAMES

    def rate(mode: str) -> float:
        return clips[mode][1] / seconds(lambda: list(detector.predict(clips[mode][0], mode=mode)), time.perf_counter)

    rates = compare("Frames a second at 1080p, end to end", {mode: lambda mode=mode: rate(mode) for mode in clips}, 3)
    say(f"Guided: {rates['guided'] / rates['whole']:.1f}× (target 10)")
    videos = clips["guided"][0], footage.repeat(clips["guided"][0], scratch / "long.mp4", 10)
    short, long = (
        command("predict", weights, v, "--out", scratch / v.stem, "--mode", "guided", "--link")[1] for v in videos
    )
    say(f"Peak MB: {short:.0f}, and {long:.0f} for ten times the frames (target: unchanged)")


if __name__ == "__main__":
    parts = {"transfer": transfer, "accuracy": accuracy, "hovering": hovering}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--only", nargs="+", choices=[*parts, "speed"], default=[*parts, "speed"])
    parser.add_argument("--seed", type=int, default=2000, help="of the first scene: use another while tuning")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            if name == "speed":
                speed(options.weights, Path(folder), options.data)
            else:
                parts[name](yolomg.Detector.load(options.weights), Path(folder), options.seed, options.data)
