"""Defines `yolomg.compare`, which ranks scores that were measured in the same way, and refuses to rank others."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.reader import Cache
from yolomg.core import pictures
from yolomg.core.errors import InputError, listing
from yolomg.core.files import replacing
from yolomg.core.own_code import as_names
from yolomg.core.tables import Page
from yolomg.evaluation.compare import tables
from yolomg.evaluation.compare.cost import cost_of
from yolomg.evaluation.compare.figures import draw_all
from yolomg.evaluation.compare.overlap import sheets_of_differences, with_known_targets
from yolomg.evaluation.compare.scores import ModelScore, pooled, shared_conditions, time_under_alarm
from yolomg.evaluation.compare.sources import ScoreSource, find_sources, score_the_rest
from yolomg.evaluation.metrics.alarms import BUDGETS, MOST_BUDGET
from yolomg.evaluation.reports.figures import paper_style, save_figure

PathLike = str | os.PathLike[str]
FORMATS = ("pdf", "svg", "png")
GRID_FILES = ("compare_table.md", "compare_table.tex", "compare_table.csv", "compare_differences.csv")
MOST_SHEETS = 24
"""The picture of what each model missed holds this many pairs of models at most."""


@dataclass(frozen=True)
class Comparison:
    """Holds the scores of several models, and prints or saves them as tables and figures."""

    columns: list[list[ModelScore]]
    """There is a column for each way in which all the models were scored, with the models in the order given."""
    left_out: list[str]
    """These reports are not ranked, because some of the runs were not scored in the same way."""
    budgets: Sequence[float] = BUDGETS
    """Recall is compared at these numbers of false box-seconds a minute."""
    grid: tables.Grid | None = None
    """The grid holds every score, as models against datasets. It is None if there is only one score."""
    caption: str = ""

    @classmethod
    def of(
        cls, sources: Sequence[ScoreSource], code: Sequence[str], budgets: Sequence[float] = BUDGETS, caption: str = ""
    ) -> "Comparison":
        shared, every = shared_conditions(sources), pooled(sources)
        columns = [column for conditions, column in every.items() if conditions in shared]
        others = [score for conditions, column in every.items() if conditions not in shared for score in column]
        for score in (score for column in columns for score in column):
            score.cost = cost_of(weights, code) if (weights := score.seeds[0].weights) else None
        if waiting := [source.name for source in sources if not source.results]:
            counts = [f"{name} ({waiting.count(name)} run(s))" for name in dict.fromkeys(waiting)]
            caption = f"{caption}\nNot finished or not scored yet: {listing(counts)}.".strip()
        grid = tables.Grid.of([*every.values()]) if sum(map(len, every.values())) > 1 else None
        return cls(columns, [str(one.folder) for score in others for one in score.results], budgets, grid, caption)

    @property
    def rankings(self) -> list[list[ModelScore]]:
        """The rankings are the columns, each sorted with its best model first."""
        return [sorted(column, key=lambda score: (-score.ap, time_under_alarm(score))) for column in self.columns]

    @property
    def models(self) -> list[ModelScore]:
        """This lists one score of each model, in the order given."""
        return list({score.name: score for column in self.columns for score in column}.values())

    def page(self) -> Page:
        parts = [self.caption, *(part for one in self.rankings for part in tables.ranking_page(one, self.budgets))]
        parts += [tables.cost_table(self.models), tables.setting_table(self.models)] if self.models else []
        parts += [*(self.grid.page() if self.grid else ()), tables.model_notes(self.models) if self.models else ""]
        skipped = f"Left out: {len(self.left_out)} report(s), because some run was not scored in the same way."
        return Page([*parts, skipped if self.left_out else ""])

    def __str__(self) -> str:
        return str(self.page())

    def __repr__(self) -> str:
        return f"<Comparison of {listing([score.name for score in self.models])}>"

    def _repr_html_(self) -> str:
        return self.page().html()

    def save(self, folder: Path, format: str = "pdf", stem: str = "compare") -> None:
        """Writes the tables, and the figures as PNG and in `format`. The names of the main files begin with `stem`."""
        page = self.page()
        texts = {f"{stem}.md": page.markdown(), f"{stem}.tex": page.latex()}
        texts[f"{stem}.csv"] = tables.spreadsheet(self.rankings, self.budgets).csv()
        if grid := self.grid:
            grid_page = Page(grid.page())
            contents = grid_page.markdown(), grid_page.latex(), grid.spreadsheet().csv(), grid.pairs().csv()
            texts |= dict(zip(GRID_FILES, contents, strict=True))
        rivals = [models for models in map(with_known_targets, self.columns) if len(models) > 1]
        sheets = [sheet for models in rivals for sheet in sheets_of_differences(models)]
        # An earlier comparison's file goes too where this one has none, since it would pass for this one's.
        names = [f"{stem}{end}.{kind}" for end in ("", "_precision", "_recall", "_learning") for kind in FORMATS]
        names += [f"{stem}_missed.jpg", *GRID_FILES, *texts]
        with paper_style(), replacing(folder, [*dict.fromkeys(names)]) as drafts:
            for name, text in texts.items():
                (drafts / name).write_bytes(text.encode(errors="replace"))
            for end, figure in (draw_all(self.rankings, self.models, self.budgets) if self.columns else {}).items():
                for kind in dict.fromkeys(["png", format]):
                    save_figure(figure, drafts / f"{stem}{end}.{kind}")
            if sheets:
                pictures.save(pictures.stacked(sheets[:MOST_SHEETS]), drafts / f"{stem}_missed.jpg")


def compare(
    *runs: PathLike,
    out: PathLike | None = None,
    split: str | None = None,
    stride: int | None = None,
    cache: PathLike | Cache | None = None,
    budgets: Sequence[float] = BUDGETS,
    format: str = "pdf",
    code: str | Collection[str] = (),
) -> Comparison:
    """Rank runs, sweeps, reports or result files by their AP, and by their recall at equal false alarms.

    The keywords are the options of `yolomg compare`. Only with `out` are the tables and figures written.
    """
    if not len(budgets) or not all(0 <= budget <= MOST_BUDGET for budget in budgets):
        raise InputError(f"Give budgets from 0 to {MOST_BUDGET} false box-seconds a minute, not {list(budgets)}.")
    if format not in FORMATS:
        raise InputError(f"Figures can be saved as {', '.join(FORMATS)}, and not as '{format}'.")
    folder = cache.path if isinstance(cache, Cache) else cache and Path(cache).expanduser().absolute()
    given = {"split": split and split.lower(), "stride": stride, "cache": folder and str(folder)}
    asked = {key: value for key, value in given.items() if value is not None}
    sources = find_sources(runs, rescore=bool(asked))
    score_the_rest(sources, asked, as_names(code))
    if not any(source.results for source in sources):
        raise InputError(
            f"There is nothing to compare: {listing([one.name for one in sources])} has no such score yet."
        )
    comparison = Comparison.of(sources, as_names(code), sorted(set(budgets)))
    if out is not None:
        comparison.save(Path(out).expanduser(), format)
    return comparison
