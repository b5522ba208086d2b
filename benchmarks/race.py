"""Plots validation AP50 against wall time for finished runs: python benchmarks/race.py PLOT RUN...

Train each with the same `minutes` and `validations`, one after the other.
"""

import csv
import sys
from pathlib import Path

from matplotlib.figure import Figure

if __name__ == "__main__":
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for run in map(Path, sys.argv[2:]):
        rows = [row for row in csv.DictReader((run / "results.csv").read_text().splitlines()) if row["ap50"]]
        minutes, aps = [float(row["seconds"]) / 60 for row in rows], [float(row["ap50"]) for row in rows]
        axes.plot(minutes, aps, "o-", label=run.name)
        print(f"{run.name}: " + ", ".join(f"{ap:.3f} at {at:.1f} min" for at, ap in zip(minutes, aps, strict=True)))
    axes.set(xlabel="Minutes, with validation", ylabel="Validation AP50", xlim=(0, None), ylim=(-0.02, 1))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(sys.argv[1], dpi=90)
