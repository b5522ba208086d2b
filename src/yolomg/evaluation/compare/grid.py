"""Models against datasets, as in a paper, with a paired interval for each difference."""

import csv
import io
from collections.abc import Callable, Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from yolomg.core.console import table
from yolomg.core.spreadsheets import as_text
from yolomg.evaluation.compare.measures import cell, escaped, for_latex, markdown_table
from yolomg.evaluation.compare.sources import NamedScore
from yolomg.evaluation.metrics.bootstrap import interval_of, unpacked
from yolomg.evaluation.reports.result import Result, ap_title

ENOUGH_VIDEOS = 5


class Difference(NamedTuple):
    """Of one model's AP from another's."""

    value: float
    interval: tuple[float, float] | None
    """95%, over resamples that draw the same videos for both."""

    @classmethod
    def of(cls, one: Result, other: Result) -> "Difference":
        if not (one.ap_resamples and other.ap_resamples and list(one.by_video) == list(other.by_video)):
            return cls(one.ap - other.ap, None)
        return cls(one.ap - other.ap, interval_of(unpacked(one.ap_resamples) - unpacked(other.ap_resamples)))

    def __str__(self) -> str:
        low, high = self.interval or (0, 0)
        return f"{self.value:+.3f}" + f" ({low:+.3f} to {high:+.3f})" * bool(self.interval)


def distinct(parts: Sequence[Sequence[str]], always: int) -> list[str]:
    """A title for each, of its first parts and of those that set it apart from others with the same first ones."""
    titles = []
    for own in parts:
        alike = [other for other in parts if other[:always] == own[:always]]
        kept = [part for place, part in enumerate(own) if place < always or any(one[place] != part for one in alike)]
        titles.append(", ".join(filter(None, kept)))
    return [
        f"{title} ({titles[:place].count(title) + 1})" if titles.count(title) > 1 else title
        for place, title in enumerate(titles)
    ]


def model_of(score: NamedScore) -> tuple[str, ...]:
    """A run that was scored in several ways is several models."""
    result = score.result
    how = result.mode or "", "linked" * bool(result.link), f"scale {result.scale:g}" if result.scale else ""
    return score.name, *how, result.motion.key if result.motion else "", result.pins.file[:6] if result.weights else ""


class Grid(NamedTuple):
    models: list[str]
    datasets: list[str]
    results: list[list[Result | None]]
    """A row for each model."""

    @classmethod
    def of(cls, scores: Sequence[NamedScore], conditions: Callable[[Result], Hashable]) -> "Grid":
        """The models keep their order. There is a column for each way in which some were scored."""
        cells = {(model_of(score), conditions(score.result)): score.result for score in scores}
        models, columns = (
            list(dict.fromkeys(model for model, _ in cells)),
            {key: one for (_, key), one in cells.items()},
        )
        parts = [
            (one.dataset, ap_title(one.iou), one.split, f"stride {one.stride}", one.protocol, "partial" * one.partial)
            for one in columns.values()
        ]
        return cls(distinct(models, 1), distinct(parts, 2), [[cells.get((m, key)) for key in columns] for m in models])

    def header(self) -> list[str]:
        """A measure that all columns share is named once, so that the table fits a page."""
        measure, *others = {ap_title(one.iou) for row in self.results for one in row if one}
        if others:
            return ["Model", *self.datasets]
        return [measure, *(title.replace(f", {measure}", "", 1) for title in self.datasets)]

    def tables(self) -> list[list[list[str]]]:
        """The APs, and their differences from those of the first model, each with its header first."""
        named = list(zip(self.models, self.results, strict=True))
        aps = [[name, *(cell(one.ap if one else None) for one in row)] for name, row in named]
        differences = [
            [
                name,
                *(
                    str(Difference.of(one, base)) if one and base else "-"
                    for one, base in zip(row, self.results[0], strict=True)
                ),
            ]
            for name, row in named[1:]
        ]
        corner, *titles = self.header()
        both = [[corner, *titles], *aps], [[f"Less {self.models[0]}", *titles], *differences]
        return [rows for rows in both if rows[1:]]

    def notes(self) -> list[str]:
        results = [(name, one) for name, row in zip(self.models, self.results, strict=True) for one in row if one]
        lines = ["In brackets is each difference's 95% interval, over the same resampled videos for both models."]
        if not all(one.ap_resamples for _, one in results):
            lines.append("An interval needs two videos with targets, and reports from this release.")
        if few := {one.dataset for _, one in results if one.ap_resamples and len(one.by_video) < ENOUGH_VIDEOS}:
            lines.append(f"It is too narrow on under {ENOUGH_VIDEOS} videos, as on {', '.join(sorted(few))}.")
        seen = [
            f"{name} on {one.dataset}, {one.split}"
            for name, one in results
            if one.trained_videos or one.validated_videos
        ]
        return lines * bool(self.models[1:]) + [f"Scored on videos that it has seen: {'; '.join(seen)}."] * bool(seen)

    def __str__(self) -> str:
        return "\n\n".join([*(table(rows[0], rows[1:]) for rows in self.tables()), "\n".join(self.notes())]).strip()

    def markdown(self) -> str:
        remarks = "".join(f"- {escaped(note)}\n" for note in self.notes())
        return "\n".join([*(markdown_table(rows[0], rows[1:]) for rows in self.tables()), remarks])

    def latex(self) -> str:
        """For the package booktabs. Each column's best AP is bold."""
        lines = [r"% Needs \usepackage{booktabs}.", *(f"% {' '.join(note.split())}" for note in self.notes())]
        aps = np.array([[one.ap if one else -1 for one in row] for row in self.results]).round(3)
        for number, rows in enumerate(self.tables()):
            texts = [[for_latex(text) for text in row] for row in rows]
            for row, column in np.argwhere((aps == aps.max(0)) & (len(aps) > 1)) + 1 if not number else ():
                texts[row][column] = rf"\textbf{{{texts[row][column]}}}"
            header, *body = (" & ".join(row) + r" \\" for row in texts)
            lines += [rf"\begin{{tabular}}{{l{'r' * len(self.datasets)}}}", r"\toprule", header, r"\midrule", *body]
            lines += [r"\bottomrule", r"\end{tabular}", ""]
        return "\n".join(lines)

    def spreadsheet(self) -> str:
        aps = ([one and round(one.ap, 5) for one in row] for row in self.results)
        return as_csv([["model", *self.datasets], *([name, *row] for name, row in zip(self.models, aps, strict=True))])

    def pairs(self) -> str:
        """As CSV, every model against every earlier one."""
        rows: list[Sequence[object]] = [["dataset", "model", "less", "difference", "low", "high"]]
        for column, dataset in enumerate(self.datasets):
            scored = [(name, one) for name, row in zip(self.models, self.results, strict=True) if (one := row[column])]
            for (base_name, base), (name, one) in combinations(scored, 2):
                value, interval = Difference.of(one, base)
                rows.append(
                    [dataset, name, base_name, round(value, 5), *(np.round(interval, 5) if interval else ("", ""))]
                )
        return as_csv(rows)


def as_csv(rows: Sequence[Sequence[object]]) -> str:
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([as_text(value) if isinstance(value, str) else value for value in row] for row in rows)
    return text.getvalue()
