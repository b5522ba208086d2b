"""Decides which videos, labels and splits a cache should hold after a build by its owner, or by a guest."""

import os
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace

from yolomg.cache.catalogue.history import CacheState, changes
from yolomg.cache.format.layout import Layout
from yolomg.cache.format.schema import ClipRecord, DatasetRecord
from yolomg.core.errors import InputError, listing, suggestion
from yolomg.datasets.dataset import Dataset
from yolomg.datasets.splits import Groups, LabelContent, require_no_leak, resolve_splits
from yolomg.preprocess.probe.inventory import Inventory, label_all, video_record

ALL_VIDEOS = "*"


def content_of(video: ClipRecord) -> LabelContent:
    frames, targets = video.label_counts()
    return LabelContent.TARGETS if targets else LabelContent.EMPTY if frames else LabelContent.UNLABELLED


def splits_for(
    layout: Layout, dataset: Dataset, inventory: Inventory, dropped: Set[str] | None = None
) -> tuple[Groups, Groups]:
    """Returns the splits and subsets of found and cached videos. Failed ones stay, so results show as partial."""
    renamed = inventory.renamed
    dropped = renamed.keys() - inventory.records.keys() if dropped is None else dropped
    names = {*layout.videos(), *inventory.records, *inventory.failures} - set(dropped)
    records = inventory.cached | inventory.records
    contents = {name: content_of(record) for name, record in records.items() if name in names}
    # A place in the hold-out follows the footage, not the name.
    earlier = {
        split: [renamed.get(video, video) for video in videos if video in renamed or video not in renamed.values()]
        for split, videos in (inventory.dataset.splits if inventory.dataset else {}).items()
    }
    return resolve_splits(dataset.descriptor, sorted(names), contents, earlier)


def wanted_state(
    layout: Layout, dataset: Dataset, inventory: Inventory, kept: Set[str], dropped: Set[str]
) -> CacheState:
    descriptor, (splits, subsets) = dataset.descriptor, splits_for(layout, dataset, inventory, dropped)
    record = DatasetRecord(
        name=dataset.name,
        videos=sorted({*layout.videos(), *inventory.records} - set(dropped)),
        splits=splits,
        subsets=subsets,
        label_source=descriptor.label_source,
        **descriptor.rules,
        data=str(dataset.data),
        descriptor=os.path.abspath(dataset.origin),
        patterns=descriptor.videos,
        kept=sorted(kept),
        dropped=sorted(dropped),
    )
    videos = inventory.cached | inventory.records
    return CacheState(record, {name: videos[name] for name in sorted(videos) if name not in dropped})


def has_splits(dataset: Dataset) -> bool:
    return bool(dataset.descriptor.label_source or dataset.descriptor.splits or dataset.descriptor.rest)


def state_for_owner(
    layout: Layout, dataset: Dataset, inventory: Inventory, keep: Sequence[str], drop: Sequence[str]
) -> CacheState:
    label_all(dataset, inventory)
    wanted = wanted_state(layout, dataset, inventory, *kept_and_dropped(layout, dataset, inventory, keep, drop))
    if (cached := inventory.dataset) and (unstaged := set(cached.dropped) - cached.taken_out - set(drop)):
        wanted = wanted.with_dataset(unstaged=sorted(unstaged))  # So that publishing does not drop them.
    identities = {name: record.identities for name, record in wanted.videos.items()}
    require_no_leak(wanted.dataset.splits, identities, dataset.origin)
    return wanted


