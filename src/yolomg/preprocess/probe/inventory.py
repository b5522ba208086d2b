"""Probes each video of a dataset, reads its labels, and finds what the cache already holds of it."""

from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from yolomg.cache.format.layout import FRAMES, Layout, dataset_in
from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.core.engines import Engine
from yolomg.core.errors import InputError, listing
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.descriptor import Descriptor
from yolomg.datasets.labels.frame_numbers import VideoShape
from yolomg.datasets.labels.reader import read_dataset_labels
from yolomg.preprocess.probe.probing import GUESSES, Video, is_unchanged, probe_video, recognise
from yolomg.video.source import Recording
from yolomg.video.stretches import mask_of


@dataclass
class Inventory:
    videos: dict[str, Video] = field(default_factory=dict)
    records: dict[str, ClipRecord] = field(default_factory=dict)
    """What each video's record should say."""
    dataset: DatasetRecord | None = None
    """The cache's record of its dataset."""
    cached: dict[str, ClipRecord] = field(default_factory=dict)
    """The cache's records of its videos."""
    cached_as: dict[str, str] = field(default_factory=dict)
    """For each video whose footage is in the cache, its name there."""
    renamed: dict[str, str] = field(default_factory=dict)
    """This maps a video's name in the cache to the other name under which its footage was found."""
    failures: dict[str, str] = field(default_factory=dict)
    interrupted: set[str] = field(default_factory=set)
    """Videos that failed through no fault of their own."""
    to_scan: set[str] = field(default_factory=set)
    """Videos in which the build has met damage, so that they must be scanned and then built again."""
    notes: list[str] = field(default_factory=list)

    def fail(self, name: str, path: Path, error: Exception) -> None:
        self.videos.pop(name, None)
        self.records.pop(name, None)
        self.failures.setdefault(name, str(error) if path.stem in str(error) else f"{path}: {error}")

    def reject_if_it_replaces_an_intact_video(self, video: Video, layout: Layout) -> bool:
        """Fails a damaged video, if it would replace one of its name that the cache holds whole."""
        cached = self.cached.get(video.name)
        if "lost" not in video.timeline.reading or not cached or "lost" in cached.reading:
            return False
        is_whole = bool(layout.source(video.name, cached.source).strides(FRAMES))
        if is_worse := video.fingerprint not in cached.identities and is_whole:
            cause = f"{video.path}: damaged, so the cache keeps its whole {video.name}. To store both, rename this one."
            self.fail(video.name, video.path, InputError(cause))
        return is_worse

    def can_build(self, video: Video) -> bool:
        return video.name in self.videos and video.name not in self.to_scan

    def may_revise(self, video: Video) -> bool:
        """Says whether this build may scan a video and change its reading, which needs it to write the record."""
        return video.name in self.records and not video.timeline.is_scanned

    def same_footage(self, name: str) -> ClipRecord | None:
        """Returns the cache's record of this video's footage, under whatever name."""
        return self.cached[self.cached_as[name]] if name in self.cached_as else None

    def has_cached_frames(self, name: str) -> bool:
        cached = self.same_footage(name)
        return cached is not None and cached.source == self.videos[name].source


def probe_tracks(tracks: dict[str, Recording], layout: Layout, engine: Engine, inventory: Inventory) -> None:
    unknown = []
    for name, (path, track) in tracks.items():
        known = layout.probe(name)
        if is_unchanged(path, known):
            inventory.videos[name] = probe_video(name, path, known, track)
        else:
            unknown.append((name, path, known, track))
    for position, outcome in engine.run(probe_video, unknown):
        name, path, *_ = unknown[position]
        if isinstance(outcome, InputError):
            inventory.fail(name, path, outcome)
        else:
            inventory.videos[name] = outcome


def probe_all(paths: dict[str, Path], layout: Layout, engine: Engine) -> Inventory:
    inventory = Inventory()
    probe_tracks({name: Recording(path) for name, path in paths.items()}, layout, engine, inventory)
    further = {
        name + ending: Recording(video.path, track)
        for name, video in inventory.videos.items()
        for ending, track in video.timeline.other_tracks.items()
    }
    for name in sorted(further.keys() & paths.keys()):
        raise InputError(f"{paths[name]} has the name of a video track in {further[name].path}. Rename it.")
    probe_tracks(further, layout, engine, inventory)
    inventory.videos = dict(sorted(inventory.videos.items()))
    if shuffled := [name for name, video in inventory.videos.items() if video.timeline.shuffled]:
        inventory.notes.append(
            f"WARNING: the pictures of {listing(shuffled)} do not seem to follow one another, so their motion maps "
            "are worthless. A folder must hold consecutive frames of one video, numbered in playing order."
        )
    find_in_cache(layout, inventory)
    if guessed := [name for name, video in inventory.videos.items() if video.timeline.reading.keys() & GUESSES]:
        inventory.notes.append(
            f"The cache keeps the `palette` or `repeats` that an earlier release guessed for {listing(guessed)}. "
            "To have them read as `predict` reads them, build a new cache."
        )
    for video in list(inventory.videos.values()):
        inventory.reject_if_it_replaces_an_intact_video(video, layout)
    return inventory


