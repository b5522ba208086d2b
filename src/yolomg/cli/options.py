"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click

PATH = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)

data = click.option("--data", type=PATH, metavar="DIR", help="Where the videos and labels are.")
overrides = click.option("--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Change a recipe's setting.")
motion = click.option("--motion", metavar="NAME", help="Which of the cache's sets of maps.")
cache_folder = click.argument("folder", type=PATH, metavar="DIR")


def cache(default: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--cache", type=PATH, metavar="DIR", help=f"The dataset's cache. Default: {default}.")
