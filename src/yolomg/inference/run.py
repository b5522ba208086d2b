"""`yolomg predict`: videos to a folder of detections."""

import csv
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolomg.core.console import progress, say
from yolomg.core.detections import MIN_CONFIDENCE, Detections
from yolomg.core.errors import InputError
from yolomg.datasets.dataset import bare_videos
from yolomg.inference import formats
from yolomg.inference.coco_json import CocoWriter
from yolomg.inference.detector import Detector
from yolomg.inference.folder import OWN_FILES, OutputFolder
from yolomg.inference.overlay import overlay
from yolomg.inference.stream import Pair, Stopwatch
from yolomg.inference.video_detector import InferenceConfig
from yolomg.video.discover import video_name
from yolomg.video.source import frame_rate
from yolomg.video.writer import video_writer

Sink = Callable[[Pair, Detections], object]


def named_videos(paths: Sequence[Path]) -> dict[str, Path]:
    """A folder of videos stands for those in it."""
    videos: dict[str, Path] = {}
    for given in paths:
        for name, path in (bare_videos(given).find_videos() if given.is_dir() else {video_name(given): given}).items():
            twin = next((other for known, other in videos.items() if known.casefold() == name.casefold()), path)
            if twin.resolve() != path.resolve():
                raise InputError(f"{twin} and {path} have the same name. Rename one, or predict them separately.")
            videos[name] = path
    if not any(path.exists() for path in videos.values()):
        raise InputError(f"{paths[0]}: no such file or folder.")
    return videos


@dataclass(frozen=True)
class Job:
    detector: Detector
    method: InferenceConfig
    confidence: float
    save: Collection[str]
    """Of coco, mot, yolo, video and map, which is a part of the video."""
    out: OutputFolder

    def own_sinks(self, name: str, path: Path, stack: ExitStack) -> list[Sink]:
        """The outputs that each video has to itself."""
        files, sinks = {kind: self.out.file_of(kind, name) for kind in OWN_FILES}, list[Sink]()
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
        if "video" in self.save:
            files["video"].parent.mkdir(exist_ok=True)
            write = stack.enter_context(video_writer(files["video"], frame_rate(path), crf="20"))
            sinks.append(lambda pair, found: write(overlay(pair, found, self.detector.classes, "map" in self.save)))
        return sinks

    def one_video(self, name: str, path: Path, shared: Callable[[str, Pair, Detections], None]) -> dict[str, Any]:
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
        stamp = self.detector.origin | {
            "weights": str(weights),
            "mode": self.method.mode,
            "link": self.method.link,
            "save": sorted(self.save),
            "least_confidence": self.confidence if self.confidence > MIN_CONFIDENCE else 0,
        }
        self.out.start(videos, stamp, overwrite)
        with ExitStack() as stack:
            file = stack.enter_context(self.out.csv.open("w", encoding="utf-8", newline="", errors="replace"))
            table = csv.writer(file, lineterminator="\n")
            table.writerow(formats.CSV_HEADER)
            coco = "coco" in self.save and CocoWriter(
                stack.enter_context(self.out.coco.open("w")), self.detector.classes
            )

            def shared(name: str, pair: Pair, found: Detections) -> None:
                table.writerows(formats.csv_rows(name, found, self.detector.classes))
                if coco:
                    height, width = pair.motion.shape
                    coco.add(name, pair.number, width, height, found)

            summaries = {}
            for name, path in videos.items():
                summaries[name] = self.one_video(name, path, shared)
                say(describe(name, summaries[name]))
            problems = [
                f"{s['error']} {s['frames']:,} frames have results." for s in summaries.values() if s["partial"]
            ]
            if coco:
                coco.finish({"yolomg": stamp | {"partial": bool(problems)}})
        self.out.record(stamp, summaries, problems)
        return problems


def describe(name: str, summary: dict[str, Any]) -> str:
    if not summary["frames"]:
        return f"{name}: could not be read."
    stages = ", ".join(f"{stage} {ms:.1f}" for stage, ms in summary["ms_per_frame"].items())
    return (
        f"{name}{' (partial)' * summary['partial']}: {summary['detections']:,} detections in "
        f"{summary['frames']:,} frames, {summary['frames_per_second']:.1f} frames a second. In ms a frame: {stages}."
    )
