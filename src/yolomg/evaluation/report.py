"""Turns detections on a split into a stamped result, its text and its pictures."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from yolomg.cache.reader import Cache, Split
from yolomg.core import pictures
from yolomg.core.console import table
from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.evaluation import breakdown
from yolomg.evaluation.matching import IOU_50, Criterion
from yolomg.evaluation.plots import Sheets, plot_results
from yolomg.evaluation.resamples import ap_interval
from yolomg.evaluation.results import Frames, Results, by_clip, labelled_frames
from yolomg.evaluation.scoring import Scoring
from yolomg.evaluation.speeds import target_speeds

Result = dict[str, Any]


@dataclass(frozen=True)
class EvalSet:
    """The frames to be scored."""

    cache: Cache
    split: Split
    stride: int
    frames: Frames

    @classmethod
    def of(cls, cache: Cache, split: str, stride: int) -> "EvalSet":
        chosen = cache.split(split)
        stride = chosen.common_stride(stride)
        if not (frames := labelled_frames(chosen.clips, stride)):
            raise InputError(
                f"{cache.path}: {chosen.title} has no labelled frames at stride {stride}. Choose another --split."
            )
        return cls(cache, chosen, stride, frames)

    def among(self, sources: Collection[str]) -> list[str]:
        """The videos with one of these fingerprints."""
        return [clip.name for clip in self.split.clips if clip.record["source"] in sources]

    def stamp(self) -> Result:
        return {
            "dataset": self.cache.name,
            "split": self.split.name,
            "partial": bool(self.split.missing),
            "videos": len(self.split.clips),
            "missing_videos": self.split.missing,
            "stride": self.stride,
            "label_source": self.cache.dataset["label_source"],
        }


def plain(rows: dict[str, Any]) -> Result:
    return {name: dict(row) for name, row in rows.items()}


def write_result(result: Result, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [json.dumps(result, indent=1).encode() + b"\n"])


def report(
    eval_set: EvalSet, results: Results, protocol: str, origin: Result, folder: Path | None, criterion: Criterion
) -> Result:
    """`origin` says what made the detections, and holds their `confidence` threshold."""
    scoring = Scoring(results, protocol, origin["confidence"], criterion)
    scores, speeds = (
        scoring.scores(),
        target_speeds(eval_set.frames, scoring.labels, eval_set.cache.recipe["settings"]["step"]),
    )
    result = (origin | scores._asdict() | {"protocol": protocol} | eval_set.stamp()) | {
        "ap50_interval": ap_interval(scoring, scoring.matcher.outcomes(IOU_50)),
        "empty_frames": dict(breakdown.empty_frames(scoring)),
        "by_size": plain(breakdown.by_size(scoring)),
        "by_speed": plain(breakdown.by_speed(scoring, speeds)),
        "by_video": plain(breakdown.by_video(scoring, [clip.name for clip in by_clip(eval_set.frames)])),
    }
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        sheets, title = (
            Sheets(eval_set.frames, results, scoring),
            f"{eval_set.cache.name}, {eval_set.split.title}, {protocol}",
        )
        plot_results(sheets, scores, title, folder)
        pictures.save(sheets.worst(title), folder / "worst.jpg")
        write_result(result, folder / "result.json")
    return result


def split_title(result: Result) -> str:
    listed = result["videos"] + len(result["missing_videos"])
    partial = f" (partial: {result['videos']} of {listed} videos)" if result["partial"] else ""
    return f"{result['dataset']}, {result['split']}{partial}"


def rows_table(heading: str, rows: dict[str, Result]) -> str:
    def cell(value: float | None) -> str:
        return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.3f}"

    keys = [key.replace("_", " ").capitalize().replace("Ap", "AP") for key in next(iter(rows.values()))]
    return table([heading, *keys], ([name, *map(cell, row.values())] for name, row in rows.items()))


def describe(result: Result) -> str:
    """The details first, so that the scores are what stays on the screen."""
    tables = (("Video", "by_video"), ("Area in px", "by_size"), ("Speed in px a frame", "by_speed"))
    interval, empty = result["ap50_interval"], result["empty_frames"]
    lines = [
        *(rows_table(heading, result[key]) + "\n" for heading, key in tables),
        f"{split_title(result)}: {result['frames']:,} frames at stride {result['stride']}, "
        f"{result['targets']:,} targets, {result['protocol']} protocol",
        f"AP50 {result['ap50']:.3f}"
        + (f" (95% over videos: {interval[0]:.3f} to {interval[1]:.3f})" if interval else "")
        + f"   AP50-95 {result['ap50_95']:.3f}   AP by centre {result['ap_centre']:.3f}"
        + ("" if result["targets"] else "   (no targets to find)"),
        f"At confidence {result['confidence']:.2f}: precision {result['precision']:.3f}, "
        f"recall {result['recall']:.3f}, {result['false_alarms_per_frame']:.3f} false alarms per frame",
    ]
    if empty["frames"]:
        lines.append(f"False alarms in {empty['frames_with_false_alarm']:,} of {empty['frames']:,} empty frames")
    if result["motion"] != result["trained_motion"]:
        lines.append(f"Scored with '{result['motion']['name']}' maps, which the weights were not trained on.")
    if trained := [name for name in result["trained_videos"] if name in result["by_video"]]:
        lines.append(f"{len(trained)} of these videos were trained on, so this is no test of new footage.")
    return "\n".join(lines)
