"""Digests by which a cache's videos, labels and splits are compared with published ones. Buckets store them."""

from collections.abc import Mapping
from itertools import starmap

from yolomg.cache.format.records import Record
from yolomg.core.version import digest_of

SHARED_KEYS = ("name", "classes", "splits", "subsets")


def video_digest(name: str, record: Record) -> str:
    return digest_of([name, record["source"], record["labels"]])


def labels_digest(dataset: Record, videos: Mapping[str, Record]) -> str:
    """Returns a digest that changes with the videos, labels, classes and splits, but not with where the data lies."""
    shared = {key: dataset.get(key) for key in SHARED_KEYS}
    return digest_of([shared, sorted(starmap(video_digest, videos.items()))])


def facts_of(dataset: Record, labels: Mapping[str, str]) -> dict[str, str]:
    """Returns each video's name under two digests: that of its labels, and that of the list of its splits."""
    splits = {name: set(videos) for name, videos in sorted(dataset["splits"].items())}
    places = {digest_of([name, [split for split in splits if name in splits[split]]]): name for name in labels}
    return places | {digest: name for name, digest in labels.items()}


def agree(first: Record, second: Record) -> bool:
    """Says whether two dataset records have the same classes, splits and label settings."""
    return all(first.get(key) == second.get(key) for key in (*SHARED_KEYS, "label_rules"))
