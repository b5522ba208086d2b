"""Recall against false alarms a minute, for one result or several."""

import io
from collections.abc import Sequence
from typing import Literal, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from yolomg.evaluation.metrics.alarms import MOST_BUDGET, RecallCurve

LINEAR_BELOW = 0.1
"""The scale is logarithmic above this, so that it has room for no false alarms at all."""
DASHES: Sequence[Literal["-", "--", ":"]] = ("-", "--", ":")
"""So that two curves that coincide both show."""


class RecallChart(NamedTuple):
    title: str
    curves: Sequence[tuple[str, RecallCurve]]
    budgets: Sequence[float]


def draw_curve(axes: Axes, alarms: list[float], curve: RecallCurve, colour: str, dashes: str) -> None:
    """In steps, since no threshold gives a point between two others."""
    axes.step(alarms, curve.recall, where="post", color=colour, linestyle=dashes)
    axes.plot(alarms[curve.at_threshold], curve.recall[curve.at_threshold], "o", color=colour)
    if curve.ends_before(MOST_BUDGET):
        axes.plot(alarms[-1], curve.recall[-1], "x", color=colour, markersize=10)


def finish_panel(axes: Axes, label: str) -> None:
    axes.set_xscale("symlog", linthresh=LINEAR_BELOW, linscale=0.5)
    axes.xaxis.set_major_formatter("{x:g}")
    right = 1.5 * max(axes.dataLim.x1, 10)
    axes.set(xlabel=label, ylabel="Recall", xlim=(-LINEAR_BELOW / 8, right), ylim=(-0.02, 1.02))
    axes.grid(alpha=0.3)


def plot_recall(charts: Sequence[RecallChart]) -> bytes:
    """A PNG, with a row for each chart. False tracks have a panel if any curve counts them."""
    heights = [4.6 + 0.22 * len(chart.curves) for chart in charts]
    figure = Figure(figsize=(10, sum(heights)), layout="constrained")
    parts = figure.subfigures(len(charts), squeeze=False, height_ratios=heights)[:, 0]
    for part, (title, curves, budgets) in zip(parts, charts, strict=True):
        has_tracks = any(curve.false_tracks_per_minute for _, curve in curves)
        panels, keys = part.subplots(1, 1 + has_tracks, squeeze=False)[0], []
        for count, (name, curve) in enumerate(curves):
            colour, dashes = f"C{count}", DASHES[count % len(DASHES)]
            draw_curve(panels[0], curve.false_box_seconds_per_minute, curve, colour, dashes)
            if curve.false_tracks_per_minute:
                draw_curve(panels[1], curve.false_tracks_per_minute, curve, colour, dashes)
            keys.append(Line2D([], [], color=colour, linestyle=dashes, label=name))
        for budget in budgets:
            panels[0].axvline(budget, color="grey", linewidth=0.8, zorder=1)
        labels = "False alarms, in box-seconds a minute", "False tracks a minute, however long each lasts"
        for axes, label in zip(panels, labels, strict=False):
            finish_panel(axes, label)
        marks = {"o": "at its own threshold", "x": "no fainter detections"}
        keys += [Line2D([], [], color="grey", linestyle="", marker=mark, label=text) for mark, text in marks.items()]
        for text in part.legend(handles=keys, loc="outside lower center", frameon=False).get_texts():
            text.set_parse_math(False)
        part.suptitle(title, parse_math=False, fontsize=10)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()
