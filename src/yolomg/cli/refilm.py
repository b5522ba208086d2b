from pathlib import Path

import click

from yolomg.cli import options
from yolomg.cli.help_pages import examples


@click.command(epilog=examples("yolomg refilm cache/ard100 --out data/smaller --zoom 0.5"))
@click.argument("caches", metavar="DIR...", type=options.FOLDER, nargs=-1, required=True)
@click.option(
    "--out", type=options.FOLDER, required=True, metavar="DIR", help="Write the videos and their descriptor here."
)
@click.option("--videos", type=options.POSITIVE, default=96, metavar="N", help="Make N videos. Default: 96.")
@click.option(
    "--zoom",
    "zooms",
    type=click.FloatRange(0.1, 4),
    multiple=True,
    metavar="FACTOR",
    help="Only resize the frames, and keep their labels. Repeat it for a choice of sizes.",
)
@click.option("--plant", is_flag=True, help="Draw drones and other things into the videos, and label the drones.")
def refilm(caches: tuple[Path, ...], out: Path, videos: int, zooms: tuple[float, ...], plant: bool) -> None:
    """Film cached footage again: through a rolling camera, resized or with drones.

    Each DIR is a cache. Its footage must hold no target, unless it is only resized.
    """
    from yolomg.cache.reader import open_cache
    from yolomg.demo import refilm

    descriptor = refilm.refilm([open_cache(folder) for folder in caches], out, videos, zooms, plant)
    click.echo(f"Wrote {videos} videos. Cache them with `yolomg motionmaps {descriptor}`.")
