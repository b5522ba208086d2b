"""`yolomg motionmaps`: brings a cache up to date with a dataset."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from rich.filesize import decimal

from yolomg.cache.array import StoredArray
from yolomg.cache.layout import Layout
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.files import sweep_temporaries
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.splits import split_notes
from yolomg.motion.recipe import NamedRecipe
from yolomg.preprocess import catalogue, plan
from yolomg.preprocess.engines import Engine, WorkerDied, open_engine
from yolomg.preprocess.estimate import require_room
from yolomg.preprocess.inventory import Inventory, take_inventory
from yolomg.preprocess.progress import following
from yolomg.preprocess.tasks import build_shards


@dataclass(frozen=True)
class BuildOptions:
    stride: int = 1
    store: str | None = None
    lossless: bool | None = None
    jobs: int | None = None
    shard: tuple[int, int] = (0, 1)
    scheduler: str | None = None


@dataclass
class BuildReport:
    failures: list[str]
    notes: list[str]
    seconds: float = 0
    built_frames: int = 0
    videos: int = 0
    """Videos that are whole. The figures below are theirs."""
    frames: int = 0
    bytes: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    unfinished: int = 0


def run_pieces(pieces: list[plan.Piece], engine: Engine, inventory: Inventory) -> None:
    runs = plan.group_into_tasks(pieces, engine.workers)
    with following(runs, engine.workers):
        for position, outcome in engine.run(build_shards, [(plan.as_task(run),) for run in runs]):
            if isinstance(outcome, InputError):
                video = runs[position][0].video
                inventory.fail(video.name, video.path, outcome)
                if isinstance(outcome, WorkerDied):
                    inventory.interrupted.add(video.name)
            else:
                for writer in {array.writer for piece in runs[position] for array, _ in piece.shards}:
                    writer.finish()


def tally(arrays: Sequence[plan.Array], report: BuildReport) -> None:
    """Finish the arrays whose shards are all there, whoever built them, and count them."""
    unfinished = {array.video.name for array in arrays if not array.writer.finish()}
    frames: dict[str, int] = {}
    for array in (array for array in arrays if array.video.name not in unfinished):
        stored = StoredArray(array.writer.folder, array.writer.layout.store)
        frames[array.video.name] = min(frames.get(array.video.name, stored.tiling.rows), stored.tiling.rows)
        report.bytes += sum(stored.sizes.values())
        report.outcomes.update(stored.record.get("outcomes", {}))
    report.videos, report.frames, report.unfinished = len(frames), sum(frames.values()), len(unfinished)


def build_cache(dataset: Dataset, root: Path, recipes: Sequence[NamedRecipe], options: BuildOptions) -> BuildReport:
    """Does only the missing work. A bad video is reported and left out, and the others are built."""
    started = time.perf_counter()
    layout = Layout.for_building(root.absolute(), options.store, options.lossless)
    catalogue.require_same_dataset(layout, dataset)
    with open_engine(options.jobs, options.scheduler) as engine:
        inventory = take_inventory(dataset, layout, engine)
        if not inventory.videos:
            return BuildReport(list(inventory.failures.values()), inventory.notes)
        splits, subsets = catalogue.splits_for(layout, dataset, inventory)
        contents = [None, *{named.recipe.key: named.recipe for named in recipes}.values()]
        arrays = [
            plan.plan_array(layout, v, recipe, options.stride) for v in inventory.videos.values() for recipe in contents
        ]
        everything = plan.pieces_of(arrays)
        mine = plan.share_of(everything, *options.shard)
        if pieces := plan.still_missing(mine):
            frames = sum(piece.frames for piece in pieces)
            size = require_room(root, plan.still_missing(everything))  # Every job's share lands on one disk.
            say(f"{frames:,} frames to build into {root}: about {decimal(size)}, with {engine.workers} worker(s).")

        layout.create()
        entries = {
            name: catalogue.enter_video(layout, video, inventory.records[name])
            for name, video in inventory.videos.items()
        }
        for named in recipes:
            catalogue.write_recipe(layout, named)
        record = catalogue.write_dataset(layout, dataset, splits, subsets)

        if pieces:
            run_pieces(pieces, engine, inventory)
        # Finishing an array can find that a shard left by an earlier build is damaged.
        arrays = [array for array in arrays if array.video.name in inventory.videos]
        unfinished = {array.video.name for array in arrays if not array.writer.finish()}
        if again := plan.still_missing([piece for piece in mine if piece.video.name in unfinished]):
            run_pieces(again, engine, inventory)

    if options.shard[1] == 1:  # Other jobs of an array may still be writing there.
        for name in entries.keys() & inventory.failures.keys() - inventory.interrupted:
            entries[name].restore()
            record = catalogue.write_dataset(layout, dataset, splits, subsets)
    notes = inventory.notes + split_notes(record["splits"], set(record["videos"]))
    report = BuildReport(list(inventory.failures.values()), notes)
    tally([array for array in arrays if array.video.name in inventory.videos], report)
    for folder in (layout.root, layout.root / "recipes", *map(layout.video, inventory.videos)):
        sweep_temporaries(folder)
    report.built_frames = sum(piece.frames for piece in pieces if piece.video.name in inventory.videos)
    report.seconds = time.perf_counter() - started
    return report
