"""The caches that a run learns from, and the rules for using several together."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from yolomg.cache.layout import Layout
from yolomg.cache.reader import Cache, Clip, Split, open_cache
from yolomg.cache.stage import stage_cache
from yolomg.core.boxes import sides
from yolomg.core.console import say
from yolomg.core.errors import InputError, listing, suggestion
from yolomg.model.checkpoint import CacheRecord
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.sampler import Source
from yolomg.training.config import TrainConfig

PLANTED_SIDES_PX = (4, 120)
PLANTED_ASPECT = 0.6


@dataclass(frozen=True)
class TrainingCache:
    origin: Path
    """The cache that the user named. `cache` may be a staged copy of it."""
    cache: Cache
    train: Split
    val: Split

    @property
    def names(self) -> set[str]:
        """What the setting `loose` may call it."""
        return {self.cache.name, self.origin.name}

    def record(self) -> CacheRecord:
        videos = {split.name: [clip.name for clip in split.clips] for split in (self.train, self.val)}
        digest = self.cache.digest([*videos["train"], *videos["val"]])
        return CacheRecord(name=self.cache.name, path=str(self.origin), videos=videos, digest=digest)

    def restricted_to(self, videos: dict[str, list[str]]) -> "TrainingCache":
        """Without the videos that have been added since a run began."""
        train, val = (
            replace(split, clips=[clip for clip in split.clips if clip.name in videos[split.name]])
            for split in (self.train, self.val)
        )
        return replace(self, train=train, val=val)


@dataclass(frozen=True)
class TrainingData:
    caches: list[TrainingCache]

    @property
    def first(self) -> Cache:
        """It gives the classes and the maps, which all share."""
        return self.caches[0].cache

    @property
    def name(self) -> str:
        return "+".join(part.cache.name for part in self.caches)

    @property
    def train_clips(self) -> list[Clip]:
        return [clip for part in self.caches for clip in part.train.clips]

    @property
    def val(self) -> Split:
        splits = [part.val for part in self.caches]
        return Split("val", [c for s in splits for c in s.clips], [video for s in splits for video in s.missing])

    def stride(self, asked: int) -> int:
        """Within a cache no video counts for more than another. A sparse cache does not thin out the others."""
        return math.gcd(*(part.train.common_stride(asked) for part in self.caches))

    def sources(self, config: TrainConfig) -> list[Source]:
        recipe = MotionRecipe(**self.first.recipe["settings"])
        return [
            Source(part.train.clips, recipe, share, loose=bool(part.names & set(config.loose)))
            for part, share in zip(self.caches, config.shares or [None] * len(self.caches), strict=True)
        ]

    def target_sides(self, config: TrainConfig) -> np.ndarray:
        """(N, 2) of the targets that teach size, as the network will see them."""
        clips = [clip for source in self.sources(config) if not source.loose for clip in source.clips]
        labelled = np.concatenate([np.empty((0, 2), np.float32), *(seen_sides(clip, config) for clip in clips)])
        if not config.plant:
            return labelled
        planted = np.geomspace(*PLANTED_SIDES_PX, max(len(labelled), 100), dtype=np.float32)
        return np.concatenate([labelled, np.column_stack([planted, planted * PLANTED_ASPECT])])


def seen_sides(clip: Clip, config: TrainConfig) -> np.ndarray:
    zoom = config.size / max(clip.width, clip.height) if config.size else 1
    return sides(clip.labels.targets(clip.labelled(config.stride))) * zoom


def has_targets(clips: Sequence[Clip], stride: int) -> bool:
    return any(len(clip.labels.targets(clip.labelled(stride))) for clip in clips)


def open_like(path: Path, first: Cache) -> Cache:
    """With the same classes and maps as `first`. The maps may have another name there."""
    names = [
        name for name, recipe in Layout.open(path.absolute()).recipes().items() if recipe["key"] == first.recipe["key"]
    ]
    if not names:
        settings = " ".join(f"--set {key}={value}".lower() for key, value in first.recipe["settings"].items())
        raise InputError(
            f"{path} lacks the '{first.motion}' maps of {first.path}, and a run's caches need the same maps. "
            f"Add them with `yolomg motionmaps DATASET --cache {path} {settings}`."
        )
    cache = open_cache(path, first.motion if first.motion in names else names[0])
    if [name.casefold() for name in cache.classes] != [name.casefold() for name in first.classes]:
        raise InputError(
            f"{path} has the classes {cache.classes} and {first.path} has {first.classes}, "
            "but a run's caches need the same classes in the same order."
        )
    return cache


def open_splits(origin: Path, cache: Cache, stage: str | None) -> TrainingCache:
    if "train" not in cache.splits:
        raise InputError(f"{origin} has no train split. Build it from a descriptor that has labels and a train split.")
    names = [name for name in ("train", "val") if name in cache.splits]
    if stage:
        place = hashlib.sha256(bytes(cache.path.resolve())).hexdigest()[:8]
        copy = Path(stage).expanduser() / f"{cache.name}-{place}-{os.getuid()}"
        say(f"Staging to {copy}.")
        cache = open_cache(stage_cache(cache, copy, names), cache.motion)
    val = cache.split("val") if "val" in names else Split("val", [], [])
    return TrainingCache(origin.absolute(), cache, cache.split("train"), val)


def require_trainable(data: TrainingData, config: TrainConfig) -> None:
    known = {name for part in data.caches for name in part.names}
    if unknown := [name for name in config.loose if name not in known]:
        raise InputError(f"loose: '{unknown[0]}' is not one of the run's caches. {suggestion(unknown[0], known)}")
    stride = data.stride(config.stride)
    for part in data.caches:
        if not any(len(clip.labelled(stride)) for clip in part.train.clips):
            raise InputError(
                f"{part.origin}: {part.train.title} has no labelled frame among those that are stored. "
                f"See `yolomg cache info {part.origin}`."
            )
    if not config.plant and not has_targets(data.train_clips, stride):
        raise InputError(
            f"{listing([str(part.origin) for part in data.caches])}: train has no labelled target in its stored "
            "frames. Add a cache that has some, or plant them with plant=0.5."
        )
    if not len(data.target_sides(config)):
        raise InputError(
            "Every target's box is loose, so nothing would teach size. "
            "Add a cache with tight boxes, or plant targets with plant=0.5."
        )


def open_training_data(paths: Sequence[Path], config: TrainConfig) -> TrainingData:
    places = [path.resolve() for path in paths]
    if twice := [path for path in paths if places.count(path.resolve()) > 1]:
        raise InputError(f"{twice[0]} is given twice. To weigh a cache more, use the setting `shares`.")
    if config.shares and len(config.shares) != len(paths):
        raise InputError(f"shares has {len(config.shares)} number(s) for {len(paths)} cache(s). Give one for each.")
    first = open_cache(paths[0], config.motion)
    caches = [first, *(open_like(path, first) for path in paths[1:])]
    data = TrainingData([open_splits(path, cache, config.stage) for path, cache in zip(paths, caches, strict=True)])
    require_trainable(data, config)
    return data
