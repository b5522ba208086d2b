from copy import deepcopy

import pytest
import torch
from torch import nn

from yolomg.model.architecture import Architecture
from yolomg.model.network import build_network
from yolomg.training.batches import Batches
from yolomg.training.config import TrainConfig
from yolomg.training.data import open_training_data
from yolomg.training.optim.muon import Muon, orthogonalise
from yolomg.training.optim.optimizer import WeightAverage, parameter_groups
from yolomg.training.prepare import fresh_network, make_sampler
from yolomg.training.trainer import Trainer


@pytest.mark.parametrize("shape", [(16, 144), (40, 100), (8, 8)])
def test_orthogonalising_applies_the_published_polynomial_to_the_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, values, right = torch.linalg.svd(matrix.double() / matrix.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert torch.allclose(orthogonalise(matrix[None])[0].double(), left * values @ right, atol=1e-3)
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
@pytest.mark.parametrize("shape", [(12, 6, 3, 3), (20, 7)])
def test_muon_follows_torchs_own_on_the_flattened_matrices(shape):
    torch.manual_seed(0)
    ours = [nn.Parameter(torch.randn(shape)) for _ in range(2)]
    theirs, start = (
        [nn.Parameter(weight.detach().flatten(1).clone()) for weight in ours],
        ours[1].detach().flatten(1).clone(),
    )
    optimizers = (
        Muon(ours, 0.1, 0.05, 0.9),
        torch.optim.Muon(theirs, 0.1, weight_decay=0.05, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(4):
        for mine, other in zip(ours, theirs, strict=True):
            mine.grad = torch.randn(shape)
            other.grad = mine.grad.flatten(1).clone()
        for optimizer in optimizers:
            optimizer.step()
    assert (ours[1].flatten(1) - theirs[1]).norm() < 0.03 * (start - theirs[1]).norm()  # Theirs is in bfloat16.


@pytest.mark.parametrize("name", ["paper", "lite"])
def test_the_matrices_of_our_networks_are_the_convolutions_of_their_blocks(name):
    network = build_network(Architecture(network=name))
    blocks = [id(weight) for key, weight in network.named_parameters() if key.endswith(".conv.weight")]
    inner, rest = parameter_groups(network)
    assert list(map(id, inner)) == blocks
    assert list(map(id, rest)) == [id(weight) for weight in network.parameters() if id(weight) not in blocks]


def test_the_weight_average_follows_torchs_averaged_model():
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
    ours = WeightAverage(network)
    theirs = torch.optim.swa_utils.AveragedModel(
        network, avg_fn=lambda mean, new, count: (count * mean + 20 * new) / (count + 20), use_buffers=True
    )
    for step in range(50):
        for tensor in (*network.parameters(), network[1].running_mean):
            tensor.data += torch.randn_like(tensor)
        ours.update(step)
        theirs.update_parameters(network)
    for name in ("0.weight", "1.bias", "1.running_mean"):
        assert torch.allclose(ours.network.state_dict()[name], theirs.module.state_dict()[name], atol=1e-4), name


def test_accumulate_steps_on_the_mean_gradient_of_its_batches(zarr_cache, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    config = TrainConfig(network="lite", crop=32, batch=4, accumulate=3, optimizer="sgd", decay=0, final_rate=1)
    data = open_training_data([zarr_cache], config)
    network = fresh_network(config, data)
    batches = [Batches(make_sampler(config, data), network.head).batch(number) for number in range(3)]
    plain = deepcopy(network).place(torch.device("cpu"))
    terms = [plain.head.loss(plain(batch.frames, batch.maps), batch.targets) for batch in batches]
    (sum(some["box"] + 128 * some["objectness"] for some in terms) / 3).backward()
    torch.optim.SGD(plain.parameters(), 12 * config.rate, 0.9, nesterov=True).step()
    Trainer(network, config, torch.device("cpu")).step(batches, 0.5)
    for ours, theirs in zip(network.parameters(), plain.parameters(), strict=True):
        assert torch.allclose(ours, theirs, atol=1e-4), f"the parameter of shape {ours.shape} differs"
