"""The lines that a build ends with."""

from pathlib import Path

from rich.filesize import decimal

from yolomg.core.console import duration
from yolomg.motion.alignment import describe_outcomes
from yolomg.preprocess.build import BuildReport


def summary(report: BuildReport, cache: Path, recipes: list[str]) -> str:
    lines = list(report.notes)
    if report.built_frames:
        speed = report.built_frames / report.seconds
        lines.append(f"Built {report.built_frames:,} frames in {duration(report.seconds)}: {speed:.0f} a second.")
    elif report.videos or report.unfinished:
        lines.append("Nothing to build: the frames and maps were up to date.")
    if report.videos:
        lines += [
            f"{cache}: {report.videos} video(s), {report.frames:,} frames, {decimal(report.bytes)} "
            f"with motion={', '.join(recipes)}.",
            describe_outcomes(report.outcomes),
        ]
    if report.unfinished:
        lines.append(f"{report.unfinished} video(s) wait for other shards. The last job to end completes them.")
    return "\n".join(lines)
