"""Writes the records that say what a cache holds, and takes a failed video out again."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.layout import DATASET, PROBE, VIDEO, Layout, names_in
from yolomg.cache.records import Record, read_if_sound
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.splits import resolve_splits
from yolomg.errors import InputError
from yolomg.preprocess.recipe import NamedRecipe
from yolomg.preprocess.tasks import Video


def require_same_dataset(layout: Layout, dataset: Dataset) -> None:
    """Bare videos may join other bare videos, but must not replace a dataset's labels and splits."""
    cached = read_if_sound(layout.root / DATASET)
    if cached and cached["label_source"] and (cached["name"] != dataset.name or not dataset.descriptor.labels):
        raise InputError(
            f"{layout.root}: holds the labelled dataset '{cached['name']}', which {dataset.origin} does not describe. "
            "Name another folder with --cache."
        )


def write_dataset(layout: Layout, dataset: Dataset, failed: Iterable[str]) -> Record:
    """Splits still list the videos that `failed`, so that results on them show as partial."""
    descriptor, videos = dataset.descriptor, layout.videos()
    splits, subsets = resolve_splits(descriptor, sorted({*videos, *failed}))
    record = {
        "name": dataset.name,
        "classes": descriptor.classes,
        "videos": videos,
        "splits": splits,
        "subsets": subsets,
        "label_source": descriptor.labels and descriptor.labels.format,
        "data": str(dataset.data),
    }
    layout.write(layout.root / DATASET, record)
    return record


def write_recipe(layout: Layout, named: NamedRecipe) -> None:
    layout.write(layout.recipe(named.name), {"key": named.recipe.key, "settings": named.recipe.model_dump()})


@dataclass(frozen=True)
class Entry:
    """A video's place in the cache before this build touched it."""

    layout: Layout
    folder: Path
    names: list[str]
    records: dict[str, Record | None]

    def restore(self) -> None:
        for name in set(names_in(self.folder)) - {*self.names, *self.records}:
            shutil.rmtree(self.folder / name, ignore_errors=True)
        for name, record in self.records.items():
            if record:
                self.layout.write(self.folder / name, record)
        if not self.records[VIDEO]:
            shutil.rmtree(self.folder, ignore_errors=True)


def enter_video(layout: Layout, video: Video, record: Record) -> Entry:
    """Point the cache at this content before building it, so that older content is not served meanwhile."""
    folder = layout.video(video.name)
    before = Entry(layout, folder, names_in(folder), {name: read_if_sound(folder / name) for name in (PROBE, VIDEO)})
    layout.write(folder / PROBE, video.to_record())
    layout.write(folder / VIDEO, record)
    return before
