"""`yolomg predict`: videos to a folder of detections."""

import csv
import json
import shutil
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolomg.console import progress, say
from yolomg.datasets.dataset import bare_videos
from yolomg.datasets.discover import video_name
from yolomg.detect.coco_json import CocoWriter
from yolomg.detect.detections import MIN_CONFIDENCE, Detections
from yolomg.detect.watcher import Method
from yolomg.errors import InputError
from yolomg.predict import formats
from yolomg.predict.detector import Detector, Found
from yolomg.predict.overlay import overlay
from yolomg.predict.stream import Pair, Stopwatch
from yolomg.preprocess.source import frame_rate
from yolomg.video_writer import video_writer

PARTIAL = "PARTIAL.txt"
CSV = "detections.csv"
Sink = Callable[[Pair, Found], object]


def named_videos(paths: Sequence[Path]) -> dict[str, Path]:
    """A folder of videos stands for those in it."""
    videos: dict[str, Path] = {}
    for given in paths:
        for name, path in (bare_videos(given).find_videos() if given.is_dir() else {video_name(given): given}).items():
            twin = next((other for known, other in videos.items() if known.casefold() == name.casefold()), path)
            if twin.resolve() != path.resolve():
                raise InputError(f"{twin} and {path} have the same name. Rename one, or predict them separately.")
            videos[name] = path
    return videos


@dataclass(frozen=True)
class Job:
    detector: Detector
    method: Method
    confidence: float
    save: Collection[str]
    """Of coco, mot, yolo, video and map."""
    out: Path

    def files_of(self, name: str) -> dict[str, Path]:
        return {
            "mot": self.out / "mot" / f"{name}.txt",
            "yolo": self.out / "yolo" / name,
            "video": self.out / "videos" / f"{name}.mp4",
        }

    def clear(self, videos: dict[str, Path], overwrite: bool) -> None:
        """Of earlier results for these videos, whatever was saved then."""
        shared = [self.out / name for name in (CSV, "detections.json", "summary.json")]
        earlier = [
            path for path in (*shared, *(p for name in videos for p in self.files_of(name).values())) if path.exists()
        ]
        if inputs := {path.resolve() for path in earlier} & {path.resolve() for path in videos.values()}:
            raise InputError(f"{inputs.pop()}: an input, and also where a result would go. Name another --out.")
        if earlier and not overwrite:
            raise InputError(f"{earlier[0]}: already there. Name a new --out, or add --overwrite.")
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def own_sinks(self, name: str, path: Path, stack: ExitStack) -> list[Sink]:
        """The outputs that each video has to itself."""
        files, sinks = self.files_of(name), list[Sink]()
        if "mot" in self.save:
            files["mot"].parent.mkdir(exist_ok=True)
            mot = stack.enter_context(files["mot"].open("w"))
            sinks.append(lambda _, found: mot.writelines(formats.mot_lines(found)))
        if "yolo" in self.save:
            files["yolo"].mkdir(parents=True)
            sinks.append(
                lambda pair, found: (files["yolo"] / f"{pair.number:06d}.txt").write_text(
                    "".join(formats.yolo_lines(found, *pair.motion.shape[::-1]))
                )
            )
        if {"video", "map"} & set(self.save):
            files["video"].parent.mkdir(exist_ok=True)
            write = stack.enter_context(video_writer(files["video"], frame_rate(path), crf="20"))
            sinks.append(lambda pair, found: write(overlay(pair, found, self.detector.classes, "map" in self.save)))
        return sinks

    def one_video(self, name: str, path: Path, shared: Callable[[str, Pair, Found], None]) -> dict[str, Any]:
        watch, started, frames, detections, damage = Stopwatch(), time.perf_counter(), 0, 0, None
        with ExitStack() as stack:
            advance, sinks = stack.enter_context(progress(name, None, "frames")), None
            try:
                for pair, found in self.detector.watch(path, self.method, self.confidence, watch):
                    with watch.timing("writing"):
                        sinks = self.own_sinks(name, path, stack) if sinks is None else sinks
                        shared(name, pair, found)
                        for sink in sinks:
                            sink(pair, found)
                    frames, detections = frames + 1, detections + len(found.xyxy)
                    advance(1)
            except InputError as error:
                damage = str(error)
        return {
            "source": str(path),
            "frames": frames,
            "detections": detections,
            "partial": bool(damage),
            "error": damage,
            "frames_per_second": frames / (time.perf_counter() - started),
            "ms_per_frame": {stage: 1000 * seconds / max(frames, 1) for stage, seconds in watch.seconds.items()},
        }

    def run(self, videos: dict[str, Path], weights: Path, overwrite: bool) -> list[str]:
        """Returns what was wrong with any of the videos."""
        self.clear(videos, overwrite)
        self.out.mkdir(parents=True, exist_ok=True)
        (self.out / PARTIAL).write_text("Prediction has not finished, so these detections are partial.\n")
        stamp = {"weights": str(weights), "mode": self.method.mode, "link": self.method.link}
        stamp |= {
            "confidence": self.detector.confidence,
            "least_confidence": self.confidence * (self.confidence > MIN_CONFIDENCE),
        }
        with ExitStack() as stack:
            table = csv.writer(
                stack.enter_context((self.out / CSV).open("w", encoding="utf-8", newline="", errors="replace")),
                lineterminator="\n",
            )
            table.writerow(formats.CSV_HEADER)
            coco = "coco" in self.save and CocoWriter(
                stack.enter_context((self.out / "detections.json").open("w")), self.detector.classes
            )

            def shared(name: str, pair: Pair, found: Found) -> None:
                table.writerows(formats.csv_rows(name, found, self.detector.classes))
                if coco:
                    height, width = pair.motion.shape
                    coco.add(name, pair.number, width, height, Detections(found.xyxy, found.confidence, found.class_id))

            summaries = {}
            for name, path in videos.items():
                summaries[name] = self.one_video(name, path, shared)
                say(describe(name, summaries[name]))
            problems = [
                f"{s['error']} {s['frames']:,} frames have results." for s in summaries.values() if s["partial"]
            ]
            stamp["partial"] = bool(problems)
            if coco:
                coco.finish({"yolomg": stamp})
        (self.out / "summary.json").write_text(json.dumps(stamp | {"videos": summaries}, indent=1) + "\n")
        if problems:
            (self.out / PARTIAL).write_text(
                "\n".join(["These detections are partial.", *problems, ""]), "utf-8", "replace"
            )
        else:
            (self.out / PARTIAL).unlink()
        return problems


def describe(name: str, summary: dict[str, Any]) -> str:
    if not summary["frames"]:
        return f"{name}: could not be read."
    stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in summary["ms_per_frame"].items())
    return (
        f"{name}{' (partial)' * summary['partial']}: {summary['detections']:,} detections in "
        f"{summary['frames']:,} frames, {summary['frames_per_second']:.1f} frames a second. In ms a frame: {stages}."
    )
