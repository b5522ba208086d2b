from pathlib import Path
from typing import Any

import click

from yolomg.cli import options
from yolomg.core.errors import InputError


@click.command()
@click.argument("name", metavar="SWEEP")
@options.cache("the only one there is")
@options.dataset
@options.data
@click.option("--recipe", metavar="NAME", help="A training recipe in place of the sweep's.")
@options.overrides
@click.option("--maps", metavar="NAME", help="A motion recipe in place of the sweep's.")
@click.option("--seeds", type=options.POSITIVE, metavar="N", help="Use seeds 0 to N-1 in place of the sweep's.")
@click.option("--split", metavar="NAME", help="A split in place of the sweep's.")
@click.option("--stride", type=options.POSITIVE, metavar="N", help="Score every Nth frame.")
@options.shard
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Default: runs/sweeps/<sweep>-<dataset>.")
def sweep(
    name: str,
    cache: Path | None,
    dataset: str | None,
    data: Path | None,
    overrides: tuple[str, ...],
    seeds: int | None,
    shard: tuple[int, int],
    out: Path | None,
    **changes: Any,
) -> None:
    """Train and score variants over seeds, into one table.

    SWEEP is a YAML file, or table2, table3, table4, table5 or alignment. Finished work is skipped.
    """
    from yolomg.core.console import say
    from yolomg.core.locations import RUNS, only_cache
    from yolomg.core.settings import parse_overrides
    from yolomg.training.sweep.plan import any_maps, plan_jobs, read_sweep
    from yolomg.training.sweep.run import run_jobs
    from yolomg.training.sweep.table import write_tables

    changes["seeds"], settings = seeds and list(range(seeds)), parse_overrides(overrides)
    planned, path = read_sweep(name, {key: value for key, value in changes.items() if value})
    opened = any_maps(cache or options.cache_of(dataset) or only_cache())
    out = out or RUNS / "sweeps" / f"{path.stem}-{opened.name}"
    jobs = plan_jobs(planned, path, opened, settings, out)
    problems = run_jobs(jobs, planned, opened, data, shard)
    say("\n" + write_tables(planned, jobs, opened.name, settings, out))
    say(f"table.md, table.csv, table.png and the runs: {out}")
    if problems:
        raise InputError("\n".join(problems))
