"""Pools the seeds of one model into one row, and ranks the rows that were scored in the same way."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from yolomg.core.errors import InputError
from yolomg.core.locations import PRETRAINED
from yolomg.core.runs import CONFIG, SavedRun
from yolomg.core.version import digest_of_files
from yolomg.evaluation.compare.cost import Cost
from yolomg.evaluation.compare.sources import ScoreSource
from yolomg.evaluation.metrics.bootstrap import interval_of, unpacked
from yolomg.evaluation.reports.folder import home_of
from yolomg.evaluation.reports.result import Result

Measure = Callable[[Result], float | None]


class Conditions(NamedTuple):
    """Two results must share all of these conditions before one can be called the better."""

    videos: str
    labels: str
    stride: int
    protocol: str
    iou: float | None

    @classmethod
    def of(cls, result: Result) -> "Conditions":
        return cls(result.pins.videos, result.pins.labels, result.stride, result.protocol, result.iou)


@dataclass
class SeedResult:
    """Holds one result, and finds the weights, the run and the settings behind it."""

    name: str
    result: Result

    @cached_property
    def weights(self) -> Path | None:
        """Finds the weights that were scored, beside the report in case their run has moved, or else where it says."""
        if not self.result.weights or self.result.weights == PRETRAINED.stem:
            return PRETRAINED if self.result.weights else None
        named = Path(self.result.weights)
        homes = self.result.folder.absolute().parents[:2] if self.result.folder else ()
        places = [*(home / folder / named.name for home in homes for folder in ("weights", "")), named]
        return next((one for one in places if one.is_file() and digest_of_files([one]) == self.result.pins.file), None)

    @cached_property
    def run(self) -> SavedRun | None:
        return SavedRun(home_of(self.weights)) if self.weights and (home_of(self.weights) / CONFIG).is_file() else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Returns the settings of training and of inference, as far as they are known. Another detector has none."""
        result, settings = self.result, self.run.settings() if self.run else {}
        if self.run:
            is_whole = self.run.state != "ended early" and not result.unfinished
            settings["cut_short"] = False if is_whole else result.pins.file[:6]
        if result.weights:
            settings |= {f"eval.{key}": getattr(result, key) for key in ("mode", "link", "scale")}
        return settings | {f"maps.{key}": one for key, one in (result.motion.settings if result.motion else {}).items()}


@dataclass
class ModelScore:
    """Holds one model's results under one way of scoring, with a result for each of its seeds."""

    name: str
    """The model's row has this name."""
    seeds: list[SeedResult]
    beside: dict[str, str] = field(default_factory=dict)
    cost: Cost | None = None
    """This holds the network's `parameters`, `flops` and `frames_per_second`, if they could be measured."""

    @property
    def results(self) -> list[Result]:
        """There is a result for each seed."""
        return [seed.result for seed in self.seeds]

    @property
    def result(self) -> Result:
        """The first seed's result stands for all in whatever they share."""
        return self.seeds[0].result

    @property
    def settings(self) -> dict[str, Any]:
        """Returns the settings of training and of inference, as far as they are known."""
        settings = self.seeds[0].settings
        seeds = [seed.settings.get("seed") for seed in self.seeds]
        return settings | {"seed": seeds} if len(seeds) > 1 else settings

    @property
    def minutes(self) -> float | None:
        """Returns the mean training time of the finished runs, or None if none is known."""
        runs = [seed.run for seed in self.seeds if seed.run and not seed.result.unfinished]
        times = [minutes for run in runs if (minutes := run.summary()["training_minutes"])]
        return statistics.fmean(times) if times else None

    @property
    def ap(self) -> float:
        """Returns the mean AP over the seeds."""
        return statistics.fmean(result.ap for result in self.results)

    def summary(self, measure: Measure) -> tuple[float | None, float | None]:
        """Returns the mean over the seeds and their standard deviation, or None for what cannot be known."""
        values = [value for result in self.results if (value := measure(result)) is not None]
        if len(values) < len(self.seeds):
            return None, None
        return statistics.fmean(values), statistics.stdev(values) if len(values) > 1 else None

    def interval(self, base: "ModelScore | None" = None) -> tuple[float, float] | None:
        """Returns the 95% interval of the AP, or of its lead over `base` on the same resampled videos."""
        sides = [self, base] if base else [self]
        results = [result for side in sides for result in side.results]
        if not all(one.ap_resamples and list(one.by_video) == list(self.result.by_video) for one in results):
            return None
        resampled = [np.mean([unpacked(one.ap_resamples or "") for one in side.results], 0) for side in sides]
        targets = [row.targets for row in self.result.by_video.values()]
        aps = [[result.ap for result in side.results] for side in sides]
        if base:
            return interval_of(self.ap - base.ap, resampled[0] - resampled[1], targets, aps, lowest=-1)
        return interval_of(self.ap, resampled[0], targets, aps)


