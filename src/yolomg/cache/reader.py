"""`open_cache` and what it returns. Readers never write into a cache."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yolomg.cache.catalogue.classes import is_stale, stale_labels_error, with_classes_of
from yolomg.cache.catalogue.digests import CacheDigests, version_1_digest
from yolomg.cache.clip import Clip
from yolomg.cache.format.layout import Layout
from yolomg.cache.format.schema import ClipRecord, RecipeRecord
from yolomg.core.errors import CacheError, InputError, listing, suggestion
from yolomg.core.version import digest_of
from yolomg.motion.recipe import is_outdated


@dataclass(frozen=True)
class Split:
    name: str
    clips: list[Clip]
    missing: list[str]
    """Videos that the split lists but the cache lacks, or holds without labels."""

    def common_stride(self, stride: int) -> int:
        """Returns the finest multiple of `stride` at which every clip is stored, so that none counts for more."""
        common = {stride}
        for clip in self.clips:
            common = {math.lcm(so_far, stored) for so_far in common for stored in clip.strides}
        return min(common)

    def evened(self, stride: int) -> "Split":
        """Returns the split with every clip at the common stride, whatever finer one a clip is asked for."""
        common = self.common_stride(stride)
        return Split(self.name, [clip.thinned(common) for clip in self.clips], self.missing)

    @property
    def title(self) -> str:
        """The name to show beside any result, which says so if the split is not whole."""
        listed = len(self.clips) + len(self.missing)
        return f"{self.name} (partial: {len(self.clips)} of {listed} videos)" if self.missing else self.name


class Cache(Mapping[str, Clip]):
    """Maps each video's name to its `Clip`, with the maps of one motion recipe.

    It holds no file open, so it can be forked or pickled. Open it again to see a later build.
    """

    path: Path
    """The cache is in this folder."""
    name: str
    """The dataset has this name."""
    motion: str
    """The clips give the maps of this name."""
    classes: list[str]
    """The targets' classes have these names."""
    splits: dict[str, list[str]]
    """This lists the videos of each split and subset, which may include some that are not cached."""

    def __init__(self, layout: Layout, motion: str) -> None:
        self.layout, self.path, self.motion = layout, layout.root, motion
        self.recipe = RecipeRecord.read(layout.recipe(motion))
        if is_outdated(dict(self.recipe)):
            advice = "Run `yolomg motionmaps` again for the maps that `predict` now makes."
            warnings.warn(f"{self.path}: an earlier algorithm made its '{motion}' maps. {advice}", stacklevel=1)
        self.dataset = layout.dataset()
        self.name, self.classes, self.splits = self.dataset.name, self.dataset.classes, self.dataset.groups
        self._clips: dict[str, Clip | None] = dict.fromkeys(layout.videos(self.dataset))
        self._records: dict[str, ClipRecord] = {}

    def __repr__(self) -> str:
        return f"<Cache {self.path}: {len(self)} video(s) with the '{self.motion}' maps>"

    def _repr_html_(self) -> str:
        from yolomg.cache.maintenance.preview import cache_html

        return cache_html(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._clips)

    def __len__(self) -> int:
        return len(self._clips)

    def __contains__(self, name: object) -> bool:
        return name in self._clips

    def __getitem__(self, name: str) -> Clip:
        clip = self._clips[name]
        if clip is None:
            clip = self._clips[name] = Clip(self.layout, name, self.recipe, self.record(name))
        return clip

    def videos_of(self, split: str) -> list[str]:
        """Returns the videos that a split or subset lists, whether or not they are cached."""
        return videos_in(self.splits, split, self.path)

    def record(self, video: str) -> ClipRecord:
        """Returns a video's record. It is read once, so that clips and digests agree whatever is built meanwhile."""
        if video not in self._records:
            stored = self.layout.video_record(video, self.dataset)
            self._records[video] = with_classes_of(self.dataset, stored, self.layout)
        return self._records[video]

    def digests(self, videos: Iterable[str]) -> CacheDigests:
        """Returns the digests of those of these videos that are cached. Their order does not matter."""
        records = {name: self.record(name) for name in videos if name in self}
        sources = {name: record.source for name, record in records.items()}
        labels = {name: record.labels and record.labels.untracked() for name, record in records.items()}
        return CacheDigests(digest_of(sources), digest_of([self.classes, labels]), self.recipe.key)

    def splits_digest(self, *splits: str) -> str:
        """Returns a digest that changes with the videos that these splits list."""
        return digest_of({split: sorted(self.videos_of(split)) for split in splits})

    def version_1_digest(self, videos: Iterable[str]) -> str:
        """Returns the digest of these videos' content and labels that checkpoints of version 1 hold."""
        return version_1_digest(self.record(name) for name in videos if name in self)

    def split(self, name: str) -> Split:
        """Returns a split or subset, and raises if one of its videos is only partly built or has lost a file."""
        return self.split_of(name, self.videos_of(name))

    def split_of(self, name: str, videos: Sequence[str]) -> Split:
        """Returns a split of just these videos, such as those that a run began with."""
        clips, problems = [], {}
        for video in filter(self.__contains__, videos):
            try:
                clips.append(self.complete_clip(video))
            except CacheError as error:
                problems[video] = str(error)
        if problems:
            raise CacheError(
                f"{self.path} is incomplete: with the '{self.motion}' maps, the {name} split lacks "
                f"{listing(list(problems))}.\n{next(iter(problems.values()))}"
            )
        usable = {clip.name: clip for clip in clips if clip.record.labels}
        return Split(name, list(usable.values()), [video for video in videos if video not in usable])

    def complete_clip(self, video: str) -> Clip:
        """Returns a video's clip, once each of its files has been seen to be there at its full size."""
        clip = self[video]
        if is_stale(clip.record, self.dataset):
            raise stale_labels_error(video, clip.record)
        for array in clip.arrays:
            if wrong := array.wrong_sizes():
                raise CacheError(f"{array.folder / wrong[0]}: missing or cut off. Run `yolomg motionmaps` again.")
        return clip


def open_cache(path: str | os.PathLike[str], motion: str | None = None) -> Cache:
    """Open a cache with the maps named `motion`: by default the only ones there are, else `default`."""
    layout = Layout.open(Path(path).absolute())
    names = layout.recipe_names()
    if not names:
        layout.dataset()  # It raises with better advice if the first build or staging was cut short.
        raise CacheError(f"{layout.root / 'recipes'}: holds no motion recipe. Build one with `yolomg motionmaps`.")
    return Cache(layout, chosen_maps(names, motion, path))


def chosen_maps(names: Sequence[str], motion: str | None, place: object) -> str:
    if motion is None and len(names) > 1 and "default" not in names:
        raise InputError(f"{place} holds several sets of maps. Choose one with motion=NAME: {', '.join(names)}.")
    chosen = motion or (names[0] if len(names) == 1 else "default")
    if chosen not in names:
        raise InputError(
            f"{place} has no '{chosen}' maps. {suggestion(chosen, names)} "
            "To add maps, run `yolomg motionmaps DATASET --recipe NAME`."
        )
    return chosen


def videos_in(splits: Mapping[str, list[str]], split: str, place: object) -> list[str]:
    if split not in splits:
        raise InputError(f"{place} has no split '{split}'. {suggestion(split, splits)}")
    return splits[split]
