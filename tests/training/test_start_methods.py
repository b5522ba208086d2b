"""From Python 3.14 on, Linux too starts loader workers afresh, and what they need is pickled."""

from contextlib import closing

import torch
from torch.distributed import HashStore

from yolomg.core.distributed import World
from yolomg.training.batches import Batches, load
from yolomg.training.config import TrainConfig
from yolomg.training.data import open_training_data
from yolomg.training.prepare import fresh_network, make_sampler


def test_a_worker_that_is_not_forked_loads_its_ranks_batches(zarr_cache):
    config = TrainConfig(network="lite", crop=64, batch=8)
    data = open_training_data([zarr_cache], config)
    source = Batches(make_sampler(config, data), fresh_network(config, data).head, World(1, 2, HashStore()))
    with closing(load(source, 0, 1, torch.device("cpu"), "forkserver")) as stream:
        torch.testing.assert_close([next(stream), next(stream)], [source.batch(0), source.batch(1)], rtol=0, atol=0)
