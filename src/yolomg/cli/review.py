from pathlib import Path

import click

from yolomg.cli import options


@click.command()
@click.argument("results", type=options.FOLDER)
@click.option("--data", type=options.PATH, metavar="DIR", help="Where the videos are, if they have been moved.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 8731, or any that is free.")
def review(results: Path, data: Path | None, port: int | None) -> None:
    """Judge the tracks in a folder of RESULTS, on a page in your browser."""
    from yolomg.review.serving import serve

    serve(results, data, port)
