"""Draws the race: python chart.py FOLDER PICTURE

FOLDER holds scores.json and frame_rates.json. It is the race's own, or measured/ for the figures in the docs.
"""

import json
import sys
from pathlib import Path

from contenders import OURS, TITLES
from frame_rate import frame_rates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = {"yolo-tiles": "#D55E00", "yolo-frames": "#E69F00", "lite": "#009E73"}


def against_minutes(axes: Axes, scores: dict) -> None:
    for name, title in TITLES.items():
        minutes, aps = ([snapshot[key] for snapshot in scores[name]["snapshots"]] for key in ("minutes", "ap50"))
        axes.plot(minutes, aps, "o-" if name in OURS else "s-", color=COLOURS[name], label=title, clip_on=False)
    axes.set(xlabel="Minutes of training on one core", ylabel="AP50 on Halmstad's test split", xlim=(0, None))


def against_frame_rate(axes: Axes, scores: dict, measured: dict) -> None:
    rates = frame_rates(measured)
    for name, (alone, with_map) in rates.items():
        ap, colour = scores[name]["snapshots"][-1]["ap50"], COLOURS[name]
        if name in OURS:
            axes.plot([with_map, alone], [ap, ap], "o-", color=colour, markerfacecolor="white", markevery=[1])
        axes.plot(with_map, ap, "o" if name in OURS else "s", color=colour, clip_on=False)
    axes.plot([], [], "o", color="grey", markerfacecolor="white", label="ours without the time for the map")
    threads = "one core" if measured["threads"] == 1 else f"{measured['threads']} cores"
    fastest = max(alone for alone, _ in rates.values())
    axes.set(xlabel=f"Whole 1080p frames a second on {threads}, ONNX Runtime", xlim=(0, 1.1 * fastest))


if __name__ == "__main__":
    scores, measured = (json.loads(Path(sys.argv[1], name).read_text()) for name in ("scores.json", "frame_rates.json"))
    figure = Figure(figsize=(10, 4.3), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    against_minutes(left, scores)
    against_frame_rate(right, scores, measured)
    for axes in (left, right):
        axes.set_ylim(0, 1)
        axes.grid(alpha=0.3)
    figure.suptitle("All trained from scratch: YOLO26n had no COCO weights", fontsize=10)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(sys.argv[2], dpi=90)
