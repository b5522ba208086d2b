"""Writes the records that say what a cache holds, and takes a failed video out again."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.layout import DATASET, FRAMES, PROBE, VIDEO, Layout, names_in, strides_in
from yolomg.cache.records import Record, read_if_sound
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.splits import Groups, require_no_leak, resolve_splits
from yolomg.motion.recipe import NamedRecipe
from yolomg.preprocess.inventory import Inventory
from yolomg.preprocess.tasks import Video


def require_same_dataset(layout: Layout, dataset: Dataset) -> None:
    """Bare videos may join other bare videos, but must not replace a dataset's labels and splits."""
    cached = read_if_sound(layout.root / DATASET)
    if cached and cached["label_source"] and (cached["name"] != dataset.name or not dataset.descriptor.label_source):
        raise InputError(
            f"{layout.root}: holds the labelled dataset '{cached['name']}', which {dataset.origin} does not describe. "
            "Name another folder with --cache."
        )


def splits_for(layout: Layout, dataset: Dataset, inventory: Inventory) -> tuple[Groups, Groups]:
    """Of the videos found and those already cached. Failed ones stay listed, so that results show as partial."""
    cached = {
        name: read_if_sound(layout.video(name) / VIDEO) for name in layout.videos() if name not in inventory.records
    }
    splits, subsets = resolve_splits(dataset.descriptor, sorted({*cached, *inventory.records, *inventory.failures}))
    sources = {name: record["source"] for name, record in (cached | inventory.records).items() if record}
    require_no_leak(splits, sources, dataset.origin)
    return splits, subsets


def write_dataset(layout: Layout, dataset: Dataset, splits: Groups, subsets: Groups) -> Record:
    descriptor, videos = dataset.descriptor, layout.videos()
    record = {
        "name": dataset.name,
        "classes": descriptor.classes,
        "videos": videos,
        "splits": splits,
        "subsets": subsets,
        "label_source": descriptor.label_source,
        "label_rules": descriptor.label_rules,
        "data": str(dataset.data),
        "patterns": descriptor.videos,
    }
    layout.write(layout.root / DATASET, record)
    return record


def write_recipe(layout: Layout, named: NamedRecipe) -> None:
    """If the name stood for other settings, those maps stay usable under a longer name: runs may rest on them."""
    old = read_if_sound(layout.recipe(named.name))
    if old and old["key"] != named.recipe.key:
        layout.write(layout.recipe(kept := f"{named.name}-{old['key'][:6]}"), old)
        say(f"'{named.name}' had other settings in this cache. Those maps are now called '{kept}'.")
    layout.write(layout.recipe(named.name), {"key": named.recipe.key, "settings": named.recipe.model_dump()})


@dataclass(frozen=True)
class Entry:
    """A video's place in the cache before this build touched it."""

    layout: Layout
    folder: Path
    names: list[str]
    records: dict[str, Record | None]

    def restore(self) -> None:
        """Back to the version that was whole, or out of the cache if there was none."""
        record = self.records[VIDEO]
        if not record or not strides_in(self.folder / record["source"], FRAMES):
            shutil.rmtree(self.folder, ignore_errors=True)
            return
        for name in set(names_in(self.folder)) - {*self.names, *self.records}:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for name, record in self.records.items():
            if record:
                self.layout.write(self.folder / name, record)


def enter_video(layout: Layout, video: Video, record: Record) -> Entry:
    """Point the cache at this content before building it, so that older content is not served meanwhile."""
    folder = layout.video(video.name)
    before = Entry(layout, folder, names_in(folder), {name: read_if_sound(folder / name) for name in (PROBE, VIDEO)})
    layout.write(folder / PROBE, video.to_record())
    layout.write(folder / VIDEO, record)
    return before
