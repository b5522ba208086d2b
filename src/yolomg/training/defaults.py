"""Fills in the settings that a run leaves open, from its starting weights, its data and its device."""

import math
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch

from yolomg.core.class_names import earlier_class_ids
from yolomg.core.console import say
from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.engines import available_cores
from yolomg.core.errors import InputError
from yolomg.core.locations import weights_file
from yolomg.model.architecture import load_part
from yolomg.model.card import SIDE_MULTIPLE
from yolomg.model.checkpoint import Checkpoint, load_checkpoint
from yolomg.model.transfer import architecture_in
from yolomg.motion.pairs import is_small
from yolomg.samples.planting.bank import LARGEST_PX
from yolomg.samples.planting.planter import planted_class_ids
from yolomg.training.config import ORIGIN, TrainConfig
from yolomg.training.data import TrainingData

GPU_CROP, GPU_BATCH = 256, 64
GPU_BATCH_BYTES = 14e9
"""A GPU needs this much memory to get `GPU_BATCH`, which the paper's network fills more than half of."""
SMALLEST_CROP = 64
PRETRAINED_BACKBONE_RATE = 0.1
SAFE_RATE, SAFE_PLANT, SAFE_BLEND = 0.0005, 0.9, 0.5


def resolve(
    asked: TrainConfig,
    data: TrainingData,
    device: torch.device,
    world: World = SINGLE_PROCESS,
    is_resumed: bool = False,
) -> TrainConfig:
    """Returns the settings that a run trains with and records. Nothing changes them after this."""
    config = asked.with_settings({} if is_resumed else fine_tuning_defaults(asked, data))
    if config.timm_model and config.backbone_rate is None:
        config = config.with_settings({"backbone_rate": PRETRAINED_BACKBONE_RATE})
    return config.with_settings(
        {
            "batch": batch_on(config, device, world),
            "crop": None if config.size else config.crop or default_crop(config, data, device),
            "workers": default_workers(config, device) if config.workers is None else config.workers,
            "motion": data.first.motion,
            "stride": data.stride(config.stride),
        }
    )


def init_file(init: str) -> Path:
    return weights_file(Path(init).expanduser())


def following_init(config: TrainConfig, code: Collection[str]) -> TrainConfig:
    """Returns the config with the network, backbone and any custom fusion of `init`, unless it names others."""
    earlier = architecture_in(init_file(config.init)) if config.init else None
    if not earlier or ("network" in config.model_fields_set and config.network != earlier.network):
        return config
    parts = {"network", "backbone", *(["fusion"] if ":" in earlier.fusion else [])} - config.model_fields_set
    followed = config.with_settings(earlier.model_dump(include=parts))
    followed.architecture(1).require_named([*code, *config.own_code], config.init)
    followed.require_effect(ORIGIN)
    return followed


def safe_settings(start: Checkpoint, classes: Sequence[str]) -> dict[str, Any]:
    """Returns the settings that keep weights which know drones at large from forgetting them over one site's footage.

    Planted drones remind the network of other shapes, the blend takes it half of the way back, and frozen batch norms
    cannot take on the site's statistics.
    """
    settings: dict[str, Any] = {"rate": SAFE_RATE}
    with suppress(InputError):
        settings["plant"] = SAFE_PLANT if planted_class_ids(classes) else 0.0
    if earlier_class_ids(classes, start.classes) == list(range(len(start.classes))):
        settings |= {"blend": SAFE_BLEND, "frozen_norms": True, "flying": start.architecture.flying}
    return settings


def fine_tuning_defaults(config: TrainConfig, data: TrainingData) -> dict[str, Any]:
    """Returns the safe settings if the run starts from weights like the shipped ones, with the same network.

    They replace the settings of a recipe that was written for a start from nothing, and never those that were given.
    """
    earlier = architecture_in(init_file(config.init)) if config.init and not config.size else None
    if not config.init or not earlier or not earlier.flying:
        return {}
    if config.with_settings({"flying": True}).architecture(earlier.classes, data.recipe.rest) != earlier:
        return {}
    chosen = config.given if "init" in config.given else config.model_fields_set
    safe = safe_settings(start := load_checkpoint(init_file(config.init), config.own_code), data.first.classes)
    # Small frames are learnt at their own size, so the tuned weights must see them at that size too.
    if start.config.get("see_enlarged") and not any(is_small(clip.width, clip.height) for clip in data.train.clips):
        safe["see_enlarged"] = True
    if start.config.get("see_shrunk"):
        safe["see_shrunk"] = True
    if safe := {key: value for key, value in safe.items() if key not in chosen}:
        say(f"So that it forgets little: {' '.join(f'{key}={value}'.lower() for key, value in safe.items())}.")
    return safe


def default_crop(config: TrainConfig, data: TrainingData, device: torch.device) -> int:
    """Returns the default side of a crop. Without a GPU, it is just large enough for the targets, to save time."""
    if device.type == "cuda":
        return GPU_CROP
    large = np.percentile(data.target_sides(config).max(1), 90)
    side = max(large, LARGEST_PX if config.plant else SMALLEST_CROP)
    return min(math.ceil(side / SIDE_MULTIPLE) * SIDE_MULTIPLE, GPU_CROP)


def batch_is_open(config: TrainConfig) -> bool:
    """Says whether the device decides the batch. Whole frames and larger crops would not fit a larger batch."""
    return "batch" not in config.model_fields_set and not config.size and (config.crop or GPU_CROP) <= GPU_CROP


def batch_on(config: TrainConfig, device: torch.device, world: World = SINGLE_PROCESS) -> int:
    """Returns a larger default on a GPU, which runs a small batch faster than its operators can be launched."""
    if not batch_is_open(config) or device.type != "cuda":
        return config.batch
    (too_small,) = world.all_max(torch.cuda.get_device_properties(device).total_memory < GPU_BATCH_BYTES)
    return config.batch if too_small else GPU_BATCH


def own_cores() -> int:
    """Returns this process's share of the cores, among the job's processes on this node."""
    return max(available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def halves_the_cores(config: TrainConfig, device: torch.device) -> bool:
    """Says whether the loader gets half of the cores, as it does for a light network on a CPU."""
    is_light = getattr(load_part("network", config.network), "is_light", False) and not config.timm_model
    return device.type == "cpu" and is_light


def default_workers(config: TrainConfig, device: torch.device) -> int:
    if device.type != "cpu":
        return min(own_cores() - 1, 16)
    return min(own_cores() // 2, 16) if halves_the_cores(config, device) else own_cores() // 8


@contextmanager
def leaving_cores_to_the_loader(config: TrainConfig, device: torch.device) -> Iterator[None]:
    """Limits torch's threads whatever `workers` is, since their number changes the rounding and so the weights."""
    threads = torch.get_num_threads()
    fewer = max(own_cores() - default_workers(config, device), 1) if halves_the_cores(config, device) else threads
    torch.set_num_threads(min(threads, fewer))
    try:
        yield
    finally:
        torch.set_num_threads(threads)
