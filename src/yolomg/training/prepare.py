"""Gets a run ready: the settings that depend on the data and the device, a fresh network, and the sampler."""

import math
import os

import numpy as np
import torch

from yolomg.model.network import SIDE_MULTIPLE, Network, build_network
from yolomg.preprocess.engines import available_cores
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.sampler import Sampler
from yolomg.training.config import TrainConfig
from yolomg.training.data import PLANTED_SIDES_PX, TrainingData

GPU_CROP = 256
SMALLEST_CROP = 64


def default_crop(config: TrainConfig, data: TrainingData, device: torch.device) -> int:
    """Without a GPU, pixels are dear, so crops are just large enough for the targets."""
    if device.type == "cuda":
        return GPU_CROP
    large = np.percentile(data.target_sides(config).max(1), 90)
    side = max(large, PLANTED_SIDES_PX[1] if config.plant else SMALLEST_CROP)
    return min(math.ceil(side / SIDE_MULTIPLE) * SIDE_MULTIPLE, GPU_CROP)


def default_workers(device: torch.device) -> int:
    cores = max(available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    return cores // 8 if device.type == "cpu" else min(cores - 1, 16)


def resolve_defaults(config: TrainConfig, data: TrainingData, device: torch.device) -> TrainConfig:
    """Fill in what was left open."""
    chosen = {
        "crop": None if config.size else config.crop or default_crop(config, data, device),
        "workers": default_workers(device) if config.workers is None else config.workers,
        "motion": data.first.motion,
        "stride": data.stride(config.stride),
    }
    return config.model_copy(update=chosen)


def fresh_network(config: TrainConfig, data: TrainingData) -> Network:
    torch.manual_seed(config.seed)
    network = build_network(config.architecture(len(data.first.classes)))
    network.head.fit(data.target_sides(config), config.scale)
    return network


def make_sampler(config: TrainConfig, data: TrainingData) -> Sampler:
    if config.size:
        return MosaicSampler(data.sources(config), config, config.size)
    return CropSampler(data.sources(config), config, config.crop or GPU_CROP)
