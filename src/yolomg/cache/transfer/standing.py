"""Decides whether a cache may change the published labels. As with a push in git, it must have built on the newest."""

from collections.abc import Iterable, Mapping, Set
from enum import Enum, auto

from yolomg.cache.catalogue.digests import SHARED_KEYS, facts_of, labels_digest, video_digest
from yolomg.cache.catalogue.history import CacheState, changes
from yolomg.cache.format.schema import DatasetRecord
from yolomg.cache.transfer.manifest import Manifest
from yolomg.cache.transfer.sources import BucketSource
from yolomg.core.errors import InputError


class Standing(Enum):
    AHEAD = auto()
    """The cache has built on the published labels, so its own replace them."""
    LEVEL = auto()
    """The cache contradicts nothing that is published, so it may add maps and videos."""
    BEHIND = auto()
    """The published labels have moved on while the cache's have not, so it may add only maps."""


def agree(first: DatasetRecord, second: DatasetRecord) -> bool:
    """Says whether two dataset records have the same classes, splits and label settings."""
    return all(getattr(first, key) == getattr(second, key) for key in (*SHARED_KEYS, "label_rules"))


def published_labels(manifest: Manifest) -> dict[str, str]:
    return {name: video.labels for name, video in manifest.videos.items()}


def brought_back(earlier: Manifest, dataset: DatasetRecord, labels: Mapping[str, str]) -> set[str]:
    """Returns the videos that were dropped, or that these would give labels or a split that was replaced."""
    facts, present = facts_of(dataset, labels), facts_of(earlier.dataset, published_labels(earlier))
    replaced = {facts[fact] for fact in facts.keys() & earlier.replaced - present.keys()}
    return replaced | (earlier.dropped() & labels.keys())


def standing_of(
    own: CacheState, chosen: Set[str], bases: Set[tuple[str, str]], earlier: Manifest, lineage: Iterable[str]
) -> Standing | None:
    """Returns None if both the cache and the bucket have changed since the last publication that they shared."""
    seen = {token for token, _ in bases}
    base = next((token for token in lineage if token in seen), None)
    if base == earlier.labels:
        return Standing.AHEAD
    ours, theirs = {name: video_digest(name, record) for name, record in own.videos.items()}, published_labels(earlier)
    dropped_there = brought_back(earlier, own.dataset, ours) - theirs.keys()
    dropped_here = theirs.keys() & own.dataset.dropped
    relabelled = [name for name in ours.keys() & theirs if ours[name] != theirs[name]]
    if agree(own.dataset, earlier.dataset) and not (relabelled or dropped_here or dropped_there):
        return Standing.LEVEL
    never_published = chosen - theirs.keys() - dropped_there
    return Standing.BEHIND if (base, labels_digest(*own)) in bases and not never_published else None


def divergence_error(own: CacheState, published: BucketSource) -> InputError:
    """Returns an error that lists how the cache differs from what is published."""
    names = published.videos & {*own.videos, *own.dataset.dropped}
    theirs = CacheState(published.dataset.replace(data=own.dataset.data), published.records(names, own.videos))
    lines = [
        f"{published.address} has labels that this cache has never seen, and publishing it would give:",
        *(changes(theirs, own) or ["  other label settings"]),
        "Stage those into a new folder, and make your changes there. To replace them, add --take-over.",
    ]
    return InputError("\n".join(lines))
