"""Makes the tables of a comparison or a sweep."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from operator import attrgetter
from typing import Any, NamedTuple

from yolomg.core.errors import listing
from yolomg.core.runs import SCORES, as_setting, differing
from yolomg.core.tables import Best, Table
from yolomg.evaluation.compare.overlap import found_by, with_known_targets
from yolomg.evaluation.compare.scores import Measure, ModelScore, Ranking, time_under_alarm, with_what_differs
from yolomg.evaluation.metrics.bootstrap import FEWEST_VIDEOS
from yolomg.evaluation.reports.result import Result, ap_title, caveats

TRACKS = {"hota": "HOTA", "idf1": "IDF1", "mota": "MOTA"}
AT_THRESHOLD = {"confidence": "Threshold", "precision": "Precision", "recall": "Recall"}
AT_THRESHOLD |= {"false_alarms_per_frame": "False alarms a frame"}
ALARMS = {"false_alarm_seconds_per_minute": "Seconds a minute under a false alarm"}
ALARMS |= {"false_alarms_per_minute": "False tracks a minute"}
APS = {key: title for key, title in SCORES.items() if key.startswith("ap")}
Budgets = Sequence[float]


def cell(score: ModelScore, measure: Measure | str, digits: int = 3) -> str | None:
    """Returns the mean over the seeds, with their standard deviation if there are several."""
    mean, spread = score.summary(attrgetter(measure) if isinstance(measure, str) else measure)
    return None if mean is None else f"{mean:.{digits}f}" + ("" if spread is None else f" ± {spread:.{digits}f}")


def recall_at(budget: float) -> Measure:
    return lambda result: result.recall_curve.recall_at(budget) if result.recall_curve else None


def is_lower_bound(score: ModelScore, budget: float) -> bool:
    return any(result.recall_curve and result.recall_curve.ends_before(budget) for result in score.results)


def class_measures(ranking: Ranking) -> dict[str, Measure]:
    """Returns the AP of each class, unless there is only one, whose AP is the whole AP."""

    def ap_of(name: str) -> Measure:
        return lambda result: result.by_class[name].ap if name in result.by_class else None

    names = dict.fromkeys(name for score in ranking for name in score.result.by_class)
    return {name: ap_of(name) for name in names if len(names) > 1}


def track_measures(ranking: Ranking) -> dict[str, str]:
    """Returns the tracking scores to show, or none if the results' labels give the drones different identities."""
    return TRACKS if len({score.result.tracks.identities for score in ranking if score.result.tracks}) < 2 else {}


def by_run(ranking: Ranking, rows: Sequence[Mapping[str, object]]) -> Table:
    """Returns a table of the models' names and the columns that hold anything, or an empty table if none does."""
    table = Table.of(rows).without_empty_columns()
    named_rows = [[score.name, *row] for score, row in zip(ranking, table.rows, strict=True)]
    return Table(["Run", *table.header], named_rows if table.header else [])


def score_table(ranking: Ranking) -> Table:
    title, rows = ap_title(ranking[0].result.iou), []
    is_pooled = any(len(score.seeds) > 1 for score in ranking)
    titles = {key: other for key, other in APS.items() if other != title} | track_measures(ranking) | AT_THRESHOLD
    for score in ranking:
        interval = score.interval()
        row = {"Seeds": len(score.seeds) if is_pooled else None, title: cell(score, "ap")}
        row |= {"95% interval": interval and f"{interval[0]:.3f} to {interval[1]:.3f}"}
        row |= {other: cell(score, key) for key, other in titles.items()}
        rows.append(row | {f"{key} (given)" if key in row else key: text for key, text in score.beside.items()})
    return by_run(ranking, rows)


def class_table(ranking: Ranking) -> Table:
    title, measures = ap_title(ranking[0].result.iou), class_measures(ranking).items()
    return by_run(ranking, [{f"{title} of {name}": cell(score, ap) for name, ap in measures} for score in ranking])


def alarm_table(ranking: Ranking, budgets: Budgets) -> Table:
    """Tabulates the recall at each budget of false alarms, ranked by its mean whatever each model's threshold."""

    def place(score: ModelScore) -> tuple[float, float]:
        return -sum(score.summary(recall_at(budget))[0] or 0 for budget in budgets), time_under_alarm(score)

    def recall(score: ModelScore, budget: float) -> str | None:
        text = cell(score, recall_at(budget))
        return f"≥{text}" if text and is_lower_bound(score, budget) else text

    rows = [
        [score.name, *(recall(score, budget) for budget in budgets), *(cell(score, key, 2) for key in ALARMS)]
        for score in sorted(ranking, key=place)
    ]
    return Table(["Run", *(f"Recall at {budget:g}" for budget in budgets), *ALARMS.values()], rows)


