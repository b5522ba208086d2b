from pathlib import Path
from typing import Any

import click

from yolomg.cli import options
from yolomg.cli.help_pages import OrderedGroup, examples
from yolomg.core.errors import CacheError


@click.group(cls=OrderedGroup, epilog=examples("yolomg cache info cache/ard100"))
def cache() -> None:
    """Inspect, verify, stage, export, restore and tidy a cache."""


@cache.command(epilog=examples("yolomg cache info cache/ard100"))
@options.cache_folder
def info(folder: Path) -> None:
    """Show the videos, splits and motion recipes."""
    from yolomg.cache.format.layout import Layout
    from yolomg.cache.maintenance.info import describe_cache

    click.echo(str(describe_cache(Layout.open(folder))))


@cache.command(epilog=examples("yolomg cache verify cache/ard100"))
@options.cache_folder
def verify(folder: Path) -> None:
    """Check every byte, and mark bad files for the next build."""
    from rich.filesize import decimal

    from yolomg.cache.format.layout import Layout, dataset_in
    from yolomg.cache.maintenance.verify import verify_cache

    result = verify_cache(layout := Layout.open(folder))
    if result.problems:
        is_a_copy = (dataset := dataset_in(layout.root)) and dataset.staged_from
        rebuild = "Run `yolomg motionmaps` as before, with the same recipe and stride, to rebuild just those."
        raise CacheError(
            f"{len(result.problems)} file(s) are damaged or missing:\n"
            + "".join(f"{path}: {cause}\n" for path, cause in result.problems.items())
            + ("Run `yolomg cache stage` as before, to copy just those again." if is_a_copy else rebuild)
            + ("" if result.marked else " As they could not be marked, first verify as a user who may write here.")
        )
    click.echo(f"{folder} is sound: {result.files:,} files, {decimal(result.bytes)}.")


@cache.command(epilog=examples("yolomg cache preview cache/ard100 --out preview.png"))
@options.cache_folder
@click.option("--video", metavar="NAME", help="Show this video. Default: the first with a target.")
@click.option("--frame", type=int, metavar="N", help="Show this frame, counting from 0. Default: one with a target.")
@options.motion
@click.option(
    "--out",
    type=options.FILE,
    default="preview.png",
    metavar="FILE",
    help="Write the picture here. Default: preview.png.",
)
def preview(folder: Path, video: str | None, frame: int | None, motion: str | None, out: Path) -> None:
    """Draw a frame, its map, its boxes and a zoom on the target."""
    from yolomg.cache.maintenance import preview
    from yolomg.cache.reader import open_cache
    from yolomg.core import pictures
    from yolomg.core.files import replacing

    clip, number = preview.choose_frame(open_cache(folder, motion), video, frame)
    with replacing(out.parent, [out.name]) as drafts:
        pictures.save(preview.preview(clip, number), drafts / out.name)
    click.echo(f"{clip.name}, frame {number}: {out}")


@cache.command(
    epilog=examples(
        "yolomg cache stage cache/ard100 /scratch/ard100", "yolomg cache stage cache/ard100 s3://bucket/ard100"
    )
)
@click.argument("source", metavar="DIR_OR_URL")
@click.argument("destination", metavar="DIR_OR_URL")
@options.motion
@click.option("--split", "splits", multiple=True, metavar="NAME", help="Copy only these splits. Default: every video.")
@click.option("--take-over", is_flag=True, help="Replace published labels even if this cache has never seen them.")
def stage(source: str, destination: str, motion: str | None, splits: tuple[str, ...], take_over: bool) -> None:
    """Copy the frames and one set of maps to a node's own disk, or to or from object storage.

    Either end may be a URL such as s3://bucket/ard100. S3 needs the extra `s3`, and takes the usual AWS credentials
    and AWS_ENDPOINT_URL. Run it again to resume, or to move what has changed.
    """
    from rich.filesize import decimal

    from yolomg.cache.reader import open_cache
    from yolomg.cache.transfer import staging
    from yolomg.cache.transfer.publishing import publish
    from yolomg.cache.transfer.sources import BucketSource, FolderSource, open_published
    from yolomg.core.urls import is_url

    if is_url(source) and is_url(destination):
        raise click.UsageError("One end must be a folder. Stage into one, and publish that.")
    if take_over and not is_url(destination):
        raise click.UsageError("--take-over is for publishing to a URL.")
    if is_url(destination):
        moved = publish(open_cache(source, motion), destination, splits, take_over)
    else:
        origin = (
            BucketSource(*open_published(source), motion)
            if is_url(source)
            else FolderSource(open_cache(source, motion))
        )
        moved = staging.stage(origin, Path(destination), splits)
    if is_url(source) or is_url(destination):
        click.echo(f"Moved {len(moved):,} file(s), {decimal(sum(moved))}.")
    click.echo(f"{'Published' if is_url(destination) else 'Staged'} and verified. Use it with --cache {destination}")


