"""Defines `yolomg.Result`, and the text that `eval` prints."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from yolomg.core.errors import listing
from yolomg.core.files import write_output
from yolomg.core.tables import Page, Table, picture_html
from yolomg.evaluation.metrics.alarms import BUDGETS, AlarmScores
from yolomg.evaluation.metrics.breakdown import ClassRow, EmptyFrames, SizeRow, SpeedRow, VideoRow
from yolomg.evaluation.metrics.confusion import Confusion
from yolomg.evaluation.metrics.matching import IOU_50, Criterion
from yolomg.evaluation.metrics.mistakes import BACKGROUND, MISSED
from yolomg.evaluation.metrics.tracks import TrackScores
from yolomg.formats.provenance import ReportedProvenance
from yolomg.motion.recipe import keys_like


class ScoreDigests(BaseModel):
    """Holds digests of all that a score depends on. Results with equal `data` had the same videos and labels."""

    labels: str = Field(description="The labels have this digest.")
    videos: str = Field(description="The scored videos have this digest.")
    split: str = Field(description="The split's list of videos has this digest.")
    maps: str = Field(description="The motion recipe has this key.")
    file: str = Field(description="The weights or the saved predictions have this digest.")
    code: str = Field(description="The code that made the score has this version and digest.")

    @property
    def data(self) -> tuple[str, str, str]:
        return self.labels, self.videos, self.split


class Result(AlarmScores, TrackScores, ReportedProvenance):
    """Holds the scores of one evaluation, with the keys of result.json as its attributes."""

    ap50: float = Field(description="This is the average precision (AP) at an IoU of 0.5.")
    ap50_95: float = Field(description="This is the mean AP over IoUs from 0.5 to 0.95.")
    ap_centre: float = Field(description="This is the AP when boxes are matched by their centres.")
    ap: float = Field(description="This AP and the figures after it are matched by `match` and `iou`.")
    precision: float = Field(description="This is the precision at the threshold.")
    recall: float = Field(description="This is the recall at the threshold.")
    false_alarms_per_frame: float = Field(
        description="A frame has this many false alarms on average, at the threshold."
    )
    ap50_interval: tuple[float, float] | None = Field(
        description="This is the 95% interval of `ap50`, or null on under five videos with targets."
    )
    ap_interval: tuple[float, float] | None = Field(description="This is the same interval for `ap`.")
    ap_resamples: str | None = Field(
        None, description="This holds `ap` in each resample of the videos, as float32 in Base64."
    )
    precision_curve: list[float] | None = Field(
        None, description="This holds the precision at recalls from 0 to 1, in steps of 0.01."
    )
    found_targets: str | None = Field(
        None, description="Each target has a bit that says whether it was found, in Base64."
    )

    cache: str | None = Field(None, description="The scored cache was at this path.")
    protocol: str = Field(description="The protocol was `strict` or `paper`.")
    match: str = Field(description="Boxes were matched by `iou` or by `centre`.")
    iou: float | None = Field(description="A hit needed this overlap, unless boxes were matched by centre.")
    dataset: str = Field(description="The cache's dataset has this name.")
    split: str = Field(description="This split or subset was scored.")
    stride: int = Field(description="Every Nth frame was scored.")
    label_source: str | None = Field(description="The labels came from this format.")
    predictions: str | None = Field(description="This file of predictions was scored, if no network was run.")
    pins: ScoreDigests = Field(
        description="These digests cover all that the score depends on. Scores are comparable if `labels`, `videos` "
        "and `split` agree."
    )

    frames: int = Field(description="This many frames were scored.")
    split_frames: int = Field(description="The split's cached videos have this many frames, scored or not.")
    targets: int = Field(description="The scored frames hold this many targets.")
    videos: int = Field(description="This many videos were scored.")
    partial: bool = Field(description="Some of the split's videos are missing from the score.")
    missing_videos: list[str] = Field(description="No frame of these videos of the split could be scored.")
    mostly_skipped: list[str] = Field(description="Under half of these videos' frames at this stride were scored.")

    misses: dict[str, int] = Field(
        description="This counts the missed targets by kind: `missed`, `below the threshold`, `loose box` or `wrong "
        "class`."
    )
    false_alarms: dict[str, int] = Field(
        description="This counts the false alarms by kind: `loose box`, `wrong class`, `duplicate`, `bird` (any "
        "ignored class) or `background`."
    )
    empty_frames: EmptyFrames = Field(
        description="This counts the false alarms in frames without a target, under either protocol."
    )
    confusion: Confusion = Field(
        default_factory=dict,
        description="This counts boxes at the threshold by what was labelled, and then by what was reported. Beside "
        "the classes, it has the rows `ignored` and `background`, and the column `missed`. Duplicates and "
        "loose boxes count as `background`.",
    )
    by_class: dict[str, ClassRow] = Field(default_factory=dict, description="This maps each class to its scores.")
    by_size: dict[str, SizeRow] = Field(
        description="This maps each range of sizes, as in the paper's Table I, to its scores."
    )
    by_speed: dict[str, SpeedRow] = Field(
        description="This maps each range of speeds against the background to its recall. Loose boxes jitter, and so "
        "seem faster."
    )
    by_video: dict[str, VideoRow] = Field(description="This maps each video to its scores.")

    folder: Path | None = Field(
        None,
        exclude=True,
        description="The report was saved in this folder, if anywhere. Only Python has this attribute.",
    )

    @classmethod
    def read(cls, path: Path) -> "Result":
        return cls(**json.loads(path.read_bytes()), folder=path.parent)

    def write(self, path: Path) -> None:
        write_output(path, json.dumps(self.model_dump(), indent=1).encode() + b"\n")

    @property
    def split_title(self) -> str:
        listed = self.videos + len(self.missing_videos)
        partial = f" (partial: {self.videos} of {listed} videos)" if self.partial else ""
        return f"{self.dataset}, {self.split}{partial}"

    def __repr__(self) -> str:
        return f"<Result on {self.split_title}: AP50 {self.ap50:.3f}, AP by centre {self.ap_centre:.3f}>"

    def __str__(self) -> str:
        """Puts the details first, so that the scores are what stays on the screen."""
        return str(Page([*self.tables(), self.summary()]))

    def _repr_html_(self) -> str:
        curve = picture_html(self.folder / "pr_curve.png") if self.folder else ""
        return Page([self.summary(), *self.tables()]).html() + curve

    def summary(self) -> str:
        return "\n".join([*headlines(self), *track_lines(self), *caveats(self)])

    def tables(self) -> list[Table]:
        tables = [
            rows_table("Video", self.by_video, self.iou),
            rows_table("Area in px", self.by_size, self.iou),
            rows_table("Speed in px a frame", self.by_speed, self.iou),
        ]
        if len(self.by_class) > 1:
            tables += [rows_table("Class", self.by_class, self.iou), confusion_table(self.confusion)]
        return tables


def ap_title(iou: float | None) -> str:
    return "AP by centre" if iou is None else f"AP{100 * iou:g}"


def rows_table(heading: str, rows: Mapping[str, SpeedRow], iou: float | None) -> Table:
    titles = {"frames": "Frames", "targets": "Targets", "precision": "Precision", "recall": "Recall"}
    titles |= {"ap": ap_title(iou), "false_alarms": "False alarms"}
    keys = [key for key in titles if hasattr(next(iter(rows.values())), key)]
    cells = [[name, *(getattr(row, key) for key in keys)] for name, row in rows.items()]
    return Table([heading, *(titles[key] for key in keys)], cells)


def confusion_table(confusion: Confusion) -> Table:
    rows: list[list[object]] = [[labelled, *row.values()] for labelled, row in confusion.items()]
    rows[-1][-1] = None  # Background cannot be missed.
    return Table(["Labelled \\ reported", *confusion[BACKGROUND]], rows)


def confusions(confusion: Confusion) -> list[str]:
    """Returns the three commonest confusions between classes, in words."""
    cells = [
        (count, f"{count:,} of {sum(row.values()):,} {labelled} boxes called {reported}")
        for labelled, row in confusion.items()
        for reported, count in row.items()
        if count and labelled not in (reported, BACKGROUND) and reported != MISSED
    ]
    return [text for _, text in sorted(cells, reverse=True)[:3]]


def headlines(result: Result) -> list[str]:
    def with_interval(ap: float, interval: tuple[float, float] | None) -> str:
        return f"{ap:.3f}" + (f" (95% over videos: {interval[0]:.3f} to {interval[1]:.3f})" if interval else "")

    aps = {
        "AP50": with_interval(result.ap50, result.ap50_interval),
        "AP50-95": f"{result.ap50_95:.3f}",
        ap_title(None): f"{result.ap_centre:.3f}",
        ap_title(result.iou): with_interval(result.ap, result.ap_interval),
    }
    criterion, empty = Criterion(result.iou), result.empty_frames
    no_targets = "" if result.targets else "   (no targets to find)"
    matching = "" if criterion == IOU_50 else f", {criterion.title}"
    lines = [
        f"{result.split_title}: {result.frames:,} frames at stride {result.stride} (of {result.split_frames:,}), "
        f"{result.targets:,} targets, {result.protocol} protocol",
        "   ".join(f"{title} {text}" for title, text in aps.items()) + no_targets,
        f"At confidence {result.confidence:.2f}{matching}: "
        f"precision {result.precision:.3f}, recall {result.recall:.3f}, "
        f"{result.false_alarms_per_frame:.3f} false alarms per frame",
    ]
    for title, kinds in (("Misses", result.misses), ("False alarms", result.false_alarms)):
        if kinds:
            lines.append(f"{title}: {', '.join(f'{count:,} {kind}' for kind, count in kinds.items())}")
    if confused := confusions(result.confusion):
        lines.append(f"Most confused: {', '.join(confused)}")
    if empty.frames:
        lines.append(f"False alarms in {empty.frames_with_false_alarm:,} of {empty.frames:,} empty frames")
    return lines


def track_lines(result: Result) -> list[str]:
    if not (counts := result.tracks):
        return []
    shares = {"HOTA": result.hota, "IDF1": result.idf1, "MOTA": result.mota}
    lines = ["   ".join(f"{title} {'-' if share is None else f'{share:.3f}'}" for title, share in shares.items())]
    if counts.switches is not None:
        lines[0] += f"   ({counts.switches:,} identity switches)"
    lines.append(f"False tracks: {counts.false:,} of {counts.reported:,}")
    if result.false_alarms_per_minute is not None:
        lines[-1] += f", which is {result.false_alarms_per_minute:.2f} false alarms per minute"
    if curve := result.recall_curve:
        lines.append(f"Under a false alarm for {result.false_alarm_seconds_per_minute:.2f} seconds a minute")
        bounds = ("≥" if curve.ends_before(budget) else "" for budget in BUDGETS)
        recalls = ", ".join(
            f"{sign}{curve.recall_at(one):.3f} at {one:g}" for sign, one in zip(bounds, BUDGETS, strict=True)
        )
        lines.append(f"Best recall within a budget: {recalls} false box-seconds a minute")
    if counts.drones:
        lines.append(f"Drones found: {counts.drones_found:,} of {counts.drones:,}")
    if result.seconds_to_detect is not None:
        lines[-1] += f", with a median of {result.seconds_to_detect:.2f} seconds to detect"
    return [*lines, *counts.notes]


def caveats(result: Result) -> list[str]:
    """Returns a sentence for each thing that could make the scores misleading."""
    lines = []
    if result.unfinished:
        lines.append("These weights are from a run that had not finished.")
    if result.least_confidence:
        lines.append(
            f"The file holds only detections above {result.least_confidence:.2g}, which lowers AP. "
            "Predict with --confidence 0."
        )
    lines += result.doubts
    if result.motion and result.motion != result.trained_motion:
        trained = result.trained_motion
        same_settings = trained and keys_like(dict(trained)) == keys_like(dict(result.motion))
        maps = f"'{result.motion.name}' maps" + (" of another version of the algorithm" if same_settings else "")
        lines.append(f"Scored with {maps}, which the weights were not trained on.")
    if result.missing_videos:
        lines.append(f"Not scored, as they are absent or have no labelled frame: {listing(result.missing_videos)}.")
    if result.mostly_skipped:
        lines.append(f"Most frames of these were not scored: {listing(result.mostly_skipped)}.")
    if result.trained_videos:
        lines.append(
            f"{len(result.trained_videos)} of these videos were trained on, so this is no test of new footage."
        )
    if result.validated_videos:
        lines.append(
            f"These chose the weights or the threshold, which flatters the scores: {listing(result.validated_videos)}."
        )
    return lines
