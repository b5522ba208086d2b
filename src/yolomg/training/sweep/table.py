"""A sweep's results so far, as Markdown, CSV and a plot."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from yolomg.core.files import write_atomically
from yolomg.core.spreadsheets import as_text
from yolomg.evaluation.result import Result
from yolomg.training.sweep.plan import Job, Sweep, Variant

MEASURES = {"precision": "Precision", "recall": "Recall", "ap50": "AP50", "ap50_95": "AP50-95"}


class Line(NamedTuple):
    variant: Variant
    results: list[Result]

    def values(self, key: str) -> list[float]:
        return [getattr(result, key) for result in self.results]

    def summary(self, key: str) -> tuple[float | None, float | None]:
        """The mean, and the sample standard deviation over seeds."""
        values = self.values(key)
        return float(np.mean(values)) if values else None, float(np.std(values, ddof=1)) if values[1:] else None

    @property
    def scored_on(self) -> str:
        if not self.results:
            return "not run yet"
        seen = ", with videos that were trained on" if self.results[0].trained_videos else ""
        return f"{self.results[0].split_title}, stride {self.results[0].stride}{seen}"


def gather(sweep: Sweep, jobs: Sequence[Job]) -> list[Line]:
    files = [(job.variant, job.report / "result.json") for job in jobs if job.report]
    return [
        Line(variant, [Result.read(path) for owner, path in files if owner is variant and path.exists()])
        for variant in sweep.variants
    ]


def markdown(lines: Sequence[Line], extras: list[str], heading: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\|<>\[\]`*_&])", r"\\\1", " ".join(text.split()))

    def cell(mean: float | None, spread: float | None) -> str:
        return "" if mean is None else f"{mean:.3f}" + ("" if spread is None else f" ± {spread:.3f}")

    header = ["Variant", "Scored on", "Seeds", *MEASURES.values(), *extras]
    rows = [
        [
            *(line.variant.name, line.scored_on, str(len(line.results))),
            *(cell(*line.summary(key)) for key in MEASURES),
            *(line.variant.beside.get(extra, "") for extra in extras),
        ]
        for line in lines
    ]
    body = "".join(f"| {' | '.join(map(escaped, row))} |\n" for row in (header, ["---"] * len(header), *rows))
    return f"{escaped(heading)}\n\n{body}"


def spreadsheet(lines: Sequence[Line], extras: list[str], protocol: str) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    measures = [key + suffix for key in MEASURES for suffix in ("", "_spread")]
    writer.writerow(["variant", "scored_on", "protocol", "motion", "seeds", *measures, *map(as_text, extras)])
    for line in lines:
        maps = line.results[0].motion.name if line.results else ""
        numbers = (value if value is None else round(value, 5) for key in MEASURES for value in line.summary(key))
        beside = (as_text(line.variant.beside.get(extra, "")) for extra in extras)
        writer.writerow(
            [*map(as_text, (line.variant.name, line.scored_on, protocol, maps)), len(line.results), *numbers, *beside]
        )
    return text.getvalue()


def plot(lines: Sequence[Line], title: str) -> bytes:
    figure = Figure(figsize=(8, 1.5 + 0.45 * len(lines)), layout="constrained")
    axes = figure.subplots()
    for row, line in enumerate(lines):
        axes.barh(row, line.summary("ap50")[0] or 0, 0.6, color="lightsteelblue")
        axes.plot(line.values("ap50"), [row] * len(line.results), "o", color="navy", markersize=4)
    names = [line.variant.name + " (partial)" * any(line.values("partial")) for line in lines]
    axes.set_yticks(range(len(lines)), names, parse_math=False)
    axes.set(xlim=(0, 1), ylim=(len(lines) - 0.5, -0.5), xlabel="AP50: the mean, and each seed")
    figure.suptitle(title, parse_math=False, wrap=True, fontsize=10)
    axes.grid(axis="x", alpha=0.3)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()


def write_tables(sweep: Sweep, jobs: Sequence[Job], dataset: str, overrides: dict[str, str], out: Path) -> str:
    """Returns the Markdown."""
    lines = gather(sweep, jobs)
    extras = list(dict.fromkeys(extra for variant in sweep.variants for extra in variant.beside))
    recipes = ", ".join(dict.fromkeys(variant.recipe or sweep.recipe for variant in sweep.variants))
    settings = "".join(f", {key}={value}" for key, value in (sweep.train | overrides).items())
    how = f"Trained on {dataset} with {recipes}{settings} and '{sweep.maps}' maps; {sweep.protocol} protocol."
    spread = " Mean ± standard deviation over seeds." if sweep.seeds[1:] else ""
    text = markdown(lines, extras, f"{sweep.title} {how}{spread}")
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / "table.md", [text.encode()])
    write_atomically(out / "table.csv", [spreadsheet(lines, extras, sweep.protocol).encode()])
    write_atomically(out / "table.png", [plot(lines, f"{sweep.title}\n{how}".strip())])
    return text
