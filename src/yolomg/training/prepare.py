"""Gets a run ready: its data, the settings that depend on the data and the device, and a fresh network."""

import hashlib
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from yolomg.cache.reader import Cache, Split, open_cache
from yolomg.cache.stage import stage_cache
from yolomg.core.boxes import sides
from yolomg.core.console import say
from yolomg.core.errors import InputError
from yolomg.model.network import SIDE_MULTIPLE, Network, build_network
from yolomg.motion.recipe import MotionRecipe
from yolomg.preprocess.engines import available_cores
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.sampler import Sampler, Source
from yolomg.training.config import TrainConfig

GPU_CROP = 256


@dataclass(frozen=True)
class TrainingData:
    origin: Path
    """The cache that the user named. `cache` may be a staged copy of it."""
    cache: Cache
    train: Split
    val: Split
    target_sides: np.ndarray
    """(N, 2), as the network will see them."""

    def restricted_to(self, videos: dict[str, list[str]]) -> "TrainingData":
        """Without the videos that have been added since a run began."""
        train, val = (
            replace(s, clips=[c for c in s.clips if c.name in videos[s.name]]) for s in (self.train, self.val)
        )
        return replace(self, train=train, val=val)


def open_training_data(path: Path, config: TrainConfig) -> TrainingData:
    cache = open_cache(path, config.motion)
    if "train" not in cache.splits:
        raise InputError(f"{path} has no train split. Build it from a descriptor that has labels and a train split.")
    names = [name for name in ("train", "val") if name in cache.splits]
    if config.stage:
        origin = hashlib.sha256(bytes(cache.path.resolve())).hexdigest()[:8]
        copy = Path(config.stage).expanduser() / f"{cache.name}-{origin}-{os.getuid()}"
        say(f"Staging to {copy}.")
        cache = open_cache(stage_cache(cache, copy, names), cache.motion)
    train, val = cache.split("train"), cache.split("val") if "val" in names else Split("val", [], [])
    boxes = [clip.labels.targets(clip.labelled(config.stride)) for clip in train.clips]
    if not sum(map(len, boxes)):
        raise InputError(
            f"{path}: {train.title} has no labelled target in its stored frames. See `yolomg cache info {path}`."
        )
    zooms = (config.size / max(clip.width, clip.height) if config.size else 1 for clip in train.clips)
    seen = np.concatenate([sides(some) * zoom for some, zoom in zip(boxes, zooms, strict=True)])
    return TrainingData(path.absolute(), cache, train, val, seen)


def resolve_defaults(config: TrainConfig, data: TrainingData, device: torch.device) -> TrainConfig:
    """Fill in what was left open. Without a GPU, pixels are dear, so crops are just large enough for the targets."""
    fitted = math.ceil(np.percentile(data.target_sides.max(1), 90) / SIDE_MULTIPLE) * SIDE_MULTIPLE
    crop = GPU_CROP if device.type == "cuda" else int(np.clip(fitted, 64, GPU_CROP))
    cores = max(available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    workers = cores // 8 if device.type == "cpu" else min(cores - 1, 16)
    chosen = {
        "crop": None if config.size else config.crop or crop,
        "workers": workers if config.workers is None else config.workers,
    }
    return config.model_copy(
        update=chosen | {"motion": data.cache.motion, "stride": data.train.common_stride(config.stride)}
    )


def fresh_network(config: TrainConfig, data: TrainingData) -> Network:
    torch.manual_seed(config.seed)
    network = build_network(config.architecture(len(data.cache.classes)))
    network.head.fit(data.target_sides, config.scale)
    return network


def make_sampler(config: TrainConfig, data: TrainingData) -> Sampler:
    sources = [Source(data.train.clips, MotionRecipe(**data.cache.recipe["settings"]))]
    if config.size:
        return MosaicSampler(sources, config, config.size)
    return CropSampler(sources, config, config.crop or GPU_CROP)
