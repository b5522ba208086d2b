"""Makes a run's fresh network and its sampler."""

from collections.abc import Collection, Sequence

import torch

from yolomg.model.network import Network, build_network
from yolomg.model.timm_backbone import TimmBackbone
from yolomg.model.transfer import architecture_in
from yolomg.samples.crops import CropSampler
from yolomg.samples.mosaic import MosaicSampler
from yolomg.samples.sampler import Sampler
from yolomg.training.config import TrainConfig
from yolomg.training.data import TrainingData
from yolomg.training.defaults import GPU_CROP, init_file


def fresh_network(config: TrainConfig, data: TrainingData) -> Network:
    with torch.random.fork_rng(devices=[]):  # The caller's generator is put back as it was.
        torch.default_generator.manual_seed(config.seed)
        network = build_network(config.architecture(len(data.first.classes), data.recipe.rest), config.given)
        network.head.fit(data.target_sides(config), config.scale)
        earlier = architecture_in(init_file(config.init)) if config.init else None
        is_inherited = earlier and earlier.backbone == config.backbone
        if isinstance(backbone := getattr(network, "backbone", None), TimmBackbone) and not is_inherited:
            backbone.load_pretrained()
    return network


def make_sampler(
    config: TrainConfig, data: TrainingData, code: Collection[str] = (), offsets: Sequence[int] = ()
) -> Sampler:
    """Returns the sampler, once the caches are known to hold the neighbours at these offsets, also for validation."""
    for clip in data.val.clips if data.can_validate(config) else ():
        clip.require_neighbours(offsets)
    if config.size:
        return MosaicSampler(data.sources(config), config, config.size, offsets)
    return CropSampler(data.sources(config, code), config, config.crop or GPU_CROP, offsets)
