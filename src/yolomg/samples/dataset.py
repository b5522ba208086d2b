"""Offers augmented crops and whole frames as torch datasets, for people with a training loop of their own."""

import operator
import os
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from yolomg.cache.reader import Cache, Clip, open_cache
from yolomg.core.errors import InputError
from yolomg.core.settings import validate
from yolomg.motion.neighbours import stacked
from yolomg.motion.recipe import MotionRecipe
from yolomg.samples.config import SampleConfig
from yolomg.samples.crops import CropSampler
from yolomg.samples.sampler import TrainingSource

TRAINER_SETTINGS = ("size", "mosaic", "hard_negatives", "flying")
Item = dict[str, Any]


def open_split(
    cache: Cache | str | os.PathLike[str], motion: str | None, split: str, stride: int
) -> tuple[Cache, list[Clip]]:
    """Returns the cache with these maps, and the split's videos at the finest multiple of `stride` that all have."""
    cache = open_cache(cache.path, motion or cache.motion) if isinstance(cache, Cache) else open_cache(cache, motion)
    chosen = cache.split(split).evened(stride)
    if not any(len(clip.labelled()) for clip in chosen.clips):
        raise InputError(f"{cache.path}: {chosen.title} has no stored, labelled frame.")
    return cache, chosen.clips


def item_of(clip: Clip, number: int, **arrays: np.ndarray) -> Item:
    """Returns copies of the arrays as tensors, with the video and the frame that they come from."""
    return {key: torch.tensor(array) for key, array in arrays.items()} | {"video": clip.name, "frame_number": number}


class CropDataset(Dataset[Item]):
    """Gives one crop of each stored, labelled frame of a split. An item depends only on the seed, epoch and index.

    An item holds `frame` (crop, crop, 3) uint8 RGB, `motion` (crop, crop) uint8, `boxes` (N, 4) float32 as
    x1, y1, x2, y2 in the crop's pixels, `class_ids` (N,) int64, and the `video` and `frame_number` that it was
    cut from. `settings` are those of training's crops.
    A cue of several channels adds an axis to `motion`, and planting with one's own needs it named in `code`.
    Each offset in `neighbours` adds three channels to `frame`, with that neighbour as `Clip.aligned` gives it.
    """

    def __init__(
        self,
        cache: Cache | str | os.PathLike[str],
        split: str = "train",
        crop: int = 256,
        seed: int = 0,
        motion: str | None = None,
        code: str | Collection[str] = (),
        neighbours: Sequence[int] = (),
        **settings: Any,
    ) -> None:
        if isinstance(settings.get("cutouts"), os.PathLike):
            settings["cutouts"] = os.fspath(settings["cutouts"])
        config = validate(SampleConfig, settings | {"crop": crop, "seed": seed}, "CropDataset")
        if unused := config.model_fields_set.intersection(TRAINER_SETTINGS):
            raise InputError(f"CropDataset: `{min(unused)}` is a setting of yolomg's own training, not of crops.")
        if config.cutouts and not config.plant:
            raise InputError("CropDataset: `cutouts` are used only with `plant` above 0.")
        cache, clips = open_split(cache, motion, split, config.stride)
        self.classes = cache.classes
        recipe = MotionRecipe(**cache.recipe.settings).allowing(code)
        source = TrainingSource(clips, recipe, classes=cache.classes)
        self._sampler = CropSampler([source], config, crop, neighbours)
        self._sampler.prepare()
        # In shared memory, so that `set_epoch` also reaches a loader's persistent workers.
        self._epoch = torch.zeros((), dtype=torch.int64).share_memory_()

    def set_epoch(self, epoch: int) -> None:
        """Selects the order and the augmentations of an epoch. Call it before each pass over the dataset."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self._sampler)

    def __getitem__(self, index: int) -> Item:
        place = range(len(self))[operator.index(index)]  # As in a list, -1 is the last and too large an index raises.
        position = int(self._epoch) * len(self) + place
        sample, origin = self._sampler[position], self._sampler.frame(self._sampler.index_at(position))
        return item_of(*origin, frame=sample.frame, motion=sample.motion, boxes=sample.boxes, class_ids=sample.class_id)


class FrameDataset(Dataset[Item]):
    """Gives each stored, labelled frame of a split in order, whole and without augmentation.

    An item is as in `CropDataset`. It also holds `excused` (M, 4), the regions that are neither target nor background.
    """

    def __init__(
        self,
        cache: Cache | str | os.PathLike[str],
        split: str = "val",
        stride: int = 1,
        motion: str | None = None,
        neighbours: Sequence[int] = (),
    ) -> None:
        stride = validate(SampleConfig, {"stride": stride}, "FrameDataset").stride
        cache, clips = open_split(cache, motion, split, stride)
        self.classes = cache.classes
        self._neighbours = neighbours
        for clip in clips:
            clip.require_neighbours(neighbours)
        self._frames = [(clip, number) for clip in clips for number in clip.labelled().tolist()]

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, index: int) -> Item:
        clip, number = self._frames[operator.index(index)]
        frame, offsets = clip.frame(number), self._neighbours
        images = {
            "frame": stacked(frame, clip.neighbours(number, offsets, frame), offsets),
            "motion": clip.motion(number),
        }
        boxes, class_ids = clip.labels.of(number)
        return item_of(clip, number, **images, boxes=boxes, class_ids=class_ids, excused=clip.labels.excused(number))


def collate(items: Sequence[Item]) -> dict[str, Any]:
    """Stacks `frame` and `motion`. Every other key gets a list, with an entry for each item."""
    if len({item["frame"].shape for item in items}) > 1:
        raise InputError("Frames of different sizes cannot share a batch. Give the DataLoader batch_size=1.")
    batch = {key: [item[key] for item in items] for key in items[0]}
    return batch | {key: torch.stack(batch[key]) for key in ("frame", "motion")}
