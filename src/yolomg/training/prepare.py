"""Gets a run ready: the settings that depend on the data and the device, a fresh network, and the sampler."""

import math
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from yolomg.core.distributed import SINGLE_PROCESS, World
from yolomg.core.engines import available_cores
from yolomg.core.locations import weights_file
from yolomg.core.version import digest_of_files
from yolomg.model.architecture import load_part
from yolomg.model.card import SIDE_MULTIPLE
from yolomg.model.network import Network, build_network
from yolomg.model.transfer import architecture_in
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.planting.bank import LARGEST_PX
from yolomg.samples.planting.cutouts import cutout_files
from yolomg.samples.sampler import Sampler
from yolomg.training.config import ORIGIN, TrainConfig
from yolomg.training.data import TrainingData

GPU_CROP, GPU_BATCH = 256, 64
GPU_BATCH_BYTES = 14e9
"""The least memory of a card that gets `GPU_BATCH`, which the paper's network fills more than half of."""
SMALLEST_CROP = 64


def init_file(init: str) -> Path:
    return weights_file(Path(init).expanduser())


def following_init(config: TrainConfig, code: Collection[str]) -> TrainConfig:
    """The network, the backbone and any fusion of one's own are those of `init`, unless the settings name others."""
    earlier = architecture_in(init_file(config.init)) if config.init else None
    if not earlier or ("network" in config.model_fields_set and config.network != earlier.network):
        return config
    parts = {"network", "backbone", *(["fusion"] if ":" in earlier.fusion else [])} - config.model_fields_set
    followed = config.model_copy(update=earlier.model_dump(include=parts))
    followed.architecture(1).require_named([*code, *config.own_code], config.init)
    followed.require_effect(ORIGIN)
    return followed


def cutouts_digest(config: TrainConfig) -> str | None:
    return digest_of_files(cutout_files(Path(config.cutouts).expanduser())) if config.cutouts and config.plant else None


def default_crop(config: TrainConfig, data: TrainingData, device: torch.device) -> int:
    """Without a GPU, pixels are dear, so crops are just large enough for the targets."""
    if device.type == "cuda":
        return GPU_CROP
    large = np.percentile(data.target_sides(config).max(1), 90)
    side = max(large, LARGEST_PX if config.plant else SMALLEST_CROP)
    return min(math.ceil(side / SIDE_MULTIPLE) * SIDE_MULTIPLE, GPU_CROP)


def batch_is_open(config: TrainConfig) -> bool:
    """Whether the device decides it. Whole frames and larger crops would not fit a larger batch."""
    return "batch" not in config.model_fields_set and not config.size and (config.crop or GPU_CROP) <= GPU_CROP


def with_default_batch(config: TrainConfig, device: torch.device, world: World = SINGLE_PROCESS) -> TrainConfig:
    """A GPU runs a small batch faster than its operators can be launched."""
    if not batch_is_open(config) or device.type != "cuda":
        return config
    (too_small,) = world.all_max(torch.cuda.get_device_properties(device).total_memory < GPU_BATCH_BYTES)
    return config if too_small else config.model_copy(update={"batch": GPU_BATCH})


def own_cores() -> int:
    return max(available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)


def halves_the_cores(config: TrainConfig, device: torch.device) -> bool:
    return device.type == "cpu" and getattr(load_part("network", config.network), "is_light", False)


def default_workers(config: TrainConfig, device: torch.device) -> int:
    if device.type != "cpu":
        return min(own_cores() - 1, 16)
    return min(own_cores() // 2, 16) if halves_the_cores(config, device) else own_cores() // 8


@contextmanager
def leaving_cores_to_the_loader(config: TrainConfig, device: torch.device) -> Iterator[None]:
    """Whatever `workers` is, since the number of torch's threads changes how sums are rounded, and so the weights."""
    threads = torch.get_num_threads()
    fewer = max(own_cores() - default_workers(config, device), 1) if halves_the_cores(config, device) else threads
    torch.set_num_threads(min(threads, fewer))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def resolve_defaults(config: TrainConfig, data: TrainingData, device: torch.device) -> TrainConfig:
    """Fill in what was left open."""
    chosen = {
        "crop": None if config.size else config.crop or default_crop(config, data, device),
        "workers": default_workers(config, device) if config.workers is None else config.workers,
        "motion": data.first.motion,
        "stride": data.stride(config.stride),
    }
    return config.model_copy(update=chosen)


def fresh_network(config: TrainConfig, data: TrainingData) -> Network:
    with torch.random.fork_rng(devices=[]):  # The caller's generator is put back as it was.
        torch.default_generator.manual_seed(config.seed)
        network = build_network(config.architecture(len(data.first.classes), data.recipe.rest), config.given)
        network.head.fit(data.target_sides(config), config.scale)
    return network


def make_sampler(config: TrainConfig, data: TrainingData, code: Collection[str] = ()) -> Sampler:
    if config.size:
        return MosaicSampler(data.sources(config), config, config.size)
    return CropSampler(data.sources(config, code), config, config.crop or GPU_CROP)
