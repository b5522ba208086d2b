"""`yolomg motionmaps`: brings a cache up to date with a dataset."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator
from rich.filesize import decimal

from yolomg.cache.layout import Layout
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.core.files import sweep_temporaries
from yolomg.core.settings import Settings
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.splits import split_notes
from yolomg.motion.recipe import NamedRecipe
from yolomg.preprocess import catalogue, plan
from yolomg.preprocess.engines import Engine, WorkerDied, open_engine
from yolomg.preprocess.estimate import require_room
from yolomg.preprocess.inventory import Inventory, take_inventory
from yolomg.preprocess.progress import following
from yolomg.preprocess.report import BuildReport
from yolomg.preprocess.tasks import build_shards


class BuildOptions(Settings):
    stride: int = Field(1, ge=1)
    format: Literal["zarr", "hdf5"] | None = None
    lossless: bool | None = None
    jobs: int | None = Field(None, ge=1)
    shard: tuple[int, int] = (0, 1)
    scheduler: str | None = Field(None, min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 <= self.shard[0] < self.shard[1]:
            raise ValueError("shard is (I, N) with I from 0 to N-1, such as (0, 4).")
        if self.jobs and self.scheduler:
            raise ValueError("--jobs has no effect with --scheduler, whose workers are all used. Leave one out.")
        return self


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


def build_cache(dataset: Dataset, root: Path, recipes: Sequence[NamedRecipe], options: BuildOptions) -> BuildReport:
    """Does only the missing work. A bad video is reported and left out, and the others are built."""
    started = time.perf_counter()
    layout = Layout.for_building(root.absolute(), options.format, options.lossless)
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
    report = BuildReport(list(inventory.failures.values()), notes, [named.name for named in recipes])
    report.tally([array for array in arrays if array.video.name in inventory.videos])
    for folder in (layout.root, layout.root / "recipes", *map(layout.video, inventory.videos)):
        sweep_temporaries(folder)
    report.built_frames = sum(piece.frames for piece in pieces if piece.video.name in inventory.videos)
    report.seconds = time.perf_counter() - started
    return report