@cache.command(epilog=examples("yolomg cache export cache/ard100 exported --format yolo --stride 10"))
@options.cache_folder
@click.argument("out", type=options.FOLDER)
@click.option(
    "--format", type=click.Choice(["yolo", "coco"], False), required=True, help="Write the labels in this format."
)
@click.option(
    "--stride", type=options.POSITIVE, default=1, metavar="N", help="Export only every Nth frame. Default: all."
)
@click.option("--split", "splits", multiple=True, metavar="NAME", help="Export only these splits. Default: all.")
@click.option("--maps", is_flag=True, help="Also write the motion maps, as PNG.")
@click.option("--motion", metavar="NAME", help="Also write this set of maps, if the cache has several.")
@options.jobs
def export(folder: Path, out: Path, **settings: Any) -> None:
    """Write JPEG frames, labels and splits for another detector."""
    from yolomg.cache.export import export_cache

    click.echo(f"Exported: {export_cache(folder, out, **settings)}")


@cache.command(epilog=examples("yolomg cache history cache/ard100"))
@options.cache_folder
def history(folder: Path) -> None:
    """List the earlier labels and splits."""
    from yolomg.cache.catalogue.history import describe_history
    from yolomg.cache.format.layout import Layout

    click.echo(describe_history(Layout.open(folder)))


@cache.command(epilog=examples("yolomg cache restore cache/ard100 STATE"))
@options.cache_folder
@click.argument("state")
def restore(folder: Path, state: str) -> None:
    """Bring back earlier labels and splits. STATE is a name that `history` lists."""
    from yolomg.cache.catalogue.history import restore
    from yolomg.cache.format.layout import Layout

    click.echo(restore(Layout.open(folder), state))


@cache.command(epilog=examples("yolomg cache remove cache/ard100 --leftovers"))
@options.cache_folder
@click.option("--motion", "--recipe", metavar="NAME", help="Delete this set of maps.")
@click.option(
    "--leftovers", is_flag=True, help="Delete the files of killed builds, and data replaced over 30 days ago."
)
@click.option("--recent", is_flag=True, help="With --leftovers, also delete unused data replaced over an hour ago.")
def remove(folder: Path, motion: str | None, leftovers: bool, recent: bool) -> None:
    """Delete a set of motion maps, or files that the cache no longer uses."""
    from rich.filesize import decimal

    from yolomg.cache.format.layout import Layout
    from yolomg.cache.maintenance import remove

    if not motion and not leftovers:
        raise click.UsageError("Say what to delete: --motion NAME or --leftovers.")
    if recent and not leftovers:
        raise click.UsageError("--recent has no effect without --leftovers.")
    layout = Layout.open(folder)
    freed = remove.delete(remove.recipe_files(layout, motion)) if motion else 0
    freed += remove.delete(remove.leftovers(layout, recent)) if leftovers else 0
    click.echo(f"Freed {decimal(freed)}.")
    if leftovers and (kept := remove.describe_recent(layout)):
        click.echo(kept)
