"""The first step of a build: probe each video and read its labels, before anything is written."""

from dataclasses import dataclass, field
from pathlib import Path

from yolomg.cache.layout import PROBE, VIDEO, Layout
from yolomg.cache.records import Record, read_if_sound
from yolomg.core.errors import InputError, listing
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.descriptor import Descriptor
from yolomg.datasets.labelling import VideoShape
from yolomg.datasets.reading import read_dataset_labels
from yolomg.preprocess.engines import Engine
from yolomg.preprocess.tasks import Video, probe_video
from yolomg.video.source import stamp


@dataclass
class Inventory:
    videos: dict[str, Video] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    """What each video's record should say."""
    failures: dict[str, str] = field(default_factory=dict)
    interrupted: set[str] = field(default_factory=set)
    """Videos that failed through no fault of their own."""
    notes: list[str] = field(default_factory=list)

    def fail(self, name: str, path: Path, error: Exception) -> None:
        self.videos.pop(name, None)
        self.records.pop(name, None)
        self.failures.setdefault(name, str(error) if path.stem in str(error) else f"{path}: {error}")


def probe_all(paths: dict[str, Path], layout: Layout, engine: Engine, inventory: Inventory) -> None:
    unknown = []
    for name, path in paths.items():
        known = read_if_sound(layout.video(name) / PROBE)
        if known and path.exists() and known["stamp"] == stamp(path):
            inventory.videos[name] = probe_video(name, path, known)
        else:
            unknown.append((name, path, known))
    for position, outcome in engine.run(probe_video, unknown):
        name, path, _ = unknown[position]
        if isinstance(outcome, InputError):
            inventory.fail(name, path, outcome)
        else:
            inventory.videos[name] = outcome
    inventory.videos = dict(sorted(inventory.videos.items()))
    if shuffled := [name for name, video in inventory.videos.items() if video.timeline.shuffled]:
        inventory.notes.append(
            f"WARNING: the pictures of {listing(shuffled)} do not seem to follow one another, so their motion maps "
            "are worthless. A folder must hold consecutive frames of one video, numbered in playing order."
        )


def video_record(video: Video, descriptor: Descriptor) -> Record:
    shape = {key: getattr(video.timeline, key) for key in ("frames", "width", "height", "fps")}
    return {"source": video.fingerprint, **shape, "label_rules": descriptor.label_rules, "labels": None}


def read_all_labels(dataset: Dataset, inventory: Inventory) -> bool:
    """False if there is no label file at all."""
    shapes = [
        VideoShape(name, video.path, video.timeline.frames, video.timeline.width, video.timeline.height)
        for name, video in inventory.videos.items()
    ]
    has_files = False
    for name, outcome in read_dataset_labels(dataset, shapes, [*inventory.videos, *inventory.failures]):
        has_files = True
        if isinstance(outcome, InputError):
            inventory.fail(name, inventory.videos[name].path, outcome)
        elif outcome:
            inventory.records[name]["labels"] = outcome.to_json()
    return has_files


def compare_with_cache(layout: Layout, inventory: Inventory) -> None:
    """Keep cached labels that have no file here: a colleague may have the videos but not every label file."""
    kept, changed = list[str](), list[str]()
    for name, record in inventory.records.items():
        cached = read_if_sound(layout.video(name) / VIDEO)
        if cached and cached["source"] == record["source"] and cached["labels"] not in (None, record["labels"]):
            (changed if record["labels"] else kept).append(name)
            inventory.records[name] = record if record["labels"] else cached
    if kept:
        inventory.notes.append(f"No label file was found for {listing(kept)}. The labels in the cache are kept.")
    if changed:
        inventory.notes.append(f"The labels of {listing(changed)} have changed since the last build.")


def label_all(dataset: Dataset, layout: Layout, inventory: Inventory) -> None:
    descriptor, source = dataset.descriptor, dataset.descriptor.labels
    inventory.records = {name: video_record(video, descriptor) for name, video in inventory.videos.items()}
    has_files = read_all_labels(dataset, inventory)
    if source is None or not inventory.records:
        return
    compare_with_cache(layout, inventory)
    unlabelled = [name for name, record in inventory.records.items() if not record["labels"]]
    if not has_files and len(unlabelled) == len(inventory.records):
        absent = f"{dataset.data}: no label file matches {' or '.join(source.path)}."
        if not descriptor.download:
            raise InputError(f"{absent} Correct labels.path in {dataset.origin}, then run again.")
        inventory.notes.append(f"{absent}\n{descriptor.download}")
    elif unlabelled:
        inventory.notes.append(f"No labels were found for {listing(unlabelled)}. They are cached as unlabelled.")


def take_inventory(dataset: Dataset, layout: Layout, engine: Engine) -> Inventory:
    paths, inventory = dataset.find_videos(), Inventory()
    probe_all(paths, layout, engine, inventory)
    label_all(dataset, layout, inventory)
    return inventory
