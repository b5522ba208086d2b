"""A ranking of scores as text, Markdown, CSV and a plot."""

import csv
import io
from collections.abc import Sequence
from typing import Any

from yolomg.core.console import table
from yolomg.core.spreadsheets import as_text
from yolomg.evaluation.compare.equal_alarms import (
    ALARM_MEASURES,
    Budgets,
    alarm_notes,
    alarm_rows,
    budget_columns,
    budget_values,
    by_recall,
)
from yolomg.evaluation.compare.measures import MEASURES, cell, escaped, markdown_table
from yolomg.evaluation.compare.sources import NamedScore, Ranking
from yolomg.evaluation.metrics.matching import Criterion
from yolomg.evaluation.reports.result import Result, ap_title, caveats

TRACK_MEASURES = {"hota": "HOTA", "idf1": "IDF1", "mota": "MOTA"}
AT_THRESHOLD = ("precision", "recall", "false_alarms_per_frame")


def heading(result: Result) -> str:
    return (
        f"{result.split_title}: {result.frames:,} frames at stride {result.stride}, {result.targets:,} targets, "
        f"{result.protocol} protocol"
    )


def differing_settings(ranking: Ranking) -> list[str]:
    """The settings on which the runs that state them disagree."""
    keys = dict.fromkeys(key for score in ranking for key in score.settings)
    return [key for key in keys if len({str(score.settings[key]) for score in ranking if key in score.settings}) > 1]


