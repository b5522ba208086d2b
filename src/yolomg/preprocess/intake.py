"""The first step of a build: probe each video and read its labels, before anything is written."""

from dataclasses import dataclass, field
from pathlib import Path

from yolomg.cache.layout import PROBE, VIDEO, Layout
from yolomg.cache.records import Record, read_if_sound
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.formats import FORMATS
from yolomg.datasets.label_files import LabelIndex
from yolomg.datasets.labelling import VideoShape, read_labels
from yolomg.errors import InputError, listing
from yolomg.preprocess.engines import Engine
from yolomg.preprocess.source import stamp
from yolomg.preprocess.tasks import Video, probe_video


@dataclass
class Intake:
    videos: dict[str, Video] = field(default_factory=dict)
    records: dict[str, Record] = field(default_factory=dict)
    """What each video's record should say."""
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def fail(self, name: str, path: Path, error: Exception) -> None:
        self.videos.pop(name, None)
        self.records.pop(name, None)
        self.failures.setdefault(name, str(error) if path.stem in str(error) else f"{path}: {error}")


def probe_all(paths: dict[str, Path], layout: Layout, engine: Engine, intake: Intake) -> None:
    unknown = []
    for name, path in paths.items():
        known = read_if_sound(layout.video(name) / PROBE)
        if known and path.exists() and known["stamp"] == stamp(path):
            intake.videos[name] = probe_video(name, path, known)
        else:
            unknown.append((name, path, known))
    for position, outcome in engine.run(probe_video, unknown):
        name, path, _ = unknown[position]
        if isinstance(outcome, InputError):
            intake.fail(name, path, outcome)
        else:
            intake.videos[name] = outcome
    intake.videos = dict(sorted(intake.videos.items()))


def video_record(video: Video, classes: list[str], labels: Record | None) -> Record:
    shape = {key: getattr(video.timeline, key) for key in ("frames", "width", "height", "fps")}
    return {"source": video.fingerprint, **shape, "classes": classes, "labels": labels}


def keep_cached_labels(layout: Layout, intake: Intake) -> bool:
    """For a colleague who has the videos but not the label files. True if the cache had labels."""
    for name, video in intake.videos.items():
        cached = read_if_sound(layout.video(name) / VIDEO)
        if cached and cached["source"] == video.fingerprint:
            intake.records[name] = cached
    return any(record["labels"] for record in intake.records.values())


def label_all(dataset: Dataset, layout: Layout, intake: Intake, several: bool) -> None:
    descriptor, source = dataset.descriptor, dataset.descriptor.labels
    intake.records = {name: video_record(video, descriptor.classes, None) for name, video in intake.videos.items()}
    if source is None or not intake.videos:
        return
    with LabelIndex(dataset.data, source.path, FORMATS[source.format], descriptor.key) as index:
        if not any(index.of(descriptor.key(name)) for name in [*intake.videos, *intake.failures]):
            absent = f"{dataset.data}: no label file matches {' or '.join(source.path)}."
            if keep_cached_labels(layout, intake):
                intake.notes.append(f"{absent} The labels in the cache are kept.")
                return
            if not descriptor.download:
                raise InputError(f"{absent} Correct labels.path in {dataset.origin}, then run again.")
            intake.notes.append(f"{absent}\n{descriptor.download}")
            return
        for name, video in list(intake.videos.items()):
            shape = VideoShape(name, video.path, video.timeline.frames, video.timeline.width, video.timeline.height)
            files, shared = index.of(descriptor.key(name)), several and descriptor.key(name) not in index.files
            try:
                labels = read_labels(files, descriptor, shape, shared) if files else None
                intake.records[name]["labels"] = labels and labels.to_json()
            except InputError as error:
                intake.fail(name, video.path, error)
    if unlabelled := [name for name, record in intake.records.items() if not record["labels"]]:
        intake.notes.append(f"No labels were found for {listing(unlabelled)}. They are cached as unlabelled.")


def take_in(dataset: Dataset, layout: Layout, engine: Engine) -> Intake:
    paths, intake = dataset.find_videos(), Intake()
    probe_all(paths, layout, engine, intake)
    label_all(dataset, layout, intake, several=len(paths) > 1)
    return intake