def overlap_table(ranking: Ranking) -> Table:
    """Tabulates, for each pair of models, how many targets the one found and the other missed."""
    found = {score.name: found_by(score) for score in with_known_targets(ranking)}
    rows = [
        [name, *(None if other == name else int((ours & ~found[other]).sum()) for other in found)]
        for name, ours in found.items()
    ]
    return Table(["Found by \\ missed by", *found], rows if len(rows) > 1 else [])


def ranking_page(ranking: Ranking, budgets: Budgets) -> list[Table | str]:
    """Returns the heading, the tables and the notes for models that were scored in the same way."""
    first = ranking[0].result
    heading = f"{first.split_title}: {first.frames:,} frames at stride {first.stride}, {first.targets:,} targets, "
    heading += f"{first.protocol} protocol" + ("" if first.iou else ", matched by centre")
    names_of: dict[str, dict[str, None]] = {}
    for score in ranking:
        for result in score.results:
            warnings = caveats(result)
            if not (result.recall_curve and result.precision_curve):
                warnings.append("Run `yolomg eval` again to fill in what is missing.")
            for caveat in warnings:
                names_of.setdefault(caveat, {})[score.name] = None
    notes = [
        f"{'All' if len(names) == len(ranking) > 1 else ', '.join(names)}: {one}" for one, names in names_of.items()
    ]
    if any(is_lower_bound(score, max(budgets)) for score in ranking):
        notes.append("≥ marks a run whose detections ran out within the budget. Fainter ones might find more.")
    if len({score.result.tracks.minutes for score in ranking if score.result.tracks} - {None}) > 1:
        notes.append("These were scored with different --fps, so their false tracks a minute cannot be compared.")
    if not track_measures(ranking):
        notes.append("HOTA, IDF1 and MOTA are left out, since they were measured against different identities.")
    if (videos := sum(row.targets > 0 for row in first.by_video.values())) < FEWEST_VIDEOS:
        notes.append(f"An interval needs {FEWEST_VIDEOS} videos with targets, and this set has {videos}.")
    tables = score_table(ranking), class_table(ranking), alarm_table(ranking, budgets), overlap_table(ranking)
    return [heading, *tables, "\n".join(notes)]


def cost_table(models: Ranking) -> Table:
    rows = []
    for score in models:
        row = {"Minutes of training": (minutes := score.minutes) and f"{minutes:.1f}"}
        if cost := score.cost:
            row |= {"Parameters (M)": f"{cost.parameters / 1e6:.2f}", "GFLOPs at 1080p": f"{cost.flops / 1e9:.1f}"}
            row |= {f"Frames a second, {cost.device}": f"{cost.frames_per_second:.1f}"}
        rows.append(row)
    return by_run(models, rows)


def setting_table(models: Ranking) -> Table:
    """Tabulates the settings in which the models differ, with a column for each model, since there can be many."""
    known = {score.name: score.settings for score in models if score.settings}
    keys = differing([*known.values()])
    rows = [[key, *(as_setting(one[key]) if key in one else None for one in known.values())] for key in keys]
    return Table(["Setting", *known], rows)


def model_notes(models: Ranking) -> str:
    notes = ["Each 'Recall at' is the best that any threshold gives within that many false box-seconds a minute."]
    for score in models:
        if others := [seed.name for seed in score.seeds if seed.name != score.name]:
            notes.append(f"{score.name} is pooled with {listing(others)}, which differ from it only in the seed.")
    if any(len(score.seeds) > 1 for score in models):
        notes.append("± is the standard deviation over seeds. The intervals count it, as well as the choice of videos.")
    if single := [score.name for score in models if len(score.seeds) == 1 and score.seeds[0].run and len(models) > 1]:
        notes.append(f"{listing(single)}: One seed cannot tell a better setting from a lucky run.")
    return "\n".join(notes)


