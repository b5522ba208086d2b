from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@options.cache_folder
@click.option("--out", type=options.FOLDER, required=True, metavar="DIR", help="For the videos and their descriptor.")
@click.option("--videos", type=options.POSITIVE, default=96, metavar="N", help="How many to make. Default: 96.")
def refilm(folder: Path, out: Path, videos: int) -> None:
    """Make backgrounds for planting, as a wide, rolling camera would see them.

    DIR is a cache of footage that holds no target.
    """
    from yolomg.cache.reader import open_cache
    from yolomg.demo import refilm

    descriptor = refilm.refilm(open_cache(folder), out, videos)
    click.echo(f"Wrote {videos} videos. Cache them with `yolomg motionmaps {descriptor}`.")
