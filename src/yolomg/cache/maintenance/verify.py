"""Reads every byte of a cache against its checksums."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from yolomg.cache.catalogue.history import EarlierState
from yolomg.cache.format.array import StoredArray
from yolomg.cache.format.layout import DAMAGED, DATASET, FRAMES, PROBE, RECORD, VIDEO, Layout, motion_array
from yolomg.cache.format.records import DamagedFile, Record
from yolomg.cache.format.schema import ArrayRecord, ClipRecord, DatasetRecord, ProbeRecord, RecipeRecord
from yolomg.cache.format.shard import ShardFile
from yolomg.cache.format.tiles import check_all
from yolomg.core.console import progress
from yolomg.core.files import retry_if_stale, write_atomically

READ_THREADS = 4
Kind = TypeVar("Kind", bound=Record)


@dataclass
class Verification:
    problems: dict[Path, str] = field(default_factory=dict)
    files: int = 0
    bytes: int = 0
    marked: bool = True

    def read(self, kind: type[Kind], path: Path) -> Kind | None:
        self.files += 1
        try:
            return kind.read(path)
        except DamagedFile as error:
            self.problems[path] = error.cause
            return None


@retry_if_stale
def verify_shard(shard: ShardFile) -> None:
    with shard.open() as file:
        for row in range(len(shard.tiling.frames_of(shard.shard))):
            check_all(file.tiles(file.entries(row).reshape(-1, 2)))


def damage_in(shard: ShardFile) -> DamagedFile | None:
    try:
        verify_shard(shard)
    except DamagedFile as error:
        return error
    return None


def array_folders(layout: Layout, result: Verification) -> Iterator[Path]:
    """Checks the records, and yields the folder of every array that they call for."""
    dataset = result.read(DatasetRecord, layout.root / DATASET)
    recipes = [result.read(RecipeRecord, layout.recipe(name)) for name in layout.recipe_names()]
    if not recipes:
        result.problems[layout.recipe("default")] = "missing, and there is no other motion recipe"
    for name in layout.earlier_state_names():
        if not result.read(EarlierState, path := layout.earlier_state(name)):
            result.problems[path] += ". No build can repair earlier labels: delete this file"
    arrays = [FRAMES, *sorted({motion_array(recipe.key) for recipe in recipes if recipe})]
    for name in layout.videos(dataset):
        result.read(ProbeRecord, layout.video(name) / PROBE)
        path, staged = layout.video(name) / VIDEO, dataset and dataset.records and dataset.records.get(name)
        stored = result.read(ClipRecord, path) if path.exists() or not staged else None  # Staging writes it last.
        if video := staged or stored:
            for array in arrays:
                yield from layout.source(name, video.source).folders(array)


def verify_cache(layout: Layout) -> Verification:
    """Marks each bad shard for the next build, where this user may write. It changes nothing else."""
    result, shards = Verification(), []
    for folder in array_folders(layout, result):
        if not result.read(ArrayRecord, folder / RECORD):
            continue
        array = StoredArray(folder, layout.store)
        shards += array.shards
        result.files += len(array.sizes)
        result.bytes += sum(array.sizes.values())
        for name in array.record.files:
            try:
                array.side_file(name)
            except DamagedFile as error:
                result.problems[error.path] = error.cause
    with ThreadPoolExecutor(READ_THREADS) as pool, progress("Verifying", len(shards), "files") as advance:
        for damage in pool.map(damage_in, shards):
            if damage:
                result.problems[damage.path] = damage.cause
            advance(1)
    for path in result.problems:
        if path.exists() and (path.parent / RECORD).exists():
            try:
                write_atomically(path.with_name(path.name + DAMAGED), [], layout.root)
            except OSError:
                result.marked = False
    return result
