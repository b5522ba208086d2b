from pathlib import Path

import click

from yolomg.cli import options
from yolomg.core.errors import InputError


@click.command()
@click.argument("dataset")
@options.data
@options.cache("$YOLOMG_CACHE/<name>, else cache/<name>")
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    default=["default"],
    metavar="NAME",
    help="default, paper or a YAML file. Repeat it to build several in one pass.",
)
@options.overrides
@options.jobs
@click.option("--stride", type=options.POSITIVE, default=1, metavar="N", help="Store every Nth frame.")
@click.option("--format", "store", type=click.Choice(["zarr", "hdf5"], False), help="Of a new cache. Default: zarr.")
@click.option("--lossless", is_flag=True, default=None, help="Store a new cache's frames exactly, not as JPEG.")
@options.shard
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
def motionmaps(
    dataset: str,
    data: Path | None,
    cache: Path | None,
    recipes: tuple[str, ...],
    overrides: tuple[str, ...],
    jobs: int | None,
    stride: int,
    store: str | None,
    lossless: bool | None,
    shard: tuple[int, int],
    scheduler: str | None,
) -> None:
    """Cache a dataset's frames, motion maps and labels.

    DATASET is a built-in name such as ard100 or nps, a descriptor file, or a video or folder of videos.
    """
    from yolomg.core.console import say
    from yolomg.core.settings import parse_overrides
    from yolomg.motion.recipe import load_motion_recipe
    from yolomg.preprocess.build import BuildOptions, build_cache
    from yolomg.preprocess.locate import dataset_and_cache
    from yolomg.preprocess.summary import summary

    named = [load_motion_recipe(recipe, parse_overrides(overrides)) for recipe in recipes]
    found, cache = dataset_and_cache(dataset, data, cache)
    report = build_cache(found, cache, named, BuildOptions(stride, store, lossless, jobs, shard, scheduler))
    say(summary(report, cache, [recipe.name for recipe in named]))
    if report.failures:
        raise InputError(f"{len(report.failures)} video(s) were not built:\n" + "\n".join(report.failures))
