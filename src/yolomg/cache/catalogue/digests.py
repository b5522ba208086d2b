"""Digests by which runs, scores and buckets remember a cache's content. They are stored, so none may ever change."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from itertools import starmap
from typing import Any, NamedTuple

from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.core.version import digest_of

SHARED_KEYS = {"name", "classes", "splits", "subsets"}


class CacheDigests(NamedTuple):
    videos: str
    """This digest changes with the videos' names or frames."""
    labels: str
    """This digest changes with the classes, the boxes, or which frames are labelled."""
    maps: str
    """The motion recipe's key."""


def as_version_1(video: ClipRecord) -> dict[str, Any]:
    """Returns a video's record as version 1 wrote it. A label setting that was added since counts only by effect."""
    rules, labels = video.version_1_rules or video.label_rules, video.labels and video.labels.untracked()
    return {"source": video.source, **video.shape, "fps": video.fps, "label_rules": rules, "labels": labels}


def version_1_digest(videos: Iterable[ClipRecord]) -> str:
    """Returns a digest of the records as version 1 wrote them, which is what its checkpoints hold."""
    return hashlib.sha256(b"".join(json.dumps(as_version_1(video)).encode() for video in videos)).hexdigest()


def video_digest(name: str, video: ClipRecord) -> str:
    return digest_of([name, video.source, video.labels and video.labels.model_dump()])


def labels_digest(dataset: DatasetRecord, videos: Mapping[str, ClipRecord]) -> str:
    """Returns a digest that changes with the videos, labels, classes and splits, but not with where the data lies."""
    return digest_of([dataset.model_dump(include=SHARED_KEYS), sorted(starmap(video_digest, videos.items()))])


def facts_of(dataset: DatasetRecord, labels: Mapping[str, str]) -> dict[str, str]:
    """Returns each video's name under two digests: that of its labels, and that of the list of its splits."""
    splits = {name: set(videos) for name, videos in sorted(dataset.splits.items())}
    places = {digest_of([name, [split for split in splits if name in splits[split]]]): name for name in labels}
    return places | {digest: name for name, digest in labels.items()}