def find_in_cache(layout: Layout, inventory: Inventory) -> None:
    """Matches each video with cached footage, first under its own name and then among footage that lost its name."""
    # In this order: a build that runs beside this one writes the dataset's record last.
    inventory.dataset, inventory.cached = dataset_in(layout.root), layout.video_records()

    def matches(name: str, cached_name: str) -> bool:
        video = recognise(inventory.videos[name], layout, cached_name, inventory.cached[cached_name])
        if video and name not in inventory.cached_as:
            inventory.videos[name], inventory.cached_as[name] = video, cached_name
        return video is not None

    in_place = {name for name in inventory.videos if name in inventory.cached and matches(name, name)}
    strangers = [name for name in inventory.videos if name not in in_place]
    known = {key: name for name in sorted(in_place) for key in inventory.videos[name].identities}
    for old in sorted(inventory.cached.keys() - {*in_place, *inventory.failures}):
        newcomers = (name for name in strangers if name != old and matches(name, old))
        twins = (known[key] for key in sorted(inventory.cached[old].identities) if key in known)
        if new := next(chain(newcomers, twins), None):
            inventory.renamed[old] = new


def video_record(video: Video, descriptor: Descriptor, cached: ClipRecord | None) -> ClipRecord:
    """Returns the video's record, without labels. `cached` is the cache's record of the same footage."""
    return ClipRecord(
        source=video.source,
        **video.shape,
        fps=cached.fps if cached and cached.source == video.source else video.timeline.fps,  # Containers round it.
        fingerprint=video.fingerprint,
        footage=video.footage,
        reading=video.timeline.reading,
        **descriptor.rules,
        labels=None,
        version_1_rules=cached.version_1_rules if cached else None,
        seconds=video.timeline.seconds or None,
    )


def without_lost_labels(record: ClipRecord) -> ClipRecord:
    if not record.labels or "lost" not in record.reading:
        return record
    is_lost = mask_of(record.reading["lost"], record.frames)
    return record.replace(labels=record.label_arrays().without(is_lost).to_json())


def as_scanned(record: ClipRecord, video: Video) -> ClipRecord:
    reading, seconds = video.timeline.reading, video.timeline.seconds or record.seconds
    return without_lost_labels(record.replace(source=video.source, **video.shape, reading=reading, seconds=seconds))


def read_all_labels(dataset: Dataset, inventory: Inventory) -> bool:
    """Reads each video's labels into its record, and returns False if there is no label file at all."""
    shapes = [
        VideoShape(name, video.path, video.timeline.frames, video.timeline.width, video.timeline.height)
        for name, video in inventory.videos.items()
    ]
    has_files, in_files = False, [name for name, video in inventory.videos.items() if video.track is None]
    for name, outcome in read_dataset_labels(dataset, shapes, [*in_files, *inventory.failures]):
        has_files = True
        if isinstance(outcome, InputError):
            inventory.fail(name, inventory.videos[name].path, outcome)
        elif outcome:
            inventory.records[name] = inventory.records[name].replace(
                labels=outcome.to_json(), **dataset.origin_of(name)
            )
    return has_files


def keep_cached_labels(inventory: Inventory, descriptor: Descriptor) -> None:
    """Gives each video without a label file the labels that the cache has, so that a missing file erases none."""
    kept = []
    for name in [name for name, record in inventory.records.items() if not record.labels]:
        video, cached = inventory.videos[name], inventory.same_footage(name)
        if cached and cached.labels and video.shape == cached.shape:
            rules = {key: getattr(cached, key) for key in descriptor.rules}
            inventory.records[name] = inventory.records[name].replace(labels=cached.labels, **rules)
            kept.append(name)
        elif name not in inventory.renamed and name in inventory.cached and inventory.cached[name].labels:
            cause = (
                f"{video.path}: not the {name} that the cache holds labels for, and it has no label file. "
                "Add its labels, or give it another name."
            )
            inventory.fail(name, video.path, InputError(cause))
    if kept:
        inventory.notes.append(f"No label file was found for {listing(kept)}. The labels in the cache are kept.")


def label_all(dataset: Dataset, inventory: Inventory) -> None:
    descriptor, source = dataset.descriptor, dataset.descriptor.labels
    inventory.records = {
        name: video_record(video, descriptor, inventory.same_footage(name)) for name, video in inventory.videos.items()
    }
    has_files = read_all_labels(dataset, inventory)
    if source:
        keep_cached_labels(inventory, descriptor)
    inventory.records = {name: without_lost_labels(record) for name, record in inventory.records.items()}
    if source is None:
        return
    unlabelled = [name for name, record in inventory.records.items() if not record.labels]
    if not has_files and unlabelled and len(unlabelled) == len(inventory.records):
        absent = f"{dataset.data}: no label file matches {' or '.join(source.path)} in the format {source.format}."
        if not descriptor.download:
            raise InputError(f"{absent} Correct labels.path or labels.format in {dataset.origin}, then run again.")
        inventory.notes.append(f"{absent}\n{descriptor.download}")
    elif unlabelled:
        inventory.notes.append(f"No labels were found for {listing(unlabelled)}. They are cached as unlabelled.")
