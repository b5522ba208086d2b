"""Turns a descriptor's splits into lists of videos, and holds out validation videos where it has none."""

import hashlib
from pathlib import Path

from yolomg.core.errors import InputError, listing
from yolomg.datasets.descriptor import Descriptor

Groups = dict[str, list[str]]
VALIDATION_SHARE = 0.1


def hold_out(train: list[str], descriptor: Descriptor) -> list[str]:
    """Whole videos, each by a hash of its own name: the same on every machine, and when others are added."""
    leader = {descriptor.key(video): descriptor.key(group[0]) for group in descriptor.together for video in group}
    group_of = {video: leader.get(descriptor.key(video), descriptor.key(video)) for video in train}
    draw = {key: int.from_bytes(hashlib.sha256(key.encode()).digest()[:4]) / 2**32 for key in group_of.values()}
    if len(draw) < 2:
        return []
    held = {key for key in draw if draw[key] < VALIDATION_SHARE}
    if len(held) in (0, len(draw)):
        held = {min(draw, key=draw.__getitem__)}
    return [video for video in train if group_of[video] in held]


def check_groups(descriptor: Descriptor, origin: Path) -> None:
    home: dict[str, str] = {}
    for split, videos in descriptor.splits.items():
        for video in videos:
            if descriptor.key(video) in home:
                raise InputError(
                    f"{origin}: {video} is in both {home[descriptor.key(video)]} and {split}. List it once."
                )
            home[descriptor.key(video)] = split
    for subset, videos in descriptor.subsets.items():
        if subset in descriptor.splits:
            raise InputError(f"{origin}: '{subset}' names both a split and a subset.")
        if strays := [video for video in videos if home and descriptor.key(video) not in home]:
            raise InputError(f"{origin}: {strays[0]} is in the subset {subset} but in no split.")
    for group in descriptor.together:
        if len({home.get(descriptor.key(video), descriptor.rest) for video in group} - {None}) > 1:
            raise InputError(f"{origin}: {', '.join(group)} belong together but are in different splits.")


def require_no_leak(splits: Groups, sources: dict[str, str], origin: Path) -> None:
    """Refuse one video that stands in two splits under two names. `sources` are the contents' fingerprints."""
    first: dict[str, tuple[str, str]] = {}
    for split, video in ((split, video) for split, videos in splits.items() for video in videos if video in sources):
        other_split, other = first.setdefault(sources[video], (split, video))
        if other_split != split:
            raise InputError(
                f"{origin}: {other} in {other_split} and {video} in {split} are the same video. Keep one of them. "
                "If one is only in the cache, delete its folder under videos/ there."
            )


def resolve_splits(descriptor: Descriptor, found: list[str]) -> tuple[Groups, Groups]:
    """Splits and subsets, with each video spelt as it is in `found`. Without splits, all videos train."""
    spelling = {descriptor.key(video): video for video in found}

    def spelt(groups: Groups) -> Groups:
        return {name: [spelling.get(descriptor.key(v), v) for v in videos] for name, videos in groups.items()}

    splits = spelt(descriptor.splits)
    if rest := descriptor.rest or ("train" if descriptor.label_source and not splits else None):
        listed = {video for videos in splits.values() for video in videos}
        splits[rest.lower()] = splits.get(rest.lower(), []) + [video for video in found if video not in listed]
    if "val" not in splits and "train" in splits:
        held = hold_out(splits["train"], descriptor)
        if set(found).isdisjoint(set(splits["train"]) - set(held)):  # A download that has nothing else to train on.
            held = [video for video in held if video not in found]
        train = [video for video in splits.pop("train") if video not in held]
        splits = {"train": train} | ({"val": held} if held else {}) | splits
    return splits, spelt(descriptor.subsets)


def split_notes(splits: dict[str, list[str]], present: set[str]) -> list[str]:
    notes = []
    for split, videos in splits.items():
        if absent := [video for video in videos if video not in present]:
            notes.append(f"Missing from the {split} split: {len(absent)} of {len(videos)} videos ({listing(absent)}).")
    if splits and (unused := sorted(present.difference(*splits.values()))):
        notes.append(f"In no split, so neither trained on nor scored: {listing(unused)}.")
    return notes
