"""A ranking by recall at equal false alarms, whatever each result's own threshold."""

from collections.abc import Sequence

from yolomg.evaluation.compare.measures import cell
from yolomg.evaluation.compare.sources import NamedScore, Ranking
from yolomg.evaluation.reports.result import Result, recall_text

ALARM_MEASURES = {
    "false_alarm_seconds_per_minute": "Seconds a minute under a false alarm",
    "false_alarms_per_minute": "False tracks a minute",
}
Budgets = Sequence[float]


def time_under_alarm(result: Result) -> float:
    """For breaking ties. One that is unknown comes last."""
    seconds = result.false_alarm_seconds_per_minute
    return float("inf") if seconds is None else seconds


def by_recall(ranking: Ranking, budgets: Budgets) -> list[NamedScore]:
    """The highest mean over the budgets first."""

    def place(score: NamedScore) -> tuple[float, float]:
        curve = score.result.recall_curve
        return -sum(map(curve.recall_at, budgets)) if curve else 0, time_under_alarm(score.result)

    return sorted(ranking, key=place)


def alarm_rows(ranking: Ranking, budgets: Budgets) -> list[list[str]]:
    """With the header first."""
    rows = [["Run", *(f"Recall at {budget:g}" for budget in budgets), *ALARM_MEASURES.values()]]
    for score in by_recall(ranking, budgets):
        curve = score.result.recall_curve
        recalls = (recall_text(curve, budget) if curve else "-" for budget in budgets)
        rows.append([score.name, *recalls, *(cell(getattr(score.result, key), 2) for key in ALARM_MEASURES)])
    return rows


def alarm_notes(ranking: Ranking, budgets: Budgets) -> list[str]:
    lines = ["Each 'Recall at' is the best that any threshold gives within that many false box-seconds a minute."]
    curves = [score.result.recall_curve for score in ranking]
    if any(curve and curve.ends_before(max(budgets)) for curve in curves):
        lines.append("≥ marks a run whose detections ran out within the budget. Fainter ones might find more.")
    if old := [score.name for score in ranking if not score.result.recall_curve]:
        lines.append(f"{', '.join(old)}: Run `yolomg eval` again to fill in the empty cells.")
    if len({score.result.tracks.minutes for score in ranking if score.result.tracks} - {None}) > 1:
        lines.append("These were scored with different --fps, so their false tracks a minute cannot be compared.")
    return lines


def budget_columns(budgets: Budgets) -> list[str]:
    return [f"recall_at_{budget:g}{suffix}" for budget in budgets for suffix in ("", "_is_lower_bound")]


def budget_values(result: Result, budgets: Budgets) -> list[float | None]:
    if not (curve := result.recall_curve):
        return [None] * len(budget_columns(budgets))
    return [value for budget in budgets for value in (curve.recall_at(budget), int(curve.ends_before(budget)))]
