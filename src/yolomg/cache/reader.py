"""`open_cache` and what it returns. Readers never write into a cache."""

import hashlib
import json
import math
import operator
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from yolomg.cache.array import StoredArray
from yolomg.cache.layout import FRAMES, RECORD, VIDEO, Layout, array_folder, motion_array, strides_in
from yolomg.cache.records import Record, read_record
from yolomg.core.arrays import Boxes, Gray, Region, Rgb
from yolomg.core.errors import CacheError, InputError, listing, suggestion
from yolomg.core.labels import Labels
from yolomg.motion.alignment import Alignment
from yolomg.motion.scale import enlarge, support


class Clip:
    """One video. Frame numbers count from 0 in playback order, whatever the stride."""

    def __init__(self, layout: Layout, name: str, motion_key: str) -> None:
        self.name = name
        self.record = read_record(layout.video(name) / VIDEO)
        self.width: int = self.record["width"]
        self.height: int = self.record["height"]
        source, maps = layout.video(name) / self.record["source"], motion_array(motion_key)
        pairs = list(product(strides_in(source, FRAMES), strides_in(source, maps)))
        if not pairs:
            unfinished = maps if strides_in(source, FRAMES) else FRAMES
            folder = array_folder(unfinished, min(strides_in(source, unfinished, complete=False), default=1))
            raise CacheError(
                f"{source / folder / RECORD}: missing, so {name} is incomplete. Run `yolomg motionmaps` again."
            )
        frame_stride, map_stride = min(pairs, key=lambda pair: math.lcm(*pair))
        self.stride = math.lcm(frame_stride, map_stride)
        self.frames = StoredArray(source / array_folder(FRAMES, frame_stride), layout.store)
        self.maps = StoredArray(source / array_folder(maps, map_stride), layout.store)

    def __len__(self) -> int:
        return int(self.record["frames"])

    def __repr__(self) -> str:
        return f"<Clip {self.name}: {len(self)} frames of {self.width}×{self.height}>"

    @property
    def stored(self) -> range:
        """The frame numbers that the cache holds."""
        return range(0, len(self), self.stride)

    @cached_property
    def labels(self) -> Labels:
        return Labels.from_json(self.record["labels"] or {}, len(self))

    def labelled(self, stride: int = 1) -> np.ndarray:
        """The stored, labelled frames whose number is a multiple of `stride`."""
        frames = np.arange(0, len(self), math.lcm(stride, self.stride))
        return frames[self.labels.labelled[frames]]

    def frame(self, i: int, region: Region | None = None) -> Rgb:
        """(H, W, 3) uint8 RGB: the whole frame, or the region x1, y1, x2, y2."""
        return self.frames.read(self._stored(i), self._inside(region))

    def motion(self, i: int, region: Region | None = None) -> Gray:
        """(H, W) uint8 in grey levels, at the frame's size."""
        x1, y1, x2, y2 = region = self._inside(region)
        tiling = self.maps.tiling
        part = support(region, tiling.scale, tiling.width, tiling.height)
        left, top = part[0] * tiling.scale, part[1] * tiling.scale
        return enlarge(self.maps.read(self._stored(i), part), tiling.scale, (x1 - left, y1 - top, x2 - left, y2 - top))

    def boxes(self, i: int) -> Boxes | None:
        """(N, 4) float32, or None where the frame is unlabelled."""
        return self.labels.of(i)[0] if self.labels.labelled[self._stored(i)] else None

    def class_ids(self, i: int) -> np.ndarray | None:
        """(N,) positions in `Cache.classes`, in the order of `boxes`."""
        return self.labels.of(i)[1] if self.labels.labelled[self._stored(i)] else None

    def alignment(self, i: int) -> Alignment:
        row = self._stored(i) // self.maps.tiling.stride
        return Alignment(*(column[row] for column in self.maps.alignment))

    def _stored(self, i: int) -> int:
        i = operator.index(i)
        if i not in self.stored:
            raise IndexError(f"{self.name} does not store frame {i}: it holds {self.stored}.")
        return i

    def _inside(self, region: Region | None) -> Region:
        x1, y1, x2, y2 = region or (0, 0, self.width, self.height)
        if not (0 <= x1 < x2 <= self.width and 0 <= y1 < y2 <= self.height):
            raise IndexError(f"{region} is not a region of {self.name}, which is {self.width}×{self.height}.")
        return x1, y1, x2, y2


