"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)

data = click.option("--data", type=PATH, metavar="DIR", help="Where the videos and labels are.")
overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a recipe's setting.")
motion = click.option("--motion", metavar="NAME", help="Which of the cache's sets of maps.")
jobs = click.option("--jobs", type=POSITIVE, metavar="N", help="Workers. Default: the cores this job was given.")
cache_folder = click.argument("folder", type=PATH, metavar="DIR")


def cache(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--cache", type=PATH, metavar="DIR", help=f"The dataset's cache. Default: {default}.")


def cache_of(dataset: str | None) -> Path | None:
    """The default cache of a dataset, or of the name that its descriptor gives."""
    from yolomg.datasets.dataset import load_dataset
    from yolomg.locations import caches_folder

    if dataset is None:
        return None
    named = caches_folder() / dataset
    return named if named.name == dataset and named.is_dir() else caches_folder() / load_dataset(dataset).name