Ranking = Sequence[ModelScore]


def differences(one: Result, other: Result) -> list[str]:
    """Returns a phrase for each way in which two results were scored differently."""

    def matching(result: Result) -> str:
        return "centre" if result.iou is None else f"an IoU of {result.iou:g}"

    same_videos = one.pins.videos == other.pins.videos
    causes = {
        f"on different videos ({one.split_title} and {other.split_title})": not same_videos,
        "against different labels of the same videos": same_videos and one.pins.labels != other.pins.labels,
        f"on different frames (stride {one.stride} and stride {other.stride})": one.stride != other.stride,
        f"by different protocols ({one.protocol} and {other.protocol})": one.protocol != other.protocol,
        f"with different matching (by {matching(one)} and by {matching(other)})": one.iou != other.iou,
    }
    return [cause for cause, holds in causes.items() if holds]


def shared_conditions(sources: Sequence[ScoreSource]) -> set[Conditions]:
    """Returns the conditions under which all were scored, or raises with their smallest difference.

    A sweep counts as one source.
    """
    groups: dict[object, list[SeedResult]] = {}
    for place, source in enumerate(sources):
        groups.setdefault(source.sweep or place, []).extend(
            SeedResult(source.name, result) for result in source.results
        )
    earlier, *rest = [seeds for seeds in groups.values() if seeds] or [[]]
    for seeds in rest:
        conditions = {Conditions.of(seed.result) for seed in seeds}
        if not (shared := [seed for seed in earlier if Conditions.of(seed.result) in conditions]):
            pairs = ((one, other, differences(one.result, other.result)) for one in earlier for other in seeds)
            one, other, causes = min(pairs, key=lambda pair: len(pair[2]))
            raise InputError(
                f"{one.name} and {other.name} cannot be ranked: they were scored {', and '.join(causes)}. "
                "Give one --cache, --split and --stride here, or run `yolomg eval` on each in the same way."
            )
        earlier = shared
    return {Conditions.of(seed.result) for seed in earlier}


def seeds_of(source: ScoreSource) -> list[SeedResult]:
    """Names each result of a source.

    One that was scored in several ways, such as whole and guided, counts as a model for each way.
    """

    def ways(result: Result) -> list[str]:
        maps = result.motion.name if result.motion and result.motion != result.trained_motion else "own"
        how = result.mode or "", "linked" if result.link else "unlinked", f"scale {result.scale:g}", f"{maps} maps"
        return [Path(result.predictions or result.weights or "").name, *how]

    names = with_what_differs([[source.name, *ways(result)] for result in source.results], 1)
    seeds = [SeedResult(name, result) for name, result in zip(names, source.results, strict=True)]
    places = [(seed.name, Conditions.of(seed.result)) for seed in seeds]
    for seed, place in zip(seeds, places, strict=True):
        if places.count(place) > 1 and seed.result.folder:
            seed.name += f", {seed.result.folder.name}"
    return seeds


def with_what_differs(parts: Sequence[Sequence[str]], always: int) -> list[str]:
    """Joins each list of parts into a title, keeping the first `always` and any others that tell it from the rest."""
    titles = []
    for own in parts:
        alike = [other for other in parts if other[:always] == own[:always]]
        kept = [part for place, part in enumerate(own) if place < always or any(one[place] != part for one in alike)]
        titles.append(", ".join(filter(None, kept)))
    return titles


def pooled(sources: Sequence[ScoreSource]) -> dict[Conditions, list[ModelScore]]:
    """Returns the models under each way of scoring, in the order given.

    The runs of a sweep's variant are pooled, and so are other runs that differ in nothing but their seed.
    """
    columns: dict[Conditions, dict[object, ModelScore]] = {}
    for source in sources:
        for seed in seeds_of(source):
            column = columns.setdefault(Conditions.of(seed.result), {})
            is_run = "seed" in seed.settings and not source.sweep
            model = str(seed.settings | {"seed": None}) if is_run else seed.name
            pooled_so_far = column[model].seeds if is_run and model in column else []
            repeats_a_seed = any(other.settings.get("seed") == seed.settings["seed"] for other in pooled_so_far)
            key = seed.name if repeats_a_seed else model
            column.setdefault(key, ModelScore(seed.name, [], source.beside)).seeds.append(seed)
    return {conditions: list(column.values()) for conditions, column in columns.items()}


def time_under_alarm(score: ModelScore) -> float:
    """Returns the seconds a minute under a false alarm, for breaking ties. If unknown, they are infinite."""
    seconds, _ = score.summary(lambda result: result.false_alarm_seconds_per_minute)
    return float("inf") if seconds is None else seconds
