"""Writes the records that say what a cache holds, and takes a failed video out again."""

import os
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.catalogue import history
from yolomg.cache.catalogue.classes import STALE_CAUSE, is_stale, with_classes_of
from yolomg.cache.catalogue.history import CacheState
from yolomg.cache.format.layout import DATASET, FRAMES, PROBE, RECORD, VIDEO, Layout, dataset_in, names_in
from yolomg.cache.format.schema import FORMAT_VERSION, ClipRecord, ProbeRecord, RecipeRecord
from yolomg.core.console import say
from yolomg.core.errors import InputError, listing
from yolomg.core.files import make_folder, write_atomically
from yolomg.motion.recipe import NamedRecipe, as_options
from yolomg.preprocess.probe.inventory import Inventory, as_scanned
from yolomg.preprocess.probe.probing import Video
from yolomg.video.stretches import in_words


def name_recipe(layout: Layout, named: NamedRecipe) -> str:
    """Records a recipe, and returns its name in the cache: a longer one if its own already means other settings.

    A name goes with its settings, so maps that an earlier algorithm or cue made give way, and take a longer one.
    """
    name, key = named.name, named.recipe.key
    settings = named.recipe.model_dump()

    def gives_way(taken: RecipeRecord) -> bool:
        is_edited = named.recipe.source and as_options(taken.settings) == as_options(settings)
        return taken.key in named.recipe.keys_ever or bool(is_edited)

    while (taken := RecipeRecord.read_if_sound(layout.recipe(name))) and not gives_way(taken):
        name = f"{name}-{key[:6]}"
    if name != named.name:
        say(f"'{named.name}' means other settings in this cache. These maps are called '{name}': use motion={name}.")
    if taken and taken.key != key:
        layout.write(layout.recipe(outdated := f"{name}-{taken.key[:6]}"), taken)
        maker = "version of the cue" if named.recipe.source else "algorithm"
        say(f"An earlier {maker} made the '{name}' maps in this cache. Those are now called '{outdated}'.")
    if not taken or taken.key != key:
        layout.write(layout.recipe(name), RecipeRecord(key=key, settings=settings))
    return name


def link_arrays(layout: Layout, source: Path, target: Path) -> None:
    """Gives a renamed video its arrays, and leaves them in place for whoever is reading them."""
    for array in names_in(source):
        make_folder(target / array, layout.root)
        for name in sorted(names_in(source / array), key=RECORD.__eq__):
            try:
                os.link(source / array / name, target / array / name)
            except FileExistsError:
                continue
            except OSError:  # Not every file system has hard links.
                write_atomically(target / array / name, [(source / array / name).read_bytes()], layout.root)


@dataclass(frozen=True)
class VideoBackup:
    """A video's place in the cache before this build touched it."""

    layout: Layout
    video: str
    names: list[str]
    probe: ProbeRecord | None
    record: ClipRecord | None

    def restore(self) -> None:
        """Puts back the version of the video that was whole, or takes the video out if there was none."""
        layout, folder = self.layout, self.layout.video(self.video)
        if not self.record or not layout.source(self.video, self.record.source).strides(FRAMES):
            shutil.rmtree(folder, ignore_errors=True)
            return
        for name in set(names_in(folder)) - {*self.names, PROBE, VIDEO}:
            shutil.rmtree(folder / name, ignore_errors=True)
        if self.probe:
            layout.write(folder / PROBE, self.probe)
        layout.write(folder / VIDEO, self.record)


def enter_video(layout: Layout, video: Video, record: ClipRecord, cached_as: str | None = None) -> VideoBackup:
    """Points the cache at this content before building it, so that older content is not served meanwhile."""
    folder = layout.video(video.name)
    stored = ClipRecord.read_if_sound(folder / VIDEO)
    before = VideoBackup(layout, video.name, names_in(folder), layout.probe(video.name), stored)
    if cached_as and cached_as != video.name:
        link_arrays(layout, layout.video(cached_as) / video.source, folder / video.source)
    layout.write(folder / PROBE, video.to_record())
    layout.write(folder / VIDEO, record)
    return before


