"""One cached video: its frames, maps and labels."""

import copy
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from yolomg.cache.catalogue.classes import stale_labels_error
from yolomg.cache.format.array import StoredArray
from yolomg.cache.format.layout import FRAMES, RECORD, Layout, covering, motion_array
from yolomg.cache.format.schema import ClipRecord, RecipeRecord
from yolomg.core.arrays import Boxes, Gray, Map, Region, Rgb
from yolomg.core.errors import CacheError, InputError
from yolomg.core.labels import Labels
from yolomg.motion.alignment import Alignment, Status
from yolomg.motion.homography import Registration
from yolomg.motion.levels import strength
from yolomg.motion.neighbours import Neighbours, chained, warped_onto
from yolomg.motion.recipe import MotionRecipe, as_options
from yolomg.motion.scale import enlarge, support
from yolomg.video.stretches import Places, mask_of


class Clip:
    """Reads one cached video, whose `len` is its number of frames.

    Frame numbers count from 0 in playback order, whatever the stride. One that is not `stored` raises `IndexError`.
    """

    name: str
    """The video has this name in its cache."""
    width: int
    """The frames are this many pixels wide."""
    height: int
    """The frames are this many pixels high."""
    _thinned_stride = 1

    def __init__(self, layout: Layout, name: str, recipe: RecipeRecord, record: ClipRecord) -> None:
        self.name, self.record, self._settings, self._root = name, record, recipe.settings, layout.root
        self.width, self.height, self.reading = record.width, record.height, record.reading
        self.aspect: float = self.reading.get("aspect", 1)
        """A pixel's width over its height. Frames and boxes are as stored, and the network sees them stretched."""
        source, maps = layout.source(name, record.source), motion_array(recipe.key)
        pairs = {math.lcm(*pair): pair for pair in product(source.strides(FRAMES), source.strides(maps))}
        if not pairs:
            missing = source.folders(maps if source.strides(FRAMES) else FRAMES)[0] / RECORD
            raise CacheError(f"{missing}: missing, so {name} is incomplete. Run `yolomg motionmaps` again.")
        self.strides = covering(pairs)
        """A video has several strides if it was built at ones such as 3 and 4, neither of which holds the other."""
        self._frames = {n: StoredArray(source.folder(FRAMES, pairs[n][0]), layout.store) for n in self.strides}
        self._maps = {n: StoredArray(source.folder(maps, pairs[n][1]), layout.store) for n in self.strides}
        self.stride = self.strides[0]
        self.frames, self.maps = self._frames[self.stride], self._maps[self.stride]

    def __len__(self) -> int:
        return self.record.frames

    def __repr__(self) -> str:
        return f"<Clip {self.name}: {len(self)} frames of {self.width}×{self.height}>"

    def _repr_html_(self) -> str:
        from yolomg.cache.maintenance.preview import clip_html

        return clip_html(self)

    @property
    def stored(self) -> Sequence[int]:
        """The frame numbers that the cache holds, at its finest stride. Those that damage has cost are left out."""
        numbers = range(0, len(self), self.stride)
        return [number for number in numbers if self.holds(number)] if "lost" in self.reading else numbers

    @cached_property
    def recipe(self) -> MotionRecipe:
        """The recipe of the clip's maps, without any setting that only a later release knows."""
        return MotionRecipe(**{key: value for key, value in self._settings.items() if key in MotionRecipe.model_fields})

    @cached_property
    def places(self) -> Places:
        return Places(self.reading, len(self), self.recipe.step if "repeats" in self.reading else 1)

    @property
    def arrays(self) -> list[StoredArray]:
        return list({array.folder: array for array in (*self._frames.values(), *self._maps.values())}.values())

    @property
    def identities(self) -> frozenset[str]:
        return self.record.identities

    @cached_property
    def labels(self) -> Labels:
        if self.record.unusable:
            raise stale_labels_error(self.name, self.record)
        return self.record.label_arrays()

    def holds(self, i: int) -> bool:
        is_in_an_array = any(operator.index(i) in range(0, len(self), stride) for stride in self.strides)
        return is_in_an_array and not ("lost" in self.reading and self.places.is_lost[i])

    def seconds(self, i: int) -> float:
        """Returns a frame's time since the first frame."""
        return float(self.record.seconds[i] if self.record.seconds else i / self.record.fps)

    def labelled(self, stride: int = 1) -> np.ndarray:
        """Returns the stored, labelled frames whose number is a multiple of `stride`."""
        frames = np.arange(0, len(self), min(math.lcm(stride, self._thinned_stride, stored) for stored in self.strides))
        return frames[self.labels.labelled[frames]]

    def thinned(self, stride: int) -> "Clip":
        """Returns a view whose `labelled` gives only multiples of `stride`. Every stored frame can still be read."""
        view = copy.copy(self)
        view._thinned_stride = stride
        return view

    def within(self, stretches: Iterable[range]) -> "Clip":
        """Returns a view in which only these frames count as labelled."""
        is_within = mask_of([[frames.start, frames.stop] for frames in stretches], len(self))
        view = copy.copy(self)
        view.labels = replace(self.labels, labelled=self.labels.labelled & is_within)
        return view

    def frame(self, i: int, region: Region | None = None) -> Rgb:
        """Returns the whole frame, or more quickly the region x1, y1, x2, y2, as (H, W, 3) uint8 RGB."""
        return self.frames_of(i).read(operator.index(i), self._checked_region(region))

    def motion(self, i: int, region: Region | None = None) -> Map:
        """Returns the map at the frame's size as (H, W) uint8, or as (H, W, C) for a cue of several channels."""
        x1, y1, x2, y2 = region = self._checked_region(region)
        maps = self.maps_of(i)
        tiling = maps.tiling
        part = support(region, tiling.scale, tiling.width, tiling.height)
        left, top = part[0] * tiling.scale, part[1] * tiling.scale
        return enlarge(maps.read(operator.index(i), part), tiling.scale, (x1 - left, y1 - top, x2 - left, y2 - top))

    def aligned(self, i: int, offsets: Sequence[int], region: Region | None = None) -> np.ndarray:
        """Returns the frames at `i` plus each offset, warped onto frame `i` or its region, as (N, H, W, 3) uint8 RGB.

        The offsets are multiples of the maps' `step`. Frame `i` itself stands in for a neighbour that is missing or
        could not be aligned, and for the pixels that a neighbour does not cover.
        """
        self.require_neighbours(offsets)
        frame, (left, top, *_) = self.frame(i, region), self._checked_region(region)
        found = self.neighbours(i, offsets, frame, np.array([[1, 0, -left], [0, 1, -top]]))
        return np.array([found.get(offset, frame) for offset in offsets], np.uint8).reshape(-1, *frame.shape)

    def neighbours(self, i: int, offsets: Sequence[int], picture: Rgb, cut: np.ndarray | None = None) -> Neighbours:
        """Returns the neighbours that can be aligned, drawn over frame `i` or over what a (2, 3) matrix cut from it."""
        found, place = {}, int(self.places.of_frame[i])
        for offset in offsets:
            if (homography := chained(place, offset, self.recipe.step, self._link)) is not None:
                homography = homography if cut is None else np.vstack([cut @ homography, homography[2]])
                read = partial(self.frame, int(self.places.shown[place + offset]))
                found[offset] = warped_onto(picture, homography, read, (self.width, self.height))
        return found

    def require_neighbours(self, offsets: Sequence[int]) -> None:
        """Raises, naming the build to run, unless the frames at these offsets and their alignment are stored."""
        if not any(offsets):
            return
        step, options = self.recipe.step, as_options(self.recipe.model_dump(exclude_defaults=True))
        if any(operator.index(offset) % step for offset in offsets):
            lack, options = f"it aligns frames that are {step} apart", [f"step={math.gcd(*offsets)}"]
        elif self.recipe.frames == 2 and max(offsets) > 0:
            lack, options = "its maps of two frames align only the earlier one", [f"step={step}"]
        elif any((1 if "repeats" in self.reading else step) % stride for stride in self.strides):
            lack = f"it is stored at stride {self.strides[-1]}"
        else:
            return
        build = " ".join([f"yolomg motionmaps DATASET --cache {self._root}", *(f"--set {one}" for one in options)])
        raise InputError(
            f"{self.name} lacks the neighbours at {', '.join(map(str, offsets))}: {lack}. "
            f"Run `{build}` without --stride, and use the maps that it names."
        )

    def _link(self, farther: int, nearer: int) -> Registration:
        """Returns the stored alignment of the frame at one place onto that at another, which is a step away."""
        number = int(self.places.shown[nearer])
        if self.places.of_frame[number] != nearer:  # The place holds a repeat, whose alignment is not stored.
            return Registration(Status.ABSENT)
        alignment, side = self.alignment(number), int(farther > nearer)
        return Registration(Status(alignment.status[side]), alignment.homographies[side])

    def strength(self, i: int, region: Region | None = None) -> Gray:
        """Returns the map as one channel, which is 0 where nothing moves."""
        return strength(self.motion(i, region), self.recipe.rest)

    def boxes(self, i: int) -> Boxes | None:
        """Returns the (N, 4) float32 corners of a frame's targets, or None if the frame is unlabelled."""
        return self.labels.of(i)[0] if self._is_labelled(i) else None

    def class_ids(self, i: int) -> np.ndarray | None:
        """Returns the (N,) positions of the targets' classes in `Cache.classes`, in the order of `boxes`."""
        return self.labels.of(i)[1] if self._is_labelled(i) else None

    def alignment(self, i: int) -> Alignment:
        """Returns how the frame's neighbours were aligned, and where its map peaks."""
        maps = self.maps_of(i)
        return Alignment(*(column[i // maps.tiling.stride] for column in maps.alignment))

    def frames_of(self, i: int) -> StoredArray:
        """Returns the array that holds this frame."""
        return self._frames[self._stride_of(i)]

    def maps_of(self, i: int) -> StoredArray:
        """Returns the array that holds this frame's map."""
        return self._maps[self._stride_of(i)]

    def _stride_of(self, i: int) -> int:
        for stride in self.strides:
            if operator.index(i) in range(0, len(self), stride):
                if "lost" in self.reading and self.places.is_lost[i]:
                    raise IndexError(f"{self.name} does not store frame {i}, which is damaged in its video.")
                return stride
        raise IndexError(f"{self.name} does not store frame {i}: it holds {range(0, len(self), self.stride)}.")

    def _is_labelled(self, i: int) -> bool:
        self._stride_of(i)
        return bool(self.labels.labelled[i])

    def _checked_region(self, region: Region | None) -> Region:
        x1, y1, x2, y2 = region or (0, 0, self.width, self.height)
        if not (0 <= x1 < x2 <= self.width and 0 <= y1 < y2 <= self.height):
            raise IndexError(f"{region} is not a region of {self.name}, which is {self.width}×{self.height}.")
        return x1, y1, x2, y2