@dataclass(frozen=True)
class Split:
    name: str
    clips: list[Clip]
    missing: list[str]
    """Videos that the split lists but the cache lacks, or holds without labels."""

    def common_stride(self, stride: int) -> int:
        """The finest multiple of `stride` at which every clip is stored, so that no video counts for more."""
        return math.lcm(stride, *(clip.stride for clip in self.clips))

    @property
    def title(self) -> str:
        """The name to show beside any result, which says so if the split is not whole."""
        listed = len(self.clips) + len(self.missing)
        return f"{self.name} (partial: {len(self.clips)} of {listed} videos)" if self.missing else self.name


class Cache(Mapping[str, Clip]):
    """A mapping of video names to clips, with the maps of one motion recipe."""

    def __init__(self, layout: Layout, motion: str) -> None:
        self.layout, self.path, self.motion = layout, layout.root, motion
        self.recipe: Record = read_record(layout.recipe(motion))
        self.dataset = layout.dataset()
        self.name: str = self.dataset["name"]
        self.classes: list[str] = self.dataset["classes"]
        self.splits: dict[str, list[str]] = self.dataset["splits"] | self.dataset["subsets"]
        self._clips: dict[str, Clip | None] = dict.fromkeys(layout.videos(self.dataset))

    def __iter__(self) -> Iterator[str]:
        return iter(self._clips)

    def __len__(self) -> int:
        return len(self._clips)

    def __contains__(self, name: object) -> bool:
        return name in self._clips

    def __getitem__(self, name: str) -> Clip:
        clip = self._clips[name]
        if clip is None:
            clip = self._clips[name] = Clip(self.layout, name, self.recipe["key"])
        return clip

    def videos_of(self, split: str) -> list[str]:
        """As the split or subset lists them, cached or not."""
        if split not in self.splits:
            raise InputError(f"{self.path} has no split '{split}'. {suggestion(split, self.splits)}")
        return self.splits[split]

    def digest(self, videos: Iterable[str]) -> str:
        """Changes with the content or the labels of any of these videos."""
        records = (read_record(self.layout.video(name) / VIDEO) for name in videos if name in self)
        return hashlib.sha256(b"".join(json.dumps(record).encode() for record in records)).hexdigest()

    def split(self, name: str) -> Split:
        """Raises if one of its videos is only partly built, or has lost a file."""
        clips, problems = [], {}
        for video in filter(self.__contains__, self.videos_of(name)):
            try:
                clips.append(self.whole(video))
            except CacheError as error:
                problems[video] = str(error)
        if problems:
            raise CacheError(
                f"{self.path} is incomplete: with the '{self.motion}' maps, the {name} split lacks "
                f"{listing(list(problems))}.\n{next(iter(problems.values()))}"
            )
        usable = {clip.name: clip for clip in clips if clip.record["labels"]}
        return Split(name, list(usable.values()), [video for video in self.splits[name] if video not in usable])

    def whole(self, video: str) -> Clip:
        """The clip, once each of its files has been seen to be there at its full size."""
        clip = self[video]
        if clip.record["labels"] and clip.record["label_rules"] != self.dataset["label_rules"]:
            raise CacheError(
                f"The labels of {video} were read before the descriptor's classes or label settings changed. "
                "Run `yolomg motionmaps` again, with that video and its labels at hand."
            )
        for array in (clip.frames, clip.maps):
            if wrong := array.wrong_sizes():
                raise CacheError(f"{array.folder / wrong[0]}: missing or cut off. Run `yolomg motionmaps` again.")
        return clip


def open_cache(path: str | os.PathLike[str], motion: str | None = None) -> Cache:
    """Open a cache with the maps named `motion`: by default the only ones there are, else `default`."""
    layout = Layout.open(Path(path).absolute())
    names = layout.recipe_names()
    if not names:
        raise CacheError(f"{layout.root / 'recipes'}: holds no motion recipe. Build one with `yolomg motionmaps`.")
    if motion is None and len(names) > 1 and "default" not in names:
        raise InputError(f"{path} holds several sets of maps. Choose one with motion=NAME: {', '.join(names)}.")
    chosen = motion or (names[0] if len(names) == 1 else "default")
    if chosen not in names:
        raise InputError(
            f"{path} has no '{chosen}' maps. {suggestion(chosen, names)} "
            "To add maps, run `yolomg motionmaps DATASET --recipe NAME`."
        )
    return Cache(layout, chosen)
