from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@click.argument("runs", type=options.PATH, nargs=-1, required=True, metavar="RUN...")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="For the files. Default: a new folder under runs/.")
@click.option(
    "--budget",
    "budgets",
    type=float,
    multiple=True,
    metavar="SECONDS",
    help="Compare recall at this many seconds of false boxes a minute. Repeat for several. Default: 0.1, 1 and 10.",
)
def compare(runs: tuple[Path, ...], out: Path | None, budgets: tuple[float, ...]) -> None:
    """Tabulate and plot scores that `eval` has saved.

    RUN is a run's folder, a report's folder, a result.json, or weights or predictions that have been scored.
    """
    from yolomg.core.locations import new_run
    from yolomg.evaluation.compare import api as compare
    from yolomg.evaluation.metrics.alarms import BUDGETS

    comparison = compare.compare(*runs, budgets=budgets or BUDGETS)
    click.echo(str(comparison))
    comparison.save(out := out or new_run("compare"))
    click.echo(f"\nWrote {out / 'compare.png'}, and compare_recall.png, compare.md and compare.csv beside it.")
    if comparison.grid:
        click.echo("The table of models against datasets is there too, as compare_table.md, .csv and .tex.")
