"""Draws the figures of a comparison or a sweep. A model has the same colour in all of them."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

import numpy as np
from matplotlib.figure import Figure

from yolomg.evaluation.compare.scores import Ranking, SeedResult
from yolomg.evaluation.compare.tables import APS
from yolomg.evaluation.reports import figures
from yolomg.evaluation.reports.result import ap_title


def score_figure(rankings: Sequence[Ranking], styles: figures.Styles) -> Figure:
    """Draws each model's mean AP as a dot with its 95% interval, and each seed's as a tick."""
    heights = [0.9 + 0.24 * len(ranking) for ranking in rankings]
    names_inches = figures.LETTER_INCHES * max(map(len, styles))
    figure = Figure((max(2 * figures.COLUMN_INCHES, 5 + names_inches), sum(heights)), layout="constrained")
    panels = figure.subplots(len(rankings), 2, sharey="row", squeeze=False, height_ratios=[*map(len, rankings)])
    for pair, ranking in zip(panels, rankings, strict=True):
        title, rows = ap_title(ranking[0].result.iou), range(len(ranking))
        second = next(key for key in APS if APS[key] != title)
        title += ", with its 95% interval" if any(score.interval() for score in ranking) else ""
        ticks = "\nEach tick is one seed." if any(len(score.results) > 1 for score in ranking) else ""
        for axes, key, label in zip(pair, ("ap", second), (title + ticks, APS[second] + ticks), strict=True):
            for row, score in enumerate(ranking):
                values, colour = [*map(attrgetter(key), score.results)], styles[score.name]["color"]
                text = f"{np.mean(values):.3f}"
                if key == "ap" and (interval := score.interval()):
                    text += " ({:.2f} to {:.2f})".format(*interval)
                    axes.plot(interval, [row, row], color=colour, clip_on=False)
                if len(values) > 1:
                    axes.plot(values, [row] * len(values), "|", color=colour, markersize=9, clip_on=False)
                axes.plot(np.mean(values), row, "o", color=colour, clip_on=False)
                axes.text(1.04, row, text, va="center", transform=axes.get_yaxis_transform())
            axes.set(xlim=(0, 1), ylim=(len(ranking) - 0.5, -0.5), xlabel=label)
        pair[0].set_yticks(rows, [score.name for score in ranking])
        pair[0].set_title(ranking[0].result.split_title, loc="left")
    return figure


def learning_curves(seed: SeedResult, score: str) -> Iterator[np.ndarray]:
    """Yields the total loss and then the validation score, each as (2, N) thousands of samples and values."""
    rows, samples = seed.run.history if seed.run else [], seed.settings["batch"] * seed.settings.get("accumulate", 1)
    losses = [sum(value or 0 for key, value in row.items() if key.endswith("_loss")) for row in rows]
    for values in (losses, [row.get(score) for row in rows]):
        by_step = {row["step"] * samples / 1000: one for row, one in zip(rows, values, strict=True) if one is not None}
        yield np.array([[*by_step], [*by_step.values()]])


def learning_figure(models: Ranking, styles: figures.Styles) -> Figure:
    key = "ap50" if models[0].result.iou else "ap_centre"
    figure, panels = figures.panels_with_legend(2, {score.name: styles[score.name] for score in models})
    for score in models:
        seeds = (learning_curves(seed, key) for seed in score.seeds if seed.run)
        for axes, curves in zip(panels, zip(*seeds, strict=True), strict=True):
            if drawn := [curve for curve in curves if curve.size]:
                figures.draw_seeds(axes, drawn, styles[score.name])
    for axes, label in zip(panels, ("Training loss", f"Validation {APS[key]}"), strict=True):
        axes.set(xlabel="Thousands of samples", ylabel=label, xlim=(0, None), ylim=(0, None))
    return figure


def draw_all(rankings: Sequence[Ranking], models: Ranking, budgets: Sequence[float]) -> dict[str, Figure]:
    """Returns the figures, keyed by the suffixes of their files' names."""
    styles = figures.line_styles(score.name for score in models)
    charts = [{score.name: score.results for score in ranking} for ranking in rankings]
    drawn = {"": score_figure(rankings, styles), "_precision": figures.precision_figure(charts, styles)}
    drawn["_recall"] = figures.recall_figure(charts, styles, budgets)
    if trained := [score for score in models if score.seeds[0].run]:
        drawn["_learning"] = learning_figure(trained, styles)
    return drawn
