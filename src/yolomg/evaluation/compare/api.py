"""`yolomg compare`: ranks scores that were measured in the same way, and refuses to rank any others."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from yolomg.core.errors import InputError
from yolomg.core.files import write_atomically
from yolomg.core.locations import PRETRAINED
from yolomg.evaluation.compare.equal_alarms import time_under_alarm
from yolomg.evaluation.compare.grid import Grid
from yolomg.evaluation.compare.sources import NamedScore, read_score, result_files, short_names
from yolomg.evaluation.compare.tables import markdown, plain, plot, recall_plot, spreadsheet
from yolomg.evaluation.metrics.alarms import BUDGETS, MOST_BUDGET
from yolomg.evaluation.reports.folder import PRETRAINED_HOME
from yolomg.evaluation.reports.result import Result


class ScoringConditions(NamedTuple):
    """All that two scores must share before one can be called the better."""

    videos: str
    labels: str
    stride: int
    protocol: str
    iou: float | None

    @classmethod
    def of(cls, result: Result) -> "ScoringConditions":
        return cls(result.pins.videos, result.pins.labels, result.stride, result.protocol, result.iou)


@dataclass(frozen=True)
class Comparison:
    rankings: list[list[NamedScore]]
    """One for each way in which all the runs were scored, with the best first."""
    left_out: list[str]
    """Other scores in the runs' folders, which not all the runs have."""
    budgets: Sequence[float] = BUDGETS
    """The false box-seconds a minute at which recall is compared."""
    grid: Grid | None = None
    """Every score, as models against datasets, unless there is only one."""

    def __str__(self) -> str:
        skipped = f"Left out: {len(self.left_out)} report(s), because some run was not scored in the same way."
        texts = [plain(ranking, self.budgets) for ranking in self.rankings]
        return "\n\n".join([*texts, *[skipped] * bool(self.left_out), *[str(self.grid)] * bool(self.grid)])

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        page = "\n".join(markdown(ranking, self.budgets) for ranking in self.rankings)
        texts = {"compare.md": page, "compare.csv": spreadsheet(self.rankings, self.budgets)}
        if grid := self.grid:
            texts |= {
                "compare_table.md": grid.markdown(),
                "compare_table.tex": grid.latex(),
                "compare_table.csv": grid.spreadsheet(),
            }
            texts["compare_differences.csv"] = grid.pairs()
        for name, text in texts.items():
            write_atomically(folder / name, [text.encode(errors="replace")])
        write_atomically(folder / "compare.png", [plot(self.rankings)])
        write_atomically(folder / "compare_recall.png", [recall_plot(self.rankings, self.budgets)])


def differences(one: Result, other: Result) -> list[str]:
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


def shared_conditions(runs: Sequence[list[NamedScore]]) -> list[ScoringConditions]:
    """Raises with the least that keeps a run from being ranked with those before it."""
    earlier = runs[0]
    for scores in runs[1:]:
        conditions = {ScoringConditions.of(score.result) for score in scores}
        if not (shared := [score for score in earlier if ScoringConditions.of(score.result) in conditions]):
            pairs = ((one, other, differences(one.result, other.result)) for one in earlier for other in scores)
            one, other, causes = min(pairs, key=lambda pair: len(pair[2]))
            raise InputError(
                f"{one.name} and {other.name} cannot be ranked: they were scored {', and '.join(causes)}. "
                "Run `yolomg eval` on each with the same --cache, --split, --stride, --protocol and matching."
            )
        earlier = shared
    return list(dict.fromkeys(ScoringConditions.of(score.result) for score in earlier))


def ranking(runs: Sequence[list[NamedScore]], conditions: ScoringConditions) -> list[NamedScore]:
    """A run that has several such scores, such as whole and guided, gets a row for each report."""
    rows = []
    for scores in runs:
        fitting = [score for score in scores if ScoringConditions.of(score.result) == conditions]
        for score in fitting:
            report = score.result.folder
            rows.append(replace(score, name=f"{score.name}: {report.name}") if fitting[1:] and report else score)
    return sorted(rows, key=lambda score: (-score.result.ap, time_under_alarm(score.result)))


def compare(
    *runs: str | os.PathLike[str], out: str | os.PathLike[str] | None = None, budgets: Sequence[float] = BUDGETS
) -> Comparison:
    """Rank runs, reports or result files by their AP, and by their recall at equal false alarms.

    `budgets` are in false box-seconds a minute. With `out`, the tables and plots are written into that folder.
    """
    if not len(budgets) or not all(0 <= budget <= MOST_BUDGET for budget in budgets):
        raise InputError(f"Give budgets from 0 to {MOST_BUDGET} false box-seconds a minute, not {list(budgets)}.")
    given = [PRETRAINED_HOME if str(run) == PRETRAINED.stem else Path(run).expanduser() for run in runs]
    paths = list({path.resolve(): path for path in given}.values())
    if not paths:
        raise InputError("Name the runs to compare.")
    named = zip(paths, short_names(paths), strict=True)
    found = [[read_score(file, name) for file in result_files(path)] for path, name in named]
    shared = shared_conditions(found)
    others = [
        str(score.result.folder)
        for scores in found
        for score in scores
        if ScoringConditions.of(score.result) not in shared
    ]
    grid = Grid.of(every, ScoringConditions.of) if (every := [*chain(*found)])[1:] else None
    comparison = Comparison([ranking(found, conditions) for conditions in shared], others, sorted(set(budgets)), grid)
    if out is not None:
        comparison.save(Path(out).expanduser())
    return comparison