def as_setting(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(as_setting, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def setting_of(score: NamedScore, key: str) -> str:
    return as_setting(score.settings[key]) if key in score.settings else ""


def other_aps(result: Result) -> list[str]:
    """Beside the one that ranks."""
    return [key for key in ("ap50", "ap_centre", "ap50_95") if MEASURES[key] != ap_title(result.iou)]


def identities_differ(ranking: Ranking) -> bool:
    """Labels with the same boxes can still give the drones other identities."""
    return len({score.result.tracks.identities for score in ranking if score.result.tracks}) > 1


def track_measures(ranking: Ranking) -> list[str]:
    """Those that any run has, if they can be compared."""
    keys = [key for key in TRACK_MEASURES if any(getattr(score.result, key) is not None for score in ranking)]
    return [] if identities_differ(ranking) else keys


def score_rows(ranking: Ranking) -> list[list[str]]:
    """With the header first."""
    first = ranking[0].result
    keys = [*other_aps(first), *track_measures(ranking), "confidence", *AT_THRESHOLD]
    titles = MEASURES | TRACK_MEASURES | {"confidence": "Threshold"}
    rows = [["Run", ap_title(first.iou), "95% over videos", *(titles[key] for key in keys), "Minutes"]]
    for score in ranking:
        result = score.result
        interval = " to ".join(map(cell, result.ap_interval)) if result.ap_interval else "-"
        measures = (cell(getattr(result, key)) for key in keys)
        rows.append([score.name, cell(result.ap), interval, *measures, cell(score.minutes, 1)])
    return rows


def classes_of(ranking: Ranking) -> list[str]:
    """None for a single class, whose AP is the whole AP."""
    names = list(dict.fromkeys(name for score in ranking for name in score.result.by_class))
    return names if len(names) > 1 else []


def class_aps(result: Result, classes: list[str]) -> list[float | None]:
    return [result.by_class[name].ap if name in result.by_class else None for name in classes]


def class_rows(ranking: Ranking) -> list[list[str]]:
    """With the header first."""
    if not (classes := classes_of(ranking)):
        return []
    rows = [[score.name, *map(cell, class_aps(score.result, classes))] for score in ranking]
    return [["Run", *(f"{ap_title(ranking[0].result.iou)} of {name}" for name in classes)], *rows]


def setting_rows(ranking: Ranking) -> list[list[str]]:
    """With the header first. A run's settings stand in a column, since there can be many."""
    known = [score for score in ranking if score.settings]
    rows = [[key, *(setting_of(score, key) or "-" for score in known)] for key in differing_settings(ranking)]
    return [["Setting", *(score.name for score in known)], *rows] if rows else []


def all_tables(ranking: Ranking, budgets: Budgets) -> list[list[list[str]]]:
    tables = score_rows(ranking), class_rows(ranking), alarm_rows(ranking, budgets), setting_rows(ranking)
    return [rows for rows in tables if rows]


def notes(ranking: Ranking, budgets: Budgets) -> list[str]:
    runs_of: dict[str, list[str]] = {}
    for score in ranking:
        for caveat in caveats(score.result):
            runs_of.setdefault(caveat, []).append(score.name)
    lines = alarm_notes(ranking, budgets)
    lines += [f"{', '.join(names)}: {caveat}" for caveat, names in runs_of.items()]
    if identities_differ(ranking):
        lines.append("HOTA, IDF1 and MOTA are left out, since they were measured against different identities.")
    return lines


def plain(ranking: Ranking, budgets: Budgets) -> str:
    tables = [table(rows[0], rows[1:]) for rows in all_tables(ranking, budgets)]
    return "\n\n".join([heading(ranking[0].result), *tables, "\n".join(notes(ranking, budgets))])


def markdown(ranking: Ranking, budgets: Budgets) -> str:
    tables = [markdown_table(rows[0], rows[1:]) for rows in all_tables(ranking, budgets)]
    remarks = "".join(f"- {escaped(note)}\n" for note in notes(ranking, budgets))
    return "\n".join([f"{escaped(heading(ranking[0].result))}\n", *tables, remarks])


def spreadsheet(rankings: Sequence[Ranking], budgets: Budgets) -> str:
    conditions = ["dataset", "split", "stride", "protocol", "match", "iou"]
    measures = ["ap", *MEASURES, *TRACK_MEASURES, "confidence", *ALARM_MEASURES]
    classes = list(dict.fromkeys(name for ranking in rankings for name in classes_of(ranking)))
    settings = list(dict.fromkeys(key for ranking in rankings for key in differing_settings(ranking)))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    header = ["run", *conditions, *measures, *budget_columns(budgets), *(f"ap_of_{name}" for name in classes)]
    writer.writerow([*header, "ap_low", "ap_high", "training_minutes", *map(as_text, settings)])
    for ranking, score in [(group, member) for group in rankings for member in group]:
        result, left_out = score.result, TRACK_MEASURES.keys() - track_measures(ranking)
        values = [score.name, *(None if key in left_out else getattr(result, key) for key in conditions + measures)]
        values += [*budget_values(result, budgets), *class_aps(result, classes)]
        values += [*(result.ap_interval or (None, None)), score.minutes, *(setting_of(score, key) for key in settings)]
        writer.writerow(as_text(value) if isinstance(value, str) else value and round(value, 5) for value in values)
    return text.getvalue()


def recall_plot(rankings: Sequence[Ranking], budgets: Budgets) -> bytes:
    from yolomg.evaluation.reports.recall_plot import RecallChart, plot_recall  # Matplotlib is slow to import.

    charts = []
    for ranking in rankings:
        first, scores = ranking[0].result, by_recall(ranking, budgets)
        curves = [(score.name, score.result.recall_curve) for score in scores if score.result.recall_curve]
        charts.append(RecallChart(f"{heading(first)}, {Criterion(first.iou).title}", curves, budgets))
    return plot_recall(charts)


def plot(rankings: Sequence[Ranking]) -> bytes:
    from matplotlib.figure import Figure

    heights = [1.1 + 0.35 * len(ranking) for ranking in rankings]
    longest_name = max(len(score.name) for ranking in rankings for score in ranking)
    figure = Figure(figsize=(8 + 0.08 * longest_name, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(rankings), squeeze=False, height_ratios=heights)[:, 0]
    for part, ranking in zip(parts, rankings, strict=True):
        results, rows = [score.result for score in ranking], range(len(ranking))
        second = other_aps(results[0])[0]
        titles = {"ap": ap_title(results[0].iou), second: MEASURES[second]}
        if any(result.ap_interval for result in results):
            titles["ap"] += ", with its 95% interval over videos"
        for axes, key in zip(part.subplots(1, 2, sharey=True), titles, strict=True):
            axes.barh(rows, [getattr(result, key) for result in results], 0.6, color="lightsteelblue")
            for row, result in enumerate(results):
                axes.text(1.02, row, f"{getattr(result, key):.3f}", va="center", fontsize=9)
                if key == "ap" and result.ap_interval:
                    axes.plot(result.ap_interval, [row, row], "|-", color="navy", clip_on=False)
            axes.set(xlim=(0, 1), ylim=(len(ranking) - 0.5, -0.5), xlabel=titles[key])
            axes.grid(axis="x", alpha=0.3)
        part.axes[0].set_yticks(rows, [score.name for score in ranking], parse_math=False)
        part.suptitle(heading(results[0]), parse_math=False, fontsize=10)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()