class Update:
    """Takes a cache's records to the `wanted` state, once the one that it replaces is in the history."""

    def __init__(self, layout: Layout, inventory: Inventory, wanted: CacheState) -> None:
        self.layout, self.inventory, self.now = layout, inventory, wanted
        # Writing a record that is damaged, or that another job's first build has not reached, changes nothing.
        dataset = inventory.dataset or wanted.dataset
        expected = {name: record for name, record in wanted.videos.items() if name in dataset.videos}
        self.before = CacheState(dataset, expected | inventory.cached)
        self.backups: dict[str, VideoBackup] = {}

    def changes(self) -> list[str]:
        return history.changes(self.before, self.now)

    def notes(self) -> list[str]:
        notes = []
        if renamed := [f"{old} is now {new}" for old, new in self.inventory.renamed.items() if new in self.backups]:
            notes.append(f"Recognised by their content: {listing(renamed)}.")
        if lines := self.changes():
            undo = f"To undo that, run `yolomg cache restore {shlex.quote(str(self.layout.root))} {self.before.name}`."
            notes.append("\n".join(["The cache now has", *lines, undo]))
        notes += [
            f"WARNING: {video.path} is damaged. Its frames {in_words(lost)} are lost, and neither stored nor labelled."
            for video in self.inventory.videos.values()
            if (lost := video.timeline.reading.get("lost"))
        ]
        dataset = self.now.dataset
        videos = {name: with_classes_of(dataset, video, self.layout) for name, video in self.now.videos.items()}
        if stale := [name for name, video in videos.items() if is_stale(video, dataset)]:
            notes.append(
                f"WARNING: the labels of {listing(stale)} {STALE_CAUSE}. "
                "Training and `eval` refuse them until a build finds those videos with their labels."
            )
        if self.backups and self.layout.version < FORMAT_VERSION:
            notes.append(f"The cache is now of format version {FORMAT_VERSION}, which older releases do not open.")
        return notes

    def write(self) -> None:
        """Writes the records of the inventory's videos, and then the dataset's. A guest with none writes nothing."""
        layout, inventory = self.layout, self.inventory
        if not inventory.records:
            return
        stored = dataset_in(layout.root)
        if stored and stored.data not in (self.before.dataset.data, self.now.dataset.data):
            raise InputError(f"{layout.root}: has just been built from {stored.data}. Run again.")
        layout.upgrade()
        if self.changes():
            history.save_to_history(layout, self.before)
        for name, record in inventory.records.items():
            self.backups[name] = enter_video(layout, inventory.videos[name], record, inventory.cached_as.get(name))
        layout.write(layout.root / DATASET, self.now.dataset)

    def revise(self, video: Video, is_alone: bool) -> None:
        """Enters a video again after it has been scanned. `is_alone` says that no other job builds it."""
        layout, inventory, name = self.layout, self.inventory, video.name
        abandoned, backup = inventory.videos[name].source, self.backups[name]
        inventory.videos[name] = video
        self.now.videos[name] = inventory.records[name] = as_scanned(inventory.records[name], video)
        if name not in inventory.cached and name in self.before.videos:
            self.before.videos[name] = inventory.records[name]
        if self.changes():
            history.save_to_history(layout, self.before)
        enter_video(layout, video, inventory.records[name])
        if is_alone and abandoned not in (video.source, *backup.names):
            shutil.rmtree(layout.video(name) / abandoned, ignore_errors=True)

    def take_back(self, failed: Iterable[str]) -> None:
        """Leaves the cache as if these videos had never been offered."""
        if not (failed := self.backups.keys() & set(failed)):
            return
        was_kept = bool(self.changes())
        for name in failed:
            self.backups[name].restore()
        dropped = {*self.now.dataset.dropped, *failed.intersection(self.before.dataset.dropped)}
        dropped -= {old for old, new in self.inventory.renamed.items() if new in failed}
        record = self.now.dataset.replace(videos=[], dropped=sorted(dropped))
        self.layout.write(self.layout.root / DATASET, record.replace(videos=self.layout.videos(record)))
        self.now = history.current_state(self.layout)
        if was_kept and not self.changes():
            self.layout.earlier_state(self.before.name).unlink(missing_ok=True)