def spreadsheet(rankings: Sequence[Ranking], budgets: Budgets) -> Table:
    """Returns every number of the rankings in one table."""
    settings, rows = differing([score.settings for ranking in rankings for score in ranking]), []
    for ranking in rankings:
        measures: dict[str, Measure] = {key: attrgetter(key) for key in ("ap", *APS, *AT_THRESHOLD, *ALARMS)}
        measures |= {key: attrgetter(key) if track_measures(ranking) else lambda _: None for key in TRACKS}
        measures |= {f"recall_at_{budget:g}": recall_at(budget) for budget in budgets}
        measures |= {f"ap_of_{name}": ap for name, ap in class_measures(ranking).items()}
        for score in ranking:
            result = score.result
            row: dict[str, Any] = {"run": score.name, "seeds": len(score.seeds)}
            row |= result.model_dump(include={"dataset", "split", "stride", "protocol", "match", "iou"})
            for key, measure in measures.items():
                row[key], row[f"{key}_spread"] = score.summary(measure)
            row["ap_low"], row["ap_high"] = score.interval() or (None, None)
            row |= {f"recall_at_{one:g}_is_lower_bound": int(is_lower_bound(score, one)) for one in budgets}
            row |= {"motion": result.motion and result.motion.name, "training_minutes": score.minutes}
            row |= score.cost._asdict() if score.cost else {}
            more = {key: as_setting(score.settings[key]) for key in settings if key in score.settings} | score.beside
            rows.append(row | {f"train.{key}" if key in row else key: value for key, value in more.items()})
    return Table.of(rows)


class Grid(NamedTuple):
    """Holds the scores of models against datasets, as in a paper's table."""

    models: list[str]
    """The rows have these names."""
    datasets: list[str]
    """The columns have these names."""
    scores: list[list[ModelScore | None]]
    """There is a row for each model."""

    @classmethod
    def of(cls, columns: Sequence[Ranking]) -> "Grid":
        firsts = [column[0].result for column in columns]
        partial = {True: "partial", False: ""}
        parts = [
            (one.dataset, ap_title(one.iou), one.split, f"stride {one.stride}", one.protocol, partial[one.partial])
            for one in firsts
        ]
        titles = with_what_differs(parts, 2)
        titles = [
            f"{one}, labels {first.pins.labels[:6]}" if titles.count(one) > 1 else one
            for one, first in zip(titles, firsts, strict=True)
        ]
        by_name = [{score.name: score for score in column} for column in columns]
        models = list(dict.fromkeys(name for column in by_name for name in column))
        return cls(models, titles, [[column.get(name) for column in by_name] for name in models])

    @property
    def results(self) -> list[list[Result | None]]:
        """Returns the result of each model's first seed on each dataset."""
        return [[score.result if score else None for score in row] for row in self.scores]

    def page(self) -> list[Table | str]:
        """Returns the APs, and their differences from the first model's. A measure that all share is named once."""

        def ap(score: ModelScore, rivals: Sequence[ModelScore | None]) -> str | None:
            is_best = len(rivals) > 1 and all(round(score.ap, 3) >= round(other.ap, 3) for other in rivals if other)
            return Best(cell(score, "ap")) if is_best else cell(score, "ap")

        def lead(score: ModelScore, base: ModelScore) -> str:
            interval = score.interval(base)
            return f"{score.ap - base.ap:+.3f}" + (f" ({interval[0]:+.3f} to {interval[1]:+.3f})" if interval else "")

        measure, *others = {ap_title(score.result.iou) for row in self.scores for score in row if score}
        titles = self.datasets if others else [title.replace(f", {measure}", "", 1) for title in self.datasets]
        columns, named = [*zip(*self.scores, strict=True)], [*zip(self.models, self.scores, strict=True)]
        aps = [
            [name, *(one and ap(one, rivals) for one, rivals in zip(row, columns, strict=True))] for name, row in named
        ]
        leads = [
            [name, *(one and base and lead(one, base) for one, base in zip(row, self.scores[0], strict=True))]
            for name, row in named[1:]
        ]
        has_interval = any("(" in (text or "") for row in leads for text in row[1:])
        notes = ["In brackets is the 95% interval, over the same resampled videos for both."] if has_interval else []
        seen = [
            f"{name} on {one.dataset}, {one.split}"
            for name, row in zip(self.models, self.results, strict=True)
            for one in row
            if one and (one.trained_videos or one.validated_videos)
        ]
        notes += [f"Scored on videos that it has seen: {'; '.join(seen)}."] if seen else []
        header = ["Model" if others else measure, *titles]
        return [Table(header, aps), Table([f"Less {self.models[0]}", *titles], leads), "\n".join(notes)]

    def spreadsheet(self) -> Table:
        rows = [[name, *(one and one.ap for one in row)] for name, row in zip(self.models, self.scores, strict=True)]
        return Table(["model", *self.datasets], rows)

    def pairs(self) -> Table:
        """Returns the lead of every model over every earlier one."""
        rows = [
            [dataset, score.name, base.name, score.ap - base.ap, *(score.interval(base) or (None, None))]
            for dataset, column in zip(self.datasets, zip(*self.scores, strict=True), strict=True)
            for base, score in combinations(filter(None, column), 2)
        ]
        return Table(["dataset", "model", "less", "difference", "low", "high"], rows)