def kept_and_dropped(
    layout: Layout, dataset: Dataset, inventory: Inventory, keep: Sequence[str], drop: Sequence[str]
) -> tuple[set[str], set[str]]:
    """Returns which of the cached videos that were not found are kept on request, and which are dropped."""
    found, descriptor = {*inventory.videos, *inventory.failures}, dataset.descriptor
    was_kept, was_dropped = (inventory.dataset.kept, inventory.dataset.dropped) if inventory.dataset else ([], [])
    absent, dropped = set(layout.videos()) - found, set(was_dropped) - inventory.videos.keys()
    for option, names, allowed in (("--keep", keep, absent), ("--drop", drop, absent | dropped)):
        if wrong := [name for name in names if name not in {*allowed, ALL_VIDEOS}]:
            raise InputError(
                f"{option} {wrong[0]}: it takes a cached video that is no longer in {dataset.data}. "
                + suggestion(wrong[0], sorted(allowed))
            )
    if both := set(keep) & set(drop):
        raise InputError(f"{min(both)} is given to both --keep and --drop. Choose one.")

    groups = (*descriptor.splits.values(), *descriptor.subsets.values())
    listed = {descriptor.key(video) for videos in groups for video in videos}
    named = {name for name in absent if descriptor.key(name) in listed}
    renamed = {old for old in absent - set(keep) - set(drop) if inventory.renamed.get(old) in inventory.videos}
    for old in sorted(renamed & named):
        if descriptor.key(new := inventory.renamed[old]) != descriptor.key(old):
            raise InputError(
                f"{dataset.origin}: lists {old}, which has been renamed {new}. Put the new name in its place."
            )
    kept, dropped = absent & {*was_kept, *keep}, dropped | renamed | (absent & set(drop))
    undecided = absent - named - kept - dropped
    if ALL_VIDEOS in drop:
        dropped |= undecided
    elif ALL_VIDEOS in keep:
        kept |= undecided
    elif undecided and has_splits(dataset):
        raise InputError(
            f"{layout.root} holds {listing(sorted(undecided))}, which {dataset.origin} neither names nor finds in "
            f"{dataset.data}. Run again with --keep VIDEO or --drop VIDEO for each, or with '{ALL_VIDEOS}' for all. "
            "The answer is remembered."
        )
    return kept - dropped, dropped


def differences_from_cache(layout: Layout, dataset: Dataset, inventory: Inventory, now: CacheState) -> list[str]:
    """Says how a guest's copy of the data differs from the cache. Its labels are read only to say so."""
    theirs = replace(inventory, videos=dict(inventory.videos), failures=dict(inventory.failures), notes=[])
    with suppress(InputError):  # No label file at all.
        label_all(dataset, theirs)
    wanted = wanted_state(layout, dataset, theirs, set(), inventory.renamed.keys() - inventory.videos.keys())
    lines = changes(now, wanted.with_dataset(data=now.dataset.data))
    unread = sorted(theirs.failures.keys() - inventory.failures.keys())
    return [*lines, f"  labels that are missing or cannot be read: {listing(unread)}"] if unread else lines


def state_for_guest(layout: Layout, dataset: Dataset, inventory: Inventory, cached: DatasetRecord) -> CacheState:
    """Leaves in `inventory` only the videos that the cache holds, under its names, and bare ones that may join it."""
    now, joining = CacheState(cached, inventory.cached), {}
    if not (cached.label_source or cached.splits or has_splits(dataset)):
        new = [name for name in inventory.videos if name not in {*inventory.cached, *inventory.cached_as}]
        joining = {name: video_record(inventory.videos[name], dataset.descriptor, None) for name in new}
        dropped = [name for name in cached.dropped if name not in joining]
        now = CacheState(
            cached.replace(videos=sorted({*cached.videos, *joining}), dropped=dropped), now.videos | joining
        )
    lines = differences_from_cache(layout, dataset, inventory, now)
    same = {inventory.cached_as[name]: v for name, v in inventory.videos.items() if inventory.has_cached_frames(name)}
    usable = same | {name: inventory.videos[name] for name in joining}
    inventory.videos = {name: video._replace(name=name) for name, video in sorted(usable.items())}
    inventory.records = joining

    owner = f"{layout.root} takes its videos, labels and splits from {cached.data}"
    advice = f"To take them from {dataset.origin} from now on, run again with --take-over."
    if not usable and not inventory.failures:
        raise InputError(
            f"{owner}, and none of the videos in {dataset.data} is one of those. "
            f"For another dataset, name another folder with --cache. {advice}"
        )
    if lines:
        inventory.notes.append("\n".join([f"{owner}. Not taken from this copy:", *lines, advice]))
    return now
