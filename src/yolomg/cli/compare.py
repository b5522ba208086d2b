from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@click.argument("runs", type=options.PATH, nargs=-1, required=True, metavar="RUN...")
@click.option("--out", type=options.FOLDER, metavar="DIR", help="For the files. Default: a new folder under runs/.")
def compare(runs: tuple[Path, ...], out: Path | None) -> None:
    """Tabulate and plot scores that `eval` has saved.

    RUN is a run's folder, a report's folder, a result.json, or weights or predictions that have been scored.
    """
    from yolomg.core.locations import new_run
    from yolomg.evaluation.compare import api as compare

    comparison = compare.compare(*runs)
    click.echo(str(comparison))
    comparison.save(out := out or new_run("compare"))
    click.echo(f"\nWrote {out / 'compare.png'}, and compare.md and compare.csv beside it.")
